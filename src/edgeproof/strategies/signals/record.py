"""Writes up what the signal trader did as a `Run`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from edgeproof.execution.account import LONG, trade_columns
from edgeproof.execution.exchange import Exchange
from edgeproof.execution.exits import Exits, tenths_reached
from edgeproof.execution.logbook import Logbook
from edgeproof.market.candles.series import CandleColumns
from edgeproof.market.candles.view import CandleSeries
from edgeproof.market.clock import Floats, Times, time_column
from edgeproof.results.builder import build_run, equity_frame
from edgeproof.results.performance import share_invested_pct
from edgeproof.results.run import Benchmark, Recipe, Run, RunTable
from edgeproof.strategies.signals.trader import SignalTrader
from edgeproof.strategies.signals.warnings import signal_warnings

FUNNEL = ("asked", "warming_up", "waited", "invalid", "rejected", "cancelled", "failed", "traded")
_BENCHMARK_POINTS = 2000

# From this time on, equity is this amount plus so much for each unit of these symbols' prices.
Holdings = tuple[int, float, Mapping[str, float]]


@dataclass(frozen=True)
class RunData:
    """The candles and the period of one run."""

    markets: Mapping[str, CandleColumns]  # as they were given
    series: Mapping[str, CandleSeries]  # up to the end
    start: int
    end: int

    @property
    def interval(self) -> int:
        return next(iter(self.series.values())).interval


def record_run(
    trader: SignalTrader,
    cash: float,
    data: RunData,
    holdings: Sequence[Holdings],
    recipe: Recipe,
    now: int,
    complete: bool,
) -> Run:
    broker = trader.broker
    account, interval = broker.account, data.interval
    known = {
        symbol: series.columns.between(0, _closed_by(series.columns, now)) for symbol, series in data.series.items()
    }
    traded = {
        symbol: columns.between(_closed_by(columns, data.start), len(columns)) for symbol, columns in known.items()
    }
    traded = {symbol: columns for symbol, columns in traded.items() if len(columns)}
    times, closes = _on_one_clock(traded)
    start = max(data.start, int(times[0]) - interval) if len(times) else data.start

    closing = {
        symbol: broker.exchange.closing(trade, float(known[symbol].close[-1]), trade.held)
        for symbol, trade in account.positions.items()
    }
    trades = trade_columns(account.trades, closing)
    exit_times = np.array([now if trade.exit_time is None else trade.exit_time for trade in account.trades], np.int64)
    details, partial_levels = _details(trades, broker.all_exits, known, exit_times)
    funnel = broker.logbook.funnel_with(FUNNEL)
    if broker.orders:
        funnel["pending"] = len(broker.orders)

    held_until = exit_times + interval * np.array([exits.ended_inside for exits in broker.all_exits], dtype=np.int64)
    until = data.end if complete and not account.wiped_out else now
    expected = ((until - start) // interval + (start - data.start) // interval) * len(data.markets)
    coverage_pct = min(100.0, 100 * sum(map(len, traded.values())) / expected) if expected > 0 else 100.0
    return build_run(
        strategy=trader.strategy.name,
        kind=trader.strategy.kind,
        recipe=recipe,
        cash=cash,
        start=start,
        times=times,
        equity=_equity(times, closes, holdings),
        trades=trades | details,
        coverage_pct=coverage_pct,
        simulated=any(columns.simulated for columns in data.markets.values()),
        complete=complete,
        wiped_out=account.wiped_out,
        decisions=broker.logbook.decisions,
        funnel=funnel,
        time_in_position_pct=share_invested_pct(trades["entry_time"], held_until, now - start),
        warnings=(
            *signal_warnings(trader, known, start, now),
            *(note for columns in data.markets.values() for note in columns.notes),
        ),
        figures={"ambiguous_exits": sum(details["ambiguous"])},
        tables={"rejections": _rejections(broker.logbook), "partial_levels": partial_levels},
        benchmark=_buy_and_hold(cash, len(data.markets), traded, times, closes, broker.exchange),
        prices={
            symbol: pl.DataFrame([time_column("time", columns.close_time), pl.Series("price", columns.close)])
            for symbol, columns in traded.items()
        },
    )


def _closed_by(columns: CandleColumns, time: int) -> int:
    return int(np.searchsorted(columns.time, time - columns.interval, side="right"))


def _on_one_clock(traded: Mapping[str, CandleColumns]) -> tuple[Times, dict[str, Floats]]:
    """Every closing time, and each symbol's last close at each. Before its first, that one stands in."""
    if len(traded) == 1:
        ((symbol, columns),) = traded.items()
        return columns.close_time, {symbol: columns.close}
    times = np.unique(np.concatenate([np.empty(0, np.int64), *(columns.close_time for columns in traded.values())]))
    return times, {
        symbol: columns.close[np.maximum(np.searchsorted(columns.close_time, times, side="right") - 1, 0)]
        for symbol, columns in traded.items()
    }


