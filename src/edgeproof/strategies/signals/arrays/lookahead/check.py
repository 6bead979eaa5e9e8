"""Repeats a strategy on shortened and altered copies of its candles, and refuses it if an earlier signal changes."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import repeat, takewhile

import numpy as np

from edgeproof.errors import EdgeproofError, LookAheadError
from edgeproof.market.candles.series import CandleColumns
from edgeproof.market.clock import DAY, iso
from edgeproof.notices import Notice
from edgeproof.strategies.functions import Function
from edgeproof.strategies.signals.arrays.lookahead.copies import Alter, AlteredFrames, Frames, delayed, moved, scrambled
from edgeproof.strategies.signals.arrays.lookahead.cuts import cuts, interleaved
from edgeproof.strategies.signals.arrays.lookahead.differences import (
    Difference,
    differing_rows,
    first_difference,
    has_signals,
    rows_read,
)
from edgeproof.strategies.signals.arrays.lookahead.state import UserState, state_of
from edgeproof.strategies.signals.arrays.lookahead.warnings import unresponsive_warning
from edgeproof.strategies.signals.arrays.signals import FLAGS, TEXTS, Arrays

Compute = Callable[[CandleColumns, Frames], Arrays]

# The budget is in candles computed, and not in seconds, so that a run always gets the same answer.
_MOST_BUDGET, _MOST_LIGHT_BUDGET = 3_000_000, 100_000
_LEAST_BUDGET, _BUDGET_PER_CANDLE = 100_000, 100
# What a call costs beyond its candles. One that keeps state must fit or load that again each time.
_CALL_COST, _STATEFUL_CALL_COST = 3_000, 15_000
_LEAST_CUTS = 8
# Later candles are moved up, moved down, and stilled.
_FACTORS = (1.5, 1 / 1.5, 1.0)
_LATER = 1_000
# A window has this many candles up to its cut, and must give the real signals on the last of them.
_WINDOW, _WARMED_UP = 2_000, 500
# Dates fall on the same weekdays again after 28 years.
_SAME_CALENDAR = (28 * 365 + 7) * DAY


def checked_arrays(
    name: str, function: Function, compute: Compute, frames: Frames, *, light: bool, call_cost: int = _CALL_COST
) -> tuple[list[Arrays], list[Notice]]:
    """Each symbol's arrays, and warnings about them. `compute` calls `function`."""

    def compute_all() -> list[Arrays]:
        return [compute(columns, frames) for columns in frames.values()]

    with state_of(function) as state:
        try:
            arrays = compute_all()
        finally:
            state.note_changes()
        try:
            if state.is_inherited:
                # An earlier run may have seen candles that lie in this one's future.
                state.forget()
                arrays = compute_all()
            return arrays, _check(_Subject(name, compute, frames, state, call_cost), arrays, light)
        finally:
            if state.is_kept and not light:
                # A model that is refitted in place, out of the state's sight, must end up fitted on the real candles.
                state.forget()
                with suppress(EdgeproofError):
                    compute_all()
            state.restore()


@dataclass
class _Subject:
    name: str
    compute: Compute
    frames: Frames
    state: UserState
    call_cost: int
    spent: int = 0


