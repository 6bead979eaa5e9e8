"""What rows must satisfy to become a series of candles."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeproof.errors import InputError
from edgeproof.market.candles import own_columns
from edgeproof.market.candles.grid import Grid, grid_of
from edgeproof.market.candles.series import PRICES, VALUES, CandleColumns
from edgeproof.market.clock import DAY, HOUR, MINUTE, MONTH, SECOND, Floats, Times, interval_name, iso, to_datetime
from edgeproof.market.tables.rows import SKIP_ADVICE
from edgeproof.notices import Notice

Place = Callable[[int], str]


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
    skip_bad_rows: bool = False

    @cached_property
    def spacing(self) -> int | None:
        """Its own interval, unless it has too few rows to tell."""
        if self.interval:
            return self.interval
        time = self.time if (self.time[1:] > self.time[:-1]).all() else np.unique(self.time)
        if len(time) < 2:
            return None
        interval, strays = grid_of(time)
        # The rows of a thin market may be too far apart to show their grid.
        if 10 * len(strays) > len(time):
            return None
        return interval if len(time) > 2 or interval == MONTH else None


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
    duplicates, skip = 0, all(batch.skip_bad_rows for batch in batches)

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
        differs = {name: column[origins[repeats]] != column[origins[repeats + 1]] for name, column in values.items()}
        if len(clashes := repeats[np.any(list(differs.values()), axis=0)]):
            # Where nearly every candle is there twice, these are two series, and no row is wrong.
            too_many = len(clashes) > 2 and 3 * len(clashes) > len(time)
            if too_many or not skip:
                at = clashes[0]
                name = next(name for name, column in values.items() if column[origins[at]] != column[origins[at + 1]])
                raise InputError(
                    f"{place(at + 1)}: a duplicate of the time {iso(time[origins[at]])} disagrees with {place(at)}: "
                    f"{name} is {values[name][origins[at + 1]]} here and {values[name][origins[at]]} there. "
                    + _clash_advice(time[origins[clashes]], too_many=too_many)
                )
            text = f"{symbol}: rows that repeat a time with other values were left out ({len(clashes):,})."
            notes.append(Notice("bad_rows_skipped", f"{text} The first of each stands."))
        if duplicates := len(repeats) - len(clashes):
            notes.append(Notice("duplicate_rows", f"{symbol}: exact duplicate rows were left out ({duplicates:,})."))
        extra = {name: column[origins] for name, column in extra.items()}
        if len(repeats):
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
    grid = Grid(stated, np.empty(0, np.intp)) if stated else grid_of(time)
    if len(strays := grid.strays):
        _require_few_strays(time, grid, place, skip=skip)
        text = f"{symbol}: rows off the {interval_name(grid.interval)} grid were left out ({len(strays):,})"
        notes.append(Notice("bad_rows_skipped", f"{text}, the first at {iso(time[strays[0]])}."))
        time = np.delete(time, strays)
        values, extra = ({name: np.delete(column, strays) for name, column in each.items()} for each in (values, extra))
    interval = grid.interval
    if interval >= MINUTE and time[0] % MINUTE >= MINUTE - SECOND:
        raise InputError(
            f"{place(0)}: {iso(time[0])} is the last moment of a candle. Stamp each with its opening time."
        )
    _check_same_interval(batches, interval)
    simulated = any(batch.simulated for batch in batches)
    return CandleColumns(
        symbol, interval, time, **values, notes=tuple(notes), simulated=simulated, duplicates=duplicates, extra=extra
    )


def impossible(values: Mapping[str, Floats]) -> NDArray[np.bool_]:
    return np.asarray(np.any([wrong for wrong, _ in _faults(values)], axis=0))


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
            is_usual = 2 * impossible(batch.values).sum() > len(wrong)
            mend = "Check that each column holds what its name says." if is_usual else f"Correct it. {SKIP_ADVICE}"
            raise InputError(f"{batch.place(at)}: {fault}.{others} {mend}")


def _clash_advice(times: Times, *, too_many: bool) -> str:
    if too_many:
        return (
            f"So do {len(times):,} candles, so these look like two markets or two kinds of price under one symbol. "
            "Read one of them at a time, and name each with --symbol."
        )
    if all(moment.weekday() == 6 and moment.hour < 5 for moment in map(to_datetime, times)):
        return (
            "If the file keeps a local clock, which repeats an hour when daylight saving ends, state it with "
            "--timezone. Otherwise --skip-bad-rows keeps the first of each."
        )
    return f"Rows that disagree: {len(times):,}. --skip-bad-rows keeps the first of each."


def _require_few_strays(time: Times, grid: Grid, place: Place, *, skip: bool) -> None:
    interval, strays = grid
    spacings = np.diff(time)
    if spacings.min() >= 28 * DAY and interval <= 31 * DAY:
        raise InputError(f"{place(0)}: monthly candles must each be stamped with the start of their month.")
    shifts = set((time[strays] - np.delete(time, strays)[0]) % interval)
    if interval > HOUR and shifts <= {HOUR, interval - HOUR} and (len(strays) > 1 or strays[0] in (0, len(time) - 1)):
        mend = "If daylight saving moved it, give --timezone a fixed offset, or use hourly or finer candles."
    elif 2 * len(strays) >= len(time):
        mend = f"So are {len(strays):,} of {len(time):,} rows. Stamp each candle with its exact opening time."
    elif skip:
        return
    else:
        mend = f"Rows that are off it: {len(strays):,}. {SKIP_ADVICE}"
    raise InputError(
        f"{place(strays[0])}: the time {iso(time[strays[0]])} is off the even {interval_name(interval)} grid of the "
        f"other candles. {mend}"
    )


def _check_same_interval(batches: Sequence[CandleRows], interval: int) -> None:
    """Hourly files on two grids would otherwise pass for finer candles with gaps."""
    for batch in batches if len(batches) > 1 else ():
        if batch.spacing and batch.spacing > interval:
            raise InputError(
                f"{batch.name}: its candles are {interval_name(batch.spacing)} apart, but the symbol's other data "
                f"makes them {interval_name(interval)}. Give files of one interval, on one grid."
            )