def _equity(times: Times, closes: Mapping[str, Floats], holdings: Sequence[Holdings]) -> Floats:
    since, amounts, per_quote = zip(*holdings, strict=True)
    lengths = np.diff(np.searchsorted(times, since), append=len(times))
    equity: Floats = np.repeat(np.array(amounts, dtype=np.float64), lengths)
    for symbol, close in closes.items():
        value = np.repeat([held.get(symbol, 0.0) for held in per_quote], lengths)
        value *= close
        equity += value
    return equity


def _details(
    trades: Mapping[str, Any], all_exits: Sequence[Exits], known: Mapping[str, CandleColumns], exit_times: Times
) -> tuple[dict[str, Any], RunTable]:
    """A signal trade's own columns, and the table of how far trades went."""
    rows = [(exits.side, exits.target, exits.first_stop, exits.best, exits.worst) for exits in all_exits]
    side, target, stop, best, worst = np.array(rows, dtype=np.float64).reshape(-1, 5).T
    entry, entry_times, symbols = trades["entry_price"], trades["entry_time"], np.array(trades["symbol"], dtype=object)

    # The trader saw the entry and exit candles. It may have skipped those between.
    highest, lowest = np.maximum(best, worst), np.minimum(best, worst)
    for symbol, columns in known.items():
        own = np.flatnonzero(symbols == symbol)
        first = np.searchsorted(columns.time, entry_times[own], side="right")
        last = np.searchsorted(columns.time, exit_times[own])
        spans = first < last
        if len(own := own[spans]):
            edges = np.column_stack([first[spans], last[spans]]).ravel()
            end, edges = edges[-1], edges[:-1]
            highest[own] = np.maximum(highest[own], np.maximum.reduceat(columns.high[:end], edges)[::2])
            lowest[own] = np.minimum(lowest[own], np.minimum.reduceat(columns.low[:end], edges)[::2])
    best, worst = np.where(side == LONG, highest, lowest), np.where(side == LONG, lowest, highest)

    details = {
        "signal_time": [exits.signal_time for exits in all_exits],
        "stop_loss_price": stop,
        "take_profit_price": target,
        "best_pct": 100 * side * (best / entry - 1),
        "worst_pct": 100 * side * (worst / entry - 1),
        "ambiguous": [exits.ambiguous for exits in all_exits],
        "note": [exits.note or None for exits in all_exits],
        "features": [exits.features for exits in all_exits],
    }
    with np.errstate(divide="ignore", invalid="ignore"):
        tenths = np.arange(1, 10)[:, None]
        ahead, behind = (tenths_reached(entry, target, best) >= tenths, tenths_reached(entry, stop, worst) >= tenths)
    pnl, closed = trades["pnl"], ~np.isnan(trades["exit_price"])
    levels = {
        "level_pct": 10 * tenths.ravel(),
        "reached_toward_target": ahead.sum(axis=1),
        "then_lost": (ahead & closed & (pnl < 0)).sum(axis=1),
        "reached_toward_stop": behind.sum(axis=1),
        "then_won": (behind & closed & (pnl > 0)).sum(axis=1),
    }
    note = "How many trades came this share of the way to their target or first stop, and how many of them turned."
    return details, RunTable(pl.DataFrame(levels).head(9 if all_exits else 0), note)


def _rejections(logbook: Logbook) -> RunTable:
    groups = defaultdict(list)
    for time, _, action, reason, detail in logbook.decisions:
        if action in ("invalid", "rejected", "vetoed", "cancelled", "failed"):
            groups[action, reason].append((time, detail))
    columns = [
        pl.Series("outcome", [action for action, _ in groups], pl.String),
        pl.Series("reason", [reason for _, reason in groups], pl.String),
        pl.Series("signals", [len(rows) for rows in groups.values()], pl.Int64),
        time_column("first_time", [rows[0][0] for rows in groups.values()]),
        time_column("last_time", [rows[-1][0] for rows in groups.values()]),
        pl.Series("example", [rows[0][1] for rows in groups.values()], pl.String),
    ]
    note = "Signals that did not become trades. One that fails several rules counts under each."
    return RunTable(pl.DataFrame(columns), note)


def _buy_and_hold(
    cash: float,
    symbols: int,
    traded: Mapping[str, CandleColumns],
    times: Times,
    closes: Mapping[str, Floats],
    exchange: Exchange,
) -> Benchmark | None:
    """Equal parts of each symbol, bought at its first open and valued after the same costs."""
    if not len(times):
        return None
    rows = np.linspace(0, len(times) - 1, min(len(times), _BENCHMARK_POINTS)).round().astype(np.int64)
    equity = np.full(len(rows), cash)
    kept = 1 / exchange.breakeven(LONG, 1 + exchange.slippage)
    for symbol, columns in traded.items():
        growth = kept * closes[symbol][rows] / columns.open[0]
        equity += np.where(times[rows] > columns.time[0], cash / symbols * (growth - 1), 0)
    return Benchmark("Buy and hold", equity_frame(times[rows], equity))
