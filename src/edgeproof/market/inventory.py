"""Reads files of any kind of market data, telling each by its columns, and sums up what they hold."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from edgeproof.errors import InputError
from edgeproof.market.candles.doubts import candle_warnings
from edgeproof.market.candles.files import read_series
from edgeproof.market.candles.health import health_of
from edgeproof.market.candles.series import CandleColumns
from edgeproof.market.candles.store import is_store_file
from edgeproof.market.clock import DAY, HOUR, TIME_TYPE, Period, interval_name, to_datetime
from edgeproof.market.funding import RATES
from edgeproof.market.history.doubts import history_warnings
from edgeproof.market.history.files import History, read_history_table, read_whole_history
from edgeproof.market.history.layout import is_history
from edgeproof.market.snapshots.doubts import price_warnings, suspect_prices
from edgeproof.market.snapshots.files import read_snapshots
from edgeproof.market.snapshots.series import Snapshots
from edgeproof.market.tables.opening import DataFile, open_table, tables_in
from edgeproof.notices import Notice

# A table that has no prices of candles is of the first kind that has one of its columns.
_TELLING_COLUMNS = {
    "snapshots": ("token", "price_usd"),
    "pools": ("apy_pct", "pool"),
    "gas": ("gas_usd",),
    "funding": RATES,
}


@dataclass(frozen=True)
class Inventory:
    sources: Sequence[DataFile]
    series: Sequence[CandleColumns]
    snapshots: Snapshots | None
    histories: Sequence[History]  # a lone table of funding, pools or gas is a history with one part

    @classmethod
    def read(cls, sources: Sequence[DataFile], symbol: str | None = None) -> "Inventory":
        files: dict[str, list[DataFile]] = defaultdict(list)
        histories = []
        for source in sources:
            path = Path(source).expanduser()
            if is_history(path):
                histories.append(read_whole_history(source, symbol))
                continue
            # The reader of candles says what is wrong with an empty folder.
            for file in [source.at(each) for each in tables_in(path)] or [source] if path.is_dir() else [source]:
                files[kind := _kind_of(file)].append(file)
                if kind in ("funding", "pools", "gas"):
                    histories.append(read_history_table(file, kind, symbol))
        if symbol and not (files["candles"] or histories):
            raise InputError(
                "--symbol chooses among candles or funding rates, and this data has neither. Leave it out."
            )
        series = read_series(files["candles"], symbol) if files["candles"] else []
        snapshots = read_snapshots(files["snapshots"], {}, Period()) if files["snapshots"] else None
        return cls(sources, series, snapshots, histories)

    def warnings(self) -> list[Notice]:
        """Those that a backtest on all of it would give about its data. Skipped rows are told once."""
        found = [*candle_warnings(self.series), *(note for columns in self.series for note in columns.notes)]
        found += [warning for history in self.histories for warning in history_warnings(history)]
        if self.snapshots:
            found += [*price_warnings(suspect_prices(self.snapshots)), *self.snapshots.notes]
        found += [note for source in self.sources for note in source.options.take_notes()]
        return list(dict.fromkeys(found))

    def findings(self) -> dict[str, list[dict[str, Any]]]:
        """For each kind, the figures and tables of each thing that was read."""
        histories = self.histories
        return {
            "series": [vars(health_of(columns)) for columns in self.series],
            "spot": [vars(health_of(columns)) for each in histories for columns in each.spot.values()],
            "perp": [vars(health_of(columns)) for each in histories for columns in each.perp.values()],
            "funding": [_funding(each.funding) for each in histories if each.funding is not None],
            "pools": [_pools(each.pools) for each in histories if each.pools is not None],
            "gas": [_gas(each) for each in histories if each.gas_usd],
            "snapshots": [_snapshots(self.snapshots)] if self.snapshots else [],
        }


def _kind_of(file: DataFile) -> str:
    if is_store_file(path := Path(file).expanduser()) or path.is_dir():
        return "candles"
    table = open_table(file, lambda name: False)
    if table.find("token") and table.find("price_usd"):
        return "snapshots"
    if table.find("open", "high", "low", "o"):
        return "candles"
    return next((kind for kind, names in _TELLING_COLUMNS.items() if table.find(*names)), "candles")


def _spans(frame: pl.DataFrame, name: str, **more: pl.Expr) -> pl.DataFrame:
    time = pl.col("time")
    return frame.group_by(name, maintain_order=True).agg(
        start=time.min().cast(TIME_TYPE), end=time.max().cast(TIME_TYPE), rows=pl.len(), **more
    )


def _funding(frame: pl.DataFrame) -> dict[str, Any]:
    steps = pl.col("time").diff()
    markets = _spans(
        frame,
        "symbol",
        interval_hours=steps.median() / HOUR,
        longest_gap_hours=steps.max() / HOUR,
        apr_pct=100 * 365 * DAY * pl.col("rate").slice(1).sum() / steps.sum(),
    )
    return {"payments": len(frame), "markets": markets.fill_nan(None)}


def _pools(frame: pl.DataFrame) -> dict[str, Any]:
    pools = _spans(frame, "pool", longest_gap_days=pl.col("time").diff().max() / DAY)
    return {"points": len(frame), "pools": pools.sort("longest_gap_days", descending=True, maintain_order=True)}


def _gas(history: History) -> dict[str, Any]:
    return {"chains": pl.DataFrame({"chain": list(history.gas_usd), "gas_usd": list(history.gas_usd.values())})}


def _snapshots(snapshots: Snapshots) -> dict[str, Any]:
    rows = snapshots.rows
    return {
        "start": to_datetime(snapshots.times[0]),
        "end": to_datetime(snapshots.times[-1]),
        "interval": interval_name(snapshots.spacing),
        "snapshots": len(snapshots.times),
        "coverage_pct": snapshots.coverage_pct(slice(None), snapshots.end),
        "tokens": len(rows.names),
        "rows": len(rows),
        "bad_rows": snapshots.bad_rows,
        "untradable_rows": int((~rows.tradable).sum()),
        "rows_without_depth": int(pl.Series(rows.fields["depth_usd"]).is_nan().sum()),
        "suspect_prices": suspect_prices(snapshots),
        "simulated": snapshots.simulated,
    }
