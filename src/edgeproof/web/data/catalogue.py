"""What data a workspace holds. It gives names and dates and no prices, so it shows nothing that is sealed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Literal

from edgeproof.agents.workspace import Workspace
from edgeproof.errors import InputError
from edgeproof.market.candles.files import read_series
from edgeproof.market.candles.store import damage_explained, stored_as
from edgeproof.market.clock import interval_name, parse_interval
from edgeproof.market.funding import FundingTable
from edgeproof.market.history.layout import table_file
from edgeproof.market.snapshots.store import stored_hour
from edgeproof.market.symbols import find_symbol, matching_symbols
from edgeproof.market.tables.opening import open_table, tables_in
from edgeproof.notices import abridged

Market = Literal["candles", "spot", "perp"]  # the store of candles, or a part of the history
SOURCES = {
    "candles": "candles",
    "spot": "spot history",
    "perp": "perp history",
    "snapshots": "token snapshots",
    "funding": "funding rates",
    "pools": "pools",
}


@dataclass(frozen=True)
class DataSet:
    """The candles of one symbol at one interval, or else all of a source's rows."""

    source: str
    paths: tuple[Path, ...]
    start: int
    end: int
    simulated: bool
    symbol: str = ""
    interval: int = 0

    @property
    def name(self) -> str:
        where = "" if self.source == "candles" else f" {self.source}"
        return f"{self.symbol} {interval_name(self.interval)}{where}" if self.symbol else SOURCES[self.source]


@dataclass(frozen=True)
class Catalogue:
    sets: Sequence[DataSet]
    problems: Mapping[str, str]  # the readers' messages on files that they refuse, each with the file's source

    def groups(self) -> list[dict[str, DataSet]]:
        """Candles by symbol, in groups that one run can use together: the store's first, and the finest first."""
        groups: dict[tuple[int, int], dict[str, DataSet]] = defaultdict(dict)
        for each in self.sets:
            if each.symbol:
                groups[list(SOURCES).index(each.source), each.interval][each.symbol] = each
        return [groups[key] for key in sorted(groups)]

    def candles(self, symbols: Sequence[str], interval: str | None, market: Market | None) -> list[DataSet]:
        """The first group's that has all of these symbols, however they are spelt. With none, all of a group."""
        wanted, found = interval and parse_interval(interval), []
        for group in self.groups():
            sample = next(iter(group.values()))
            names = [find_symbol(symbol, group) for symbol in symbols] or list(group)
            if all(names) and wanted in (None, sample.interval) and market in (None, sample.source):
                found.append([group[name] for name in dict.fromkeys(names) if name])
        if found:
            return max(found, key=lambda sets: sum(each.symbol in symbols for each in sets))
        stored = [each for group in self.groups() for each in group.values()]
        alike = [each for each in stored if any(matching_symbols(symbol, [each.symbol]) for symbol in symbols)]
        asked = " ".join(filter(None, (interval, None if market == "candles" else market, "candles")))
        has = f" It has {abridged([each.name for each in alike or stored], 12)}." if stored else ""
        raise InputError(f"This workspace has no {asked} of {abridged(symbols) or 'any symbol'}.{has}")

    def covering(self, symbols: Iterable[str], start: int, end: int) -> list[DataSet]:
        """The candles, all of one group, that cover most of this time for these symbols."""

        def covered(each: DataSet) -> int:
            return max(0, min(end, each.end) - max(start, each.start))

        symbols = list(symbols)
        choices = [
            [each for name, each in group.items() if name in wanted and covered(each)]
            for group in self.groups()
            for wanted in [{name for symbol in symbols for name in matching_symbols(symbol, group)}]
        ]
        return max(choices, key=lambda sets: sum(map(covered, sets)), default=[])


def as_data(sets: Iterable[DataSet]) -> dict[str, list[Path]]:
    """Candles, as a backtest or a reader of results takes them."""
    return {each.symbol: list(each.paths) for each in sets}


def catalogue(workspace: Workspace) -> Catalogue:
    sets: dict[tuple[str, str, int], DataSet] = {}
    problems = {}
    for source, path in _files(workspace):
        try:
            found = _read(source, path, path.stat().st_mtime_ns)
        except FileNotFoundError:  # the worker has just pruned it
            continue
        except InputError as error:
            problems[str(error)] = source
            continue
        for new in found:
            old = sets.get(key := (source, new.symbol, new.interval), replace(new, paths=()))
            start, end = min(old.start, new.start), max(old.end, new.end)
            sets[key] = replace(old, paths=(*old.paths, path), start=start, end=end)
    return Catalogue(list(sets.values()), problems)


def _files(workspace: Workspace) -> Iterator[tuple[str, Path]]:
    def files_in(folder: Path) -> list[Path]:
        return tables_in(folder) if folder.is_dir() else []

    folders = {"candles": workspace.candles, "spot": workspace.history / "spot", "perp": workspace.history / "perp"}
    yield from ((source, path) for source, folder in folders.items() for path in files_in(folder))
    yield from ((name, path) for name in ("funding", "pools") if (path := table_file(workspace.history, name)))
    snapshots = files_in(workspace.snapshots)
    # The store names each file after its hour, so those in between add nothing to its dates.
    between = set([path for path in snapshots if stored_hour(path) is not None][1:-1])
    yield from (("snapshots", path) for path in snapshots if path not in between)


@lru_cache(maxsize=4096)
def _read(source: str, path: Path, changed_ns: int) -> list[DataSet]:
    with damage_explained(path):
        table = open_table(path)
        symbol, interval = stored_as(table) or ("", 0)
        if source in ("candles", "spot", "perp") and not symbol:
            return [
                DataSet(source, (), int(one.time[0]), int(one.close_time[-1]), one.simulated, one.symbol, one.interval)
                for one in read_series(path)
            ]
        if source == "funding":
            funding = FundingTable(table)
            times = funding.payments({name: name for name in funding.symbols})["time"].to_numpy()
        else:
            times = table.load(["time"]).times("time")
    if not len(times):
        return []
    return [DataSet(source, (), int(times.min()), int(times.max()) + interval, table.simulated, symbol, interval)]