def _check(subject: _Subject, arrays: list[Arrays], light: bool) -> list[Notice]:
    checks = [_SymbolCheck(subject, *each) for each in zip(subject.frames.values(), arrays, strict=True)]
    candles = sum(map(len, subject.frames.values()))
    if light:
        budget, least = min(candles // 2, _MOST_LIGHT_BUDGET), 1
        thorough = [check for check in checks if has_signals(check.real)][:1]
    else:
        budget = min(_LEAST_BUDGET + _BUDGET_PER_CANDLE * candles, _MOST_BUDGET)
        thorough = [check for check in checks if not check.earlier_symbols]
        least = max(len(thorough), _LEAST_CUTS)

    ordered = thorough + [check for check in checks if check not in thorough]
    planned = (zip(repeat(check), cuts(check.real, check.columns.close, turn)) for turn, check in enumerate(ordered))
    for done, (check, row) in enumerate(interleaved(planned), 1):
        check.cut(row)
        if done >= least and subject.spent >= budget:
            break
    for check in thorough:
        if not light:
            check.cut_whole()
    for check in thorough:
        if names := check.unresponsive():
            return [unresponsive_warning(check.columns.symbol, names)]
    return []


class _SymbolCheck:
    def __init__(self, subject: _Subject, columns: CandleColumns, real: Arrays) -> None:
        self.subject, self.columns, self.real = subject, columns, real
        # Of the copies so far: the shortest that gave a signal, and the longest that was too short to.
        self._enough, self._too_short = len(columns), 0

    @cached_property
    def earlier_symbols(self) -> list[CandleColumns]:
        """Those that must be computed first, where this symbol's signals need what they leave behind."""
        subject = self.subject
        if not subject.state.is_kept:
            return []
        earlier = list(takewhile(lambda columns: columns is not self.columns, subject.frames.values()))
        if earlier:
            subject.state.forget()
            with suppress(EdgeproofError):
                if not first_difference(self.real, subject.compute(self.columns, subject.frames), len(self.columns)):
                    return []
        return earlier

    def cut(self, row: int) -> None:
        """Removes the candles after `row`, and then moves them."""
        if row < 2 * _WINDOW or self.earlier_symbols or not self._passes_in_window(row):
            size, plain = self._shortened(row + 1)
            stop = min(max(row + 1 + _LATER, size), len(self.columns))
            self._refuse([plain, *self._moved(self.real, 0, row, stop)])

    def cut_whole(self) -> None:
        """Two cuts with all the past before them, for a figure of the whole series."""
        flagged = [np.flatnonzero(self.real[name][:-1]) for name in FLAGS if name in self.real]
        if lasts := [int(rows[-1]) for rows in flagged if len(rows)]:
            for size in {max(lasts) // 2 + 1, max(lasts) + 1}:
                self._refuse([self._shortened(size)[1]])

    def _passes_in_window(self, row: int) -> bool:
        """A cheap trial without the distant past. It only spares the real one, and never refuses anything."""
        start, stop = row + 1 - _WINDOW, min(row + 1 + _LATER, len(self.columns))
        try:
            window = self._compute(start, stop)
            for name in FLAGS.keys() & self.real.keys():
                recent = self.real[name][row + 1 - _WARMED_UP : row + 1]
                if name not in window or not np.array_equal(recent, window[name][_WINDOW - _WARMED_UP : _WINDOW]):
                    return False
            if first_difference(window, self._compute(start, row + 1), _WINDOW):
                return False
        except EdgeproofError:
            return False
        return not any(self._moved(window, start, row, stop))

    def _shortened(self, size: int) -> tuple[int, Difference | None]:
        """Compares a copy of this size, or a longer one if the function fails or stays silent on so few candles."""
        whole, failure = len(self.columns), None
        while size < whole:
            if size > self._too_short or size >= self._enough:
                try:
                    copy = self._compute(0, size)
                except EdgeproofError as error:
                    if size > self._enough:
                        raise self._needs_later_candles(size - 1, error) from error
                    failure = error
                else:
                    if has_signals(copy):
                        self._enough = min(self._enough, size)
                    if size >= self._enough or not has_signals(self.real, size):
                        return size, first_difference(self.real, copy, size)
                    failure = None
                self._too_short = size
            size = max(size + 1, min(2 * size, whole - 1))
        if failure and has_signals(self.real, whole - 1):
            raise LookAheadError(
                f"{self.subject.name} cannot be checked for look-ahead, because it fails on every shortened copy of "
                f"{self.columns.symbol}. It must return one value for each candle that it is given. To backtest "
                "signals that were computed beforehand, write ep.backtest(ep.Signals(...), candles)."
            ) from failure
        return whole, None

    def _moved(self, expected: Arrays, start: int, row: int, stop: int) -> Iterator[Difference | None]:
        for factor in _FACTORS:
            alter = partial(moved, after=int(self.columns.close_time[row]), factor=factor, symbol=self.columns.symbol)
            # Failing on made-up prices shows nothing either way.
            with suppress(EdgeproofError):
                yield first_difference(expected, self._compute(start, stop, alter), row + 1 - start)

    def unresponsive(self) -> list[str]:
        """The arrays that follow neither the candles nor the calendar, so that they come from somewhere else."""
        names, size = [], 0
        for name, values in self.real.items():
            if name not in TEXTS:
                rows = None if name in FLAGS else rows_read(name, self.real, len(values))
                read = values if rows is None else np.nan_to_num(values[rows])
                # One change is the end of a warm-up, or a purchase on the first candle.
                if len(changes := np.flatnonzero(read[1:] != read[:-1])[:20] + 1) > 1:
                    names.append(name)
                    size = max(size, int(changes[-1] if rows is None else rows[changes[-1]]) + 1)
        size = min(max(size, self._enough, _WINDOW), len(self.columns))

        def unchanged(alter: Alter) -> set[str]:
            with suppress(EdgeproofError):
                copy = self._compute(0, size, alter)
                return {name for name in names if name in copy and not len(differing_rows(name, self.real, copy, size))}
            return set()

        if not names or not (fixed := unchanged(scrambled)):
            return []
        # A rule of the calendar repeats with it, and changes with any other delay. A table of dates does not repeat.
        odd_delay = 1_000 * DAY + DAY // 3 + 7 * self.columns.interval
        calendar = unchanged(partial(delayed, by=_SAME_CALENDAR)) - unchanged(partial(delayed, by=odd_delay))
        return [name for name in names if name in fixed - calendar]

    def _compute(self, start: int, stop: int, alter: Alter | None = None) -> Arrays:
        subject, end = self.subject, int(self.columns.close_time[stop - 1])
        others, earlier = AlteredFrames(subject.frames, end, alter), self.earlier_symbols

        def compute(columns: CandleColumns) -> Arrays:
            subject.spent += len(columns) + max(subject.call_cost, _STATEFUL_CALL_COST if subject.state.is_kept else 0)
            return subject.compute(alter(columns) if alter else columns, others)

        subject.state.forget()
        # Made-up prices may divide by zero where real ones never do.
        with np.errstate(all="ignore"):
            for columns in earlier:
                if len(known := columns.closed_by(end)):
                    with suppress(EdgeproofError):
                        compute(known)
            return compute(self.columns.between(start, stop))

    def _refuse(self, differences: list[Difference | None]) -> None:
        if found := min(filter(None, differences), default=None):
            kept = " It keeps something between calls, and each copy starts without that."
            raise LookAheadError(
                f"{self.subject.name} has look-ahead: its {found.name} on {self._candle(found.row)} is "
                f"{found.expected} with all the data, but {found.found} when later candles are removed or changed. "
                "A signal may use only its own candle and earlier ones: look for a negative shift, a centred window, "
                "a figure of the whole series (its length too), a model fitted on all of it, or unseeded randomness."
                f"{kept if self.subject.state.is_kept else ''}"
            )

    def _needs_later_candles(self, row: int, error: EdgeproofError) -> LookAheadError:
        return LookAheadError(
            f"{self.subject.name} seems to have look-ahead: it fails when the data ends on {self._candle(row)}, "
            f"though it runs on less. It may read only that candle and earlier ones. {error}"
        )

    def _candle(self, row: int) -> str:
        return f"the {self.columns.symbol} candle of {iso(self.columns.time[row])}"
