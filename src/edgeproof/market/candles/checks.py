"""What rows must satisfy to become a series of candles."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeproof.errors import InputError
from edgeproof.market.candles import own_columns
from edgeproof.market.candles.series import PRICES, VALUES, CandleColumns
from edgeproof.market.clock import (
    DAY,
    HOUR,
    MINUTE,
    MONTH,
    SECOND,
    Floats,
    Times,
    interval_name,
    iso,
    month_numbers,
    month_starts,
)
from edgeproof.notices import Notice

Place = Callable[[int], str]

_COMMON_INTERVALS = (DAY, HOUR, 15 * MINUTE, 5 * MINUTE, MINUTE)
_STRAY_SHARE = 0.05


@dataclass(frozen=True, eq=False)
class CandleRows:
    """One symbol's rows from one source, in the order they were written."""

    name: str
    place: Place
    time: Times
    values: dict[str, Floats]
    notes: tuple[Notice, ...] = ()
    simulated: bool = False
    interval: int | None = None  # if the source states it
    extra: Mapping[str, Floats] = field(default_factory=dict)


def checked_series(symbol: str, batches: Sequence[CandleRows]) -> CandleColumns:
    """Merges the batches into one sorted series, or refuses the first row that cannot be right."""
    notes = [note for batch in batches for note in batch.notes]
    for batch in batches:
        _check_values(batch)
        if (batch.time[1:] < batch.time[:-1]).any():
            notes.append(
                Notice("rows_sorted", f"{batch.name}: the rows of {symbol} were out of order, and have been sorted.")
            )
    time = _joined([batch.time for batch in batches])
    values: dict[str, Any] = {name: _joined([batch.values[name] for batch in batches]) for name in VALUES}
    extra = own_columns.joined([batch.extra for batch in batches], [len(batch.time) for batch in batches])
    origins: NDArray[np.intp] | None = None
    duplicates = 0

    def place(at: int) -> str:
        row = int(at if origins is None else origins[at])
        for batch in batches:
            if row < len(batch.time):
                break
            row -= len(batch.time)
        return batch.place(row)

    if (time[1:] <= time[:-1]).any():
        origins = np.argsort(time, kind="stable")
        repeats = np.flatnonzero(np.diff(time[origins]) == 0)
        for name, column in values.items():
            if len(differing := repeats[column[origins[repeats]] != column[origins[repeats + 1]]]):
                at = differing[0]
                raise InputError(
                    f"{place(at + 1)}: a duplicate of the time {iso(time[origins[at]])} disagrees with "
                    f"{place(at)}: {name} is {column[origins[at + 1]]} here and {column[origins[at]]} there. "
                    "Delete the wrong row."
                )
        if duplicates := len(repeats):
            notes.append(Notice("duplicate_rows", f"{symbol}: exact duplicate rows were left out ({duplicates:,})."))
        extra = {name: column[origins] for name, column in extra.items()}
        if duplicates:
            extra, disputed = own_columns.one_for_each_time(extra, time[origins])
            if disputed:
                text = f"{symbol}: rows of one candle disagree on {', '.join(disputed):.200}. The first is used."
                notes.append(Notice("own_columns_disagree", text))
        origins = np.delete(origins, repeats + 1)
        time, values = time[origins], {name: column[origins] for name, column in values.items()}
    stated = batches[0].interval if len(batches) == 1 else None
    if len(time) < (1 if stated else 2):
        raise InputError(
            f"{batches[0].name}: {symbol} has {'only one candle' if len(time) else 'no candles'}. "
            "Give at least two, so that the interval can be told."
        )
    interval = stated or _interval(time, place)
    if len(batches) > 1:
        _check_same_interval(batches, interval)
    simulated = any(batch.simulated for batch in batches)
    return CandleColumns(
        symbol, interval, time, **values, notes=tuple(notes), simulated=simulated, duplicates=duplicates, extra=extra
    )


def impossible(values: Mapping[str, Floats]) -> NDArray[np.bool_]:
    return np.asarray(np.any([wrong for wrong, _ in _faults(values)], axis=0))


def evenly_spaced(times: Times) -> bool:
    """Whether candles at these times would have no gap. Their order and their repeats do not count."""
    times = np.unique(times)
    steps = np.diff(month_numbers(times) if _is_monthly(times) else times)
    return bool((steps == steps[:1]).all())


