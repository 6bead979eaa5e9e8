"""The history that portfolio engines run on: hourly candles, funding, pools and gas."""

import hashlib
import os
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl

from edgeproof.errors import InputError, unknown_name
from edgeproof.market.candles.files import UNNAMED, read_candles, read_series
from edgeproof.market.candles.series import CandleColumns, columns_of
from edgeproof.market.clock import DAY, HOUR, Times, interval_name, iso
from edgeproof.market.funding import FundingTable
from edgeproof.market.history.layout import SUFFIXES, table_file
from edgeproof.market.symbols import coin_name, find_symbol, matching_symbols
from edgeproof.market.tables.distinct import distinct
from edgeproof.market.tables.opening import DataFile, open_table
from edgeproof.market.tables.pandas_frames import with_time_index
from edgeproof.market.tables.rows import Rows
from edgeproof.market.tables.table import Table
from edgeproof.notices import Notice

Part = Literal["spot", "perp", "lending", "lp"]
PARTS: tuple[Part, ...] = ("spot", "perp", "lending", "lp")

_NAMES = ("spot", "perp", "funding", "pools", "gas")
_POOL_LABELS = ("pool", "chain", "symbol", "kind")


@dataclass(frozen=True, eq=False)
class History:
    """Checked and sorted. Times are milliseconds."""

    spot: Mapping[str, CandleColumns] = field(default_factory=dict)
    perp: Mapping[str, CandleColumns] = field(default_factory=dict)
    funding: pl.DataFrame | None = None  # symbol, time, rate
    pools: pl.DataFrame | None = None  # pool, time, chain, symbol, kind, apy_pct, tvl_usd
    gas_usd: Mapping[str, float] = field(default_factory=dict)
    simulated: bool = False
    notes: tuple[Notice, ...] = ()  # about the tables; candles carry their own

    def fingerprints(self) -> dict[str, str]:
        contents = {
            name: "".join(coin + columns.fingerprint for coin, columns in candles.items()).encode()
            for name, candles in (("spot", self.spot), ("perp", self.perp))
        }
        for name, frame in (("funding", self.funding), ("pools", self.pools)):
            contents[name] = b"".join(map(_content, () if frame is None else frame))
        contents["gas"] = repr(sorted(self.gas_usd.items())).encode() if self.gas_usd else b""
        return {name: hashlib.sha256(content).hexdigest() for name, content in contents.items() if content}


def _content(column: pl.Series) -> bytes:
    return str(column.rle().to_list()).encode() if column.dtype == pl.String else column.to_numpy().tobytes()


def read_history(
    folder: str | os.PathLike[str], parts: Collection[Part] = PARTS, coins: Collection[str] = ()
) -> History:
    """Reads these parts of a history folder. With `coins`, other coins' candles are left unread.

    A `DataFile`'s options apply to every file in it.
    """
    given = folder if isinstance(folder, DataFile) else DataFile(folder)
    root = Path(folder).expanduser()
    if not root.is_dir():
        raise InputError(
            f"{root}: an engine needs a history folder, with spot/, perp/, funding.parquet or pools.parquet."
        )
    files = {part: _candle_files(root / part) for part in ("spot", "perp") if part in parts}
    paths = {name: table_file(root, name) for name in _tables_for(parts)}
    missing = [f"{part}/<COIN>.parquet (hourly candles)" for part, found in files.items() if not found]
    missing += [f"{name}.parquet" for name, path in paths.items() if not path and name != "gas"]
    if missing:
        raise InputError(f"{root}: this engine needs {' and '.join(missing)}. Add that to the folder, or name another.")
    for part, found in files.items():
        require_coins(f"{root / part}", coins, found)
    return _read(given, files, paths, coins)


