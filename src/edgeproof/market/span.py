"""The time that some data covers, whether it is candles, token snapshots or an engine's history."""

from collections.abc import Sequence
from pathlib import Path

from edgeproof.errors import InputError
from edgeproof.market.candles.files import read_series
from edgeproof.market.clock import DAY, HOUR, MINUTE, Period, floor_time
from edgeproof.market.history.files import read_history
from edgeproof.market.snapshots.files import read_snapshots
from edgeproof.market.tables.opening import DataFile


def start_of_last(data: Sequence[DataFile], pct: float) -> int:
    """Where the last `pct` percent of its time begins, on a round moment."""
    if not 0 < pct < 100:
        raise InputError(f"--last-pct: {pct:g} is not allowed. Give a number above 0 and below 100, such as 25.")
    return start_of_share(*_span(data), pct)


def start_of_share(first: int, last: int, pct: float) -> int:
    unit = next((unit for unit in (DAY, HOUR) if 200 * unit <= last - first), MINUTE)
    return floor_time(last - round((last - first) * pct / 100), unit)


def _span(data: Sequence[DataFile]) -> tuple[int, int]:
    faults = {}
    for name, read in (("candles", _of_candles), ("token snapshots", _of_snapshots), ("pools", _of_pools)):
        try:
            return read(data)
        except InputError as error:
            faults[name] = str(error)
    if len(set(faults.values())) == 1 or not Path(data[0]).exists():
        raise InputError(faults["candles"])
    raise InputError("\n".join(["This data cannot be read.", *(f"As {name}: {text}" for name, text in faults.items())]))


def _of_candles(data: Sequence[DataFile]) -> tuple[int, int]:
    series = read_series(data, None)
    return min(int(each.time[0]) for each in series), max(int(each.close_time[-1]) for each in series)


def _of_snapshots(data: Sequence[DataFile]) -> tuple[int, int]:
    snapshots = read_snapshots(data, {}, Period())
    return snapshots.start, snapshots.end - 1 + snapshots.spacing


def _of_pools(data: Sequence[DataFile]) -> tuple[int, int]:
    pools = read_history(data[0], ("lending", "lp")).pools
    if pools is None or pools.is_empty():
        raise InputError(f"{data[0]}: there are no rows.")
    times = pools["time"].to_numpy()
    return int(times.min()), int(times.max())