def _is_monthly(time: Times) -> bool:
    """Whether these sorted times start months, on one clock that may keep daylight saving."""
    if len(time) < 2 or time[1] - time[0] < 27 * DAY:
        return False
    months = month_numbers(time)
    offsets = time - month_starts(months)
    return bool(offsets.max() <= 12 * HOUR and np.ptp(offsets) <= HOUR and np.diff(months).min() == 1)


def _joined(arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
    return np.ascontiguousarray(arrays[0]) if len(arrays) == 1 else np.concatenate(arrays)


def _faults(values: Mapping[str, Floats]) -> Iterator[tuple[NDArray[np.bool_], str]]:
    for name in PRICES:
        yield values[name] <= 0, f"{name} is {{{name}}}, but a price must be above 0"
    yield values["volume"] < 0, "volume is {volume}, but it cannot be negative"
    yield values["high"] < values["low"], "high {high} is below low {low}"
    for name in ("open", "close"):
        yield values[name] > values["high"], f"{name} {{{name}}} is above high {{high}}"
        yield values[name] < values["low"], f"{name} {{{name}}} is below low {{low}}"


def _check_values(batch: CandleRows) -> None:
    for wrong, problem in _faults(batch.values):
        if wrong.any():
            at = int(wrong.argmax())
            fault = problem.format_map({name: column[at] for name, column in batch.values.items()})
            others = f" {count:,} rows have this fault." if (count := wrong.sum()) > 1 else ""
            raise InputError(
                f"{batch.place(at)}: {fault}. Correct it, or delete the row.{others} "
                "--skip-bad-rows leaves such rows out."
            )


def _interval(time: Times, place: Place) -> int:
    """The smallest spacing, once it is clear that no stray row made it so."""
    if _is_monthly(time):
        return MONTH
    spacings = np.diff(time)
    interval = int(spacings.min())
    longer = spacings[spacings != interval]
    if len(longer):
        _check_grid(time, interval, longer, place)
    if interval >= MINUTE and time[0] % MINUTE >= MINUTE - SECOND:
        raise InputError(
            f"{place(0)}: {iso(time[0])} is the last moment of a candle. Stamp each with its opening time."
        )
    return interval


def _check_grid(time: Times, interval: int, longer: Times, place: Place) -> None:
    def off_grid(at: int, grid: int) -> InputError:
        mend = "Correct it, or delete the row."
        if grid > HOUR and {HOUR, grid - HOUR} & set(np.diff(time) % grid):
            mend += " If daylight saving moved it, use hourly or finer candles."
        return InputError(
            f"{place(at)}: the time {iso(time[at])} is off the even {interval_name(grid)} grid of the "
            f"other candles. {mend}"
        )

    if interval >= 28 * DAY and longer.min() <= 31 * DAY:
        raise InputError(f"{place(0)}: monthly candles must each be stamped with the start of their month.")
    # If all but a few rows sit on a coarser grid, those few are strays. Each makes two short spacings.
    few = max(1, int(len(time) * _STRAY_SHARE))
    if len(time) - 1 - len(longer) <= 2 * few and len(time) > 3:
        usual, count = _commonest(longer)
        for grid in (usual, *_COMMON_INTERVALS) if count >= 3 else _COMMON_INTERVALS:
            phases = time % grid
            strays = np.flatnonzero(phases != _commonest(phases)[0])
            if grid > interval and 0 < len(strays) <= few:
                raise off_grid(strays[0], grid)
    if (longer % interval).any():
        spacings = np.diff(time)
        grid, _ = _commonest(spacings)
        phases = time % grid
        raise off_grid(int(np.argmax(phases != _commonest(phases)[0])), grid)


def _commonest(values: Times) -> tuple[int, int]:
    kinds, counts = np.unique(values, return_counts=True)
    return int(kinds[counts.argmax()]), int(counts.max())


def _check_same_interval(batches: Sequence[CandleRows], interval: int) -> None:
    """An hourly file beside a file of minutes would otherwise pass for minutes with gaps."""
    for batch in batches:
        monthly = _is_monthly(np.unique(batch.time))
        own = batch.interval or (MONTH if monthly else int(np.gcd.reduce(np.diff(batch.time))))
        if own > interval and (len(batch.time) > 2 or monthly or batch.interval) and interval != MONTH:
            raise InputError(
                f"{batch.name}: its candles are {interval_name(own)} apart, but the symbol's other data "
                f"makes them {interval_name(interval)}. Give files of one interval, on one grid."
            )