def history_of(given: Mapping[str, Any], parts: Collection[Part] = PARTS) -> History:
    """Reads these parts from frames or files, which are named as in a history folder."""
    if unknown := [name for name in given if name not in _NAMES]:
        example = "{'spot': {'BTC': btc, 'ETH': eth}}"
        raise InputError(f"data: {unknown_name('part', str(unknown[0]), _NAMES)} Give a history as in {example}.")
    needed = [part for part in ("spot", "perp") if part in parts] + _tables_for(parts)
    if missing := [name for name in needed if given.get(name) is None and name != "gas"]:
        raise InputError(f"data: this engine needs {' and '.join(map(repr, missing))}. Add that to the history.")
    candles = {part: _coins(given[part], part) for part in ("spot", "perp") if part in parts}
    tables = {
        name: open_table(with_time_index(given[name])) for name in _tables_for(parts) if given.get(name) is not None
    }
    named = {name: table if table.path else replace(table, name=name) for name, table in tables.items()}
    return _joined(candles, named, candles.get("perp", ()))


def _tables_for(parts: Collection[Part]) -> list[str]:
    wanted = {"funding": "perp" in parts, "pools": "lending" in parts or "lp" in parts, "gas": True}
    return [name for name, needed in wanted.items() if needed]


def _coins(data: Any, part: str) -> dict[str, CandleColumns]:
    coins: dict[str, CandleColumns] = {}
    for columns in read_series(data):
        if columns.symbol == UNNAMED:
            raise InputError(f"{part}: the candles have no symbol. Name them, as in {{'{part}': {{'BTC': btc}}}}.")
        if (coin := coin_name(columns.symbol)) in coins:
            raise InputError(f"{part}: there are two series of {coin}. Join them, or leave one out.")
        coins[coin] = _hourly(replace(columns, symbol=coin), f"{part}, {coin}")
    return dict(sorted(coins.items()))


def read_whole_history(folder: DataFile, symbol: str | None = None) -> History:
    """Whichever parts the folder has. With `symbol`, only that coin's candles."""
    root = Path(folder).expanduser()
    files = {part: _candle_files(root / part) for part in ("spot", "perp")}
    coins = [coin_name(symbol)] if symbol else []
    require_coins(str(root), coins, {**files["spot"], **files["perp"]})
    return _read(folder, files, {name: table_file(root, name) for name in ("funding", "pools", "gas")}, coins)


def read_history_table(file: DataFile, name: str, symbol: str | None = None) -> History:
    """One table of funding, pools or gas, whatever its file is called. `symbol` chooses or names a funding's market."""
    if (table := open_table(file)).frame.head(1).collect().is_empty():
        raise InputError(f"{table.name}: there are no rows. Save or download it again.")
    if name != "funding":
        return _read(file, {}, {name: Path(file)})
    funding = FundingTable(table, symbol)
    chosen = matching_symbols(symbol, funding.symbols) if symbol else funding.symbols
    if symbol and not chosen:
        raise InputError(f"{table.name}: {unknown_name('symbol', symbol, funding.symbols)}")
    spellings = Counter(map(coin_name, {each.upper() for each in chosen}))
    # Two markets of one coin keep their whole names.
    names = {each: coin_name(each) if spellings[coin_name(each)] == 1 else each.upper() for each in chosen}
    return History(funding=funding.payments(names), simulated=table.simulated)


def _read(
    given: DataFile,
    files: Mapping[str, Mapping[str, Path]],
    paths: Mapping[str, Path | None],
    coins: Collection[str] = (),
) -> History:
    candles = {
        part: {
            coin: _hourly(columns_of(read_candles(given.at(path), coin)), str(path))
            for coin, path in found.items()
            if coin in coins or not coins
        }
        for part, found in files.items()
    }
    return _joined(
        candles,
        {name: open_table(path, options=given.options) for name, path in paths.items() if path},
        files.get("perp", ()),
    )


def _joined(
    candles: Mapping[str, Mapping[str, CandleColumns]], tables: Mapping[str, Table], perps: Collection[str]
) -> History:
    sources: list[Table | CandleColumns] = [
        *tables.values(),
        *(columns for each in candles.values() for columns in each.values()),
    ]
    pools, notes = _pools(tables["pools"]) if "pools" in tables else (None, ())
    return History(
        candles.get("spot", {}),
        candles.get("perp", {}),
        _funding(tables["funding"], perps) if "funding" in tables else None,
        pools,
        _gas(tables["gas"]) if "gas" in tables else {},
        any(source.simulated for source in sources),
        notes,
    )


