"""Reads equity curves: our runs, in memory or saved, and any other backtester's."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl
from pydantic import BaseModel, Field, ValidationError

from edgeproof.errors import InputError, NotEnoughDataError
from edgeproof.market.clock import TIME_TYPE, Floats, Times, iso, parse_time, times_of
from edgeproof.market.tables.opening import Source, open_table
from edgeproof.market.tables.table import INDEX, Table
from edgeproof.notices import Notice
from edgeproof.results.run import Run

CurveSource = Run | Source

_FORMAT_VERSION = 1
_TIMES = ("time", "timestamp", "datetime", "date", INDEX)
_EQUITIES = ("equity", "portfolio_value", "nav")
_TRADE_NUMBERS = ("return_pct", "stake_usd")
# A ruined account may keep a few crumbs: this share of its start, or a cent.
_CRUMBS, _CENT = 1e-4, 0.01
# A run with one of these warnings may have used the future, so every verdict on it repeats them.
DOUBTS = ("unchecked_signals", "implausible_accuracy")


@dataclass(frozen=True, eq=False)
class Curve:
    """Times rise strictly. A run's first point is its cash, and only a run has trades."""

    name: str
    start: int
    times: Times
    equity: Floats
    trades: pl.DataFrame | None = None
    simulated: bool = False
    complete: bool = True
    doubts: tuple[Notice, ...] = ()

    @property
    def wiped_out(self) -> bool:
        return bool(self.equity[-1] <= max(_CRUMBS * self.equity[0], 0 if self.trades is None else _CENT))

    def at(self, times: Times) -> Floats:
        """The last equity known at each time, none of which may come before the first point."""
        return self.equity[np.searchsorted(self.times, times, side="right") - 1]


class _SavedRun(BaseModel):
    """What a comparison needs from `run.json`."""

    format_version: int
    start: datetime
    cash: float = Field(gt=0, allow_inf_nan=False)
    simulated: bool
    complete: bool
    texts: list[str] = Field(default=[], alias="warnings")
    warning_codes: list[str | None] = []  # the first release saved none

    @property
    def warnings(self) -> list[Notice]:
        return [Notice(code, text) for code, text in zip(self.warning_codes, self.texts, strict=False) if code]


def read_curve(source: CurveSource, role: str) -> Curve:
    """`role` names a frame, which has no name of its own."""
    if isinstance(source, Run):
        times, equity = times_of(source.equity["time"]), source.equity["equity"].to_numpy()
        return _from_cash(source.strategy, source, times, equity, source.trades)
    if not isinstance(source, str | os.PathLike):
        return _bare(replace(open_table(source), name=role))
    path = Path(source).expanduser()
    if path.is_dir() or path.name == "run.json":
        return _saved_run(path if path.is_dir() else path.parent)
    curve = _bare(open_table(source))
    if path.name == "equity.parquet" and path.with_name("run.json").is_file():
        saved = _saved(path.parent)
        return replace(curve, simulated=saved.simulated, doubts=_doubts(saved.warnings))
    return curve


def _from_cash(name: str, run: Run | _SavedRun, times: Times, equity: Floats, trades: pl.DataFrame) -> Curve:
    start = parse_time(run.start, "start")
    # A step stamped at the start may already have paid costs, so the cash comes just before it.
    opening = min(start, int(times[0]) - 1) if len(times) else start
    times, equity = np.append(opening, times), np.append(run.cash, equity)
    return Curve(name, start, times, equity, trades, run.simulated, run.complete, _doubts(run.warnings))


def _doubts(warnings: Iterable[Notice]) -> tuple[Notice, ...]:
    return tuple(warning for warning in warnings if getattr(warning, "code", None) in DOUBTS)


def _bare(table: Table) -> Curve:
    times, equity = _points(table)
    if not len(times):
        raise NotEnoughDataError(f"{table.name}: there are no rows. Give a curve with a row for each step.")
    if equity[0] <= 0:
        raise InputError(
            f"{table.name}: equity starts at {equity[0]:g}, so it has no return. "
            "If this is profit and loss, add the starting cash to every row."
        )
    return Curve(table.name, int(times[0]), times, equity, simulated=table.simulated)


def _points(table: Table) -> tuple[Times, Floats]:
    time_name, equity_name = table.require(*_TIMES), table.require(*_EQUITIES)
    rows = table.load([time_name, equity_name], required=[time_name, equity_name])
    if not len(rows):
        return np.empty(0, np.int64), np.empty(0)
    times, [equity] = rows.times(time_name), rows.floats(equity_name)
    order = np.argsort(times, kind="stable")
    times, equity = times[order], equity[order]

    repeated = np.append(False, np.diff(times) == 0)
    if (clashes := repeated & (equity != np.roll(equity, 1))).any():
        at = clashes.argmax()
        raise InputError(f"{rows.place(int(order[at]))}: {iso(times[at])} has two equities. Keep one row for a time.")
    if equity[0] > 0 and (ruined := equity <= 0).any() and equity[(at := ruined.argmax()) :].max() > 0:
        raise InputError(
            f"{rows.place(int(order[at]))}: equity falls to {equity[at]:g} and later recovers, which no account can. "
            "Delete the row if its value is missing, or else end the curve there."
        )
    return times[~repeated], equity[~repeated]


def _saved_run(folder: Path) -> Curve:
    saved = _saved(folder)
    times, equity = _points(open_table(folder / "equity.parquet"))
    return _from_cash(str(folder), saved, times, equity, _saved_trades(folder / "trades.parquet"))


def _saved(folder: Path) -> _SavedRun:
    path, mend = folder / "run.json", "Name a folder that `edgeproof backtest --out` wrote, or a CSV or Parquet curve."
    try:
        saved = _SavedRun.model_validate_json(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: cannot open it ({error.strerror or error}). {mend}") from None
    except ValidationError as error:
        first = error.errors()[0]
        problem = ": ".join([*map(str, first["loc"]), first["msg"]])
        raise InputError(f"{path}: this is not a saved run ({problem}). {mend}") from None
    if saved.format_version != _FORMAT_VERSION:
        raise InputError(
            f"{path}: its format_version is {saved.format_version}, and this edgeproof reads {_FORMAT_VERSION}. "
            "Upgrade edgeproof, or run the backtest again."
        )
    return saved


def _saved_trades(path: Path) -> pl.DataFrame:
    frame = open_table(path).load(["symbol", "side", "entry_time", "exit_time", *_TRADE_NUMBERS]).frame
    times = [frame[name].dtype == TIME_TYPE for name in ("entry_time", "exit_time")]
    if not all(times) or not all(frame[name].dtype.is_float() for name in _TRADE_NUMBERS):
        raise InputError(f"{path}: its columns have changed type since it was saved. Run the backtest again.")
    return frame