def require_coins(place: str, coins: Collection[str], known: Collection[str]) -> None:
    for coin in coins:
        if coin not in known:
            raise InputError(f"{place}: {unknown_name('coin', coin, known)} Or add {coin}.parquet there.")


def _candle_files(folder: Path) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for path in sorted(folder.iterdir()) if folder.is_dir() else ():
        if path.suffix.lower() in SUFFIXES and path.name[0] not in ".~":
            other = found.setdefault(coin_name(path.stem), path)
            if other != path:
                raise InputError(f"{path}: {other.name} holds the same coin. Join them, or move one to another folder.")
    return dict(sorted(found.items()))


def _hourly(columns: CandleColumns, place: str) -> CandleColumns:
    if columns.interval > HOUR or columns.time[0] % columns.interval or not len(hourly := columns.resample(HOUR)):
        raise InputError(
            f"{place}: these are {interval_name(columns.interval)} candles from {iso(columns.time[0])}. "
            "Engines need hourly or finer ones, on UTC boundaries."
        )
    return hourly


def _funding(table: Table, perps: Collection[str]) -> pl.DataFrame:
    """Under the names of the perps, however the table spells them."""
    funding = FundingTable(table)
    names = {symbol: coin_name(symbol) for symbol in funding.symbols}
    spare = {name for name in names.values() if name not in perps}
    found = {name: coin for coin in perps if coin not in names.values() and (name := find_symbol(coin, spare))}
    return funding.payments({symbol: found.get(name, name) for symbol, name in names.items()})


def _pools(table: Table) -> tuple[pl.DataFrame, tuple[Notice, ...]]:
    rows = table.load(("time", *_POOL_LABELS, "apy_pct", "tvl_usd"), required=_POOL_LABELS)
    apy, tvl = rows.measures("apy_pct", "tvl_usd")
    kind = rows.texts("kind").str.to_lowercase()
    if len(odd := (~kind.is_in(["lending", "lp"])).arg_true()):
        raise InputError(f"{rows.place(odd[0])}: kind {kind[odd[0]]!r} is unknown. Write lending or lp.")
    columns = {"pool": rows.texts("pool"), "time": _pool_times(rows), "chain": rows.texts("chain")}
    frame = pl.DataFrame({**columns, "symbol": rows.texts("symbol"), "kind": kind, "apy_pct": apy, "tvl_usd": tvl})
    # A point without both figures is no point: the one before it stands until it expires.
    usable = pl.col("apy_pct").is_finite() & (pl.col("apy_pct") > -100) & pl.col("tvl_usd").is_between(0, 1e15)
    points = distinct(rows, frame)
    kept = points.filter(usable)
    note = f"Pool rows with an empty, NaN or impossible APY or size, which were left out: {len(points) - len(kept):,}."
    return kept, (Notice("bad_pool_rows", note),) if len(kept) < len(points) else ()


def _pool_times(rows: Rows) -> Times:
    """A point at midnight is a date, known only when that day ends. A local clock must not hide that it is one."""
    times = rows.times("time")
    if not rows.options.timezone:
        return times
    written = replace(rows, options=replace(rows.options, timezone=None)).times("time")
    dates = (written % DAY == 0) & (written != times)
    day_ends = rows.options.to_utc(pl.Series(written + DAY)).fill_null(pl.Series(times + DAY + HOUR))
    return np.where(dates, day_ends.to_numpy(), times)


def _gas(table: Table) -> dict[str, float]:
    rows = table.load(("chain", "gas_usd"))
    (prices,) = rows.floats("gas_usd")
    gas: dict[str, float] = {}
    for at, (chain, price) in enumerate(zip(rows.texts("chain").str.to_lowercase(), prices.tolist(), strict=True)):
        if price < 0 or gas.setdefault(chain, price) != price:
            raise InputError(f"{rows.place(at)}: give each chain one gas_usd, of zero or more.")
    return gas
