"""Writes up what the signal trader did as a `Run`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from edgeproof.execution import positions
from edgeproof.execution.account import Fill
from edgeproof.execution.kernel.driver import Kernel
from edgeproof.execution.kernel.levels import tenths_reached
from edgeproof.execution.kernel.pricing import worth
from edgeproof.execution.kernel.records import STOP_LOSS, TRAILED
from edgeproof.execution.logbook import Logbook
from edgeproof.execution.positions import FAR, LONG
from edgeproof.market.candles.series import CandleColumns
from edgeproof.market.clock import Floats, Times, time_column
from edgeproof.notices import Notice
from edgeproof.results.builder import build_run, equity_frame
from edgeproof.results.excursions import Slack
from edgeproof.results.exposure import coarse_times
from edgeproof.results.performance import share_invested_pct
from edgeproof.results.run import Benchmark, Recipe, Run, RunTable
from edgeproof.strategies.signals.data import RunData
from edgeproof.strategies.signals.trader import SignalTrader
from edgeproof.strategies.signals.warnings import signal_warnings

FUNNEL = ("asked", "warming_up", "waited", "invalid", "rejected", "cancelled", "failed", "traded")


def record_run(
    trader: SignalTrader,
    cash: float,
    data: RunData,
    recipe: Recipe,
    now: int,
    complete: bool,
    warnings: Sequence[Notice],
) -> Run:
    kernel, interval = trader.kernel, data.interval
    account = kernel.account
    known = {symbol: series.columns.between(0, series.closed_by(now)) for symbol, series in data.series.items()}
    traded = {
        symbol: columns.between(min(data.series[symbol].closed_by(data.start), len(columns)), len(columns))
        for symbol, columns in known.items()
    }
    traded = {symbol: columns for symbol, columns in traded.items() if len(columns)}
    times, equity = equity_curve(kernel)
    start = max(data.start, int(times[0]) - interval) if len(times) else data.start

    rows = kernel.arrays.trades[: account.trades]
    trades = _trade_columns(kernel, rows)
    funnel = trader.logbook.funnel_with(FUNNEL)
    if account.orders:
        funnel["pending"] = account.orders
    exit_times = np.where(rows["held"] > 0, now, rows["exit_time"])
    held_until = exit_times + interval * rows["ended_inside"]
    until = data.end if complete and not account.wiped_out else now
    expected = ((until - start) // interval + (start - data.start) // interval) * len(data.markets)
    figures: dict[str, Any] = {"ambiguous_exits": int(rows["ambiguous"].sum())}
    if rows["funded"].any():
        figures["funding_paid_usd"] = float(rows["funding"].sum())
    return build_run(
        strategy=trader.strategy.name,
        kind=trader.strategy.kind,
        recipe=recipe,
        cash=cash,
        start=start,
        times=times,
        equity=equity,
        trades=trades,
        coverage_pct=min(100.0, 100 * sum(map(len, traded.values())) / expected) if expected > 0 else 100.0,
        simulated=any(columns.simulated for columns in data.markets.values()),
        complete=complete,
        wiped_out=account.wiped_out,
        decisions=trader.logbook.decisions,
        funnel=funnel,
        time_in_position_pct=share_invested_pct(trades["entry_time"], held_until, now - start),
        warnings=(
            *warnings,
            *signal_warnings(trader, rows, exit_times, known, start, now),
            *(note for columns in data.markets.values() for note in columns.notes),
        ),
        figures=figures,
        tables={"rejections": _rejections(trader.logbook), "partial_levels": _partial_levels(rows, trades["pnl"])},
        resizes=trader.journal.resizes,
        # A stop or a target fills somewhere inside its candle: on average, halfway.
        exits=(exit_times + held_until) // 2,
        benchmark=buy_and_hold(kernel, cash, traded, times),
        prices={
            symbol: pl.DataFrame([time_column("time", columns.close_time), pl.Series("price", columns.close)])
            for symbol, columns in traded.items()
        },
        candles=traded,
        slack=_slack(kernel, rows, traded),
    )


def _slack(kernel: Kernel, rows: Any, candles: Mapping[str, CandleColumns]) -> Slack:
    """A limit order may fill after its candle's best price. The kernel then leaves that price out of its own best."""
    waited = np.zeros(len(rows), np.bool_)
    for name, symbol in zip(kernel.names, kernel.symbols, strict=True):
        if len(own := np.flatnonzero(rows["symbol"] == symbol.index)):
            columns, side = candles[name], rows["side"][own]
            at = np.searchsorted(columns.time, rows["entry_time"][own], side="right") - 1
            if kernel.account.hopeful:  # freqtrade's own best counts the whole candle
                waited[own] = ~np.isclose(rows["first_price"][own], columns.open[at], rtol=positions.SAME, atol=0)
            else:
                waited[own] = (
                    side * np.where(side == LONG, columns.high[at], columns.low[at]) > side * rows["best"][own]
                )
    # freqtrade moves a stop after the high and then fills it, though the low may have come before both.
    stopped = (rows["reason"] == STOP_LOSS) | ((rows["reason"] == TRAILED) & (not kernel.account.hopeful))
    return Slack(waited.astype(np.int64), (rows["ended_inside"] & ~stopped).astype(np.int64))


def equity_curve(kernel: Kernel) -> tuple[Times, Floats]:
    """At each step so far at which a candle closed."""
    rows, taken = kernel.layout.with_candles, kernel.account.step
    rows = slice(rows.start, taken) if isinstance(rows, slice) else rows[: np.searchsorted(rows, taken)]
    return kernel.bars.clock[rows], kernel.arrays.equity[rows]


def closing_fills(kernel: Kernel) -> dict[str, Fill]:
    """What selling each position at market would fetch."""
    fills = {}
    for symbol in kernel.holding():
        trade, quote = kernel.position(symbol), symbol.price
        price = quote * (1 - trade.side * symbol.slippage)
        costs = trade.held * (price * symbol.taker_fee + abs(price - quote))
        fills[kernel.names[symbol.index]] = Fill(price, trade.held, worth(symbol, trade, quote), costs)
    return fills


def _trade_columns(kernel: Kernel, rows: Any) -> dict[str, Any]:
    side, entry_price, quantity, stake = (rows[name].copy() for name in ("side", "entry_price", "quantity", "stake"))
    pnl, costs, exit_value = rows["proceeds"] - stake, rows["costs"].copy(), rows["exit_value"].copy()
    is_open = rows["held"] > 0
    exit_price = np.where(is_open, np.nan, exit_value / quantity)
    for symbol, fill in zip(kernel.holding(), closing_fills(kernel).values(), strict=True):
        pnl[symbol.trade] += fill.cash
        costs[symbol.trade] += fill.costs
        exit_value[symbol.trade] += fill.price * fill.quantity

    def texts(choices: Sequence[str | None], numbers: Any) -> pl.Series:
        return pl.Series(choices, dtype=pl.String).gather(np.ascontiguousarray(numbers))

    notes, features, tags = zip(*kernel.labels, strict=True)
    return {
        "symbol": texts(kernel.names, rows["symbol"]),
        "side": texts(["short", "long"], (side == LONG).astype(np.int64)),
        "entry_time": rows["entry_time"].copy(),
        "entry_price": entry_price,
        "exit_time": pl.Series(rows["exit_time"].copy()).scatter(np.flatnonzero(is_open), None),
        "exit_price": exit_price,
        "pnl": np.where(np.abs(pnl) > positions.NOISE * stake, pnl, 0.0),
        "reason": texts(kernel.reasons, rows["reason"]),
        "quantity": quantity,
        "stake_usd": stake,
        "costs_usd": costs,
        "turnover_usd": entry_price * quantity + exit_value,
        "signal_time": rows["signal_time"].copy(),
        "stop_loss_price": _levels(rows["first_stop"]),
        "take_profit_price": _levels(rows["first_target"]),
        "best_pct": 100 * side * (rows["best"] / entry_price - 1),
        "worst_pct": 100 * side * (rows["worst"] / entry_price - 1),
        "ambiguous": rows["ambiguous"].copy(),
        "note": texts([note or None for note in notes], rows["label"]),
        "features": texts(features, rows["label"]),
        "tag": texts([tag or None for tag in tags], rows["label"]),
        "entries": rows["entries"].copy(),
        "leverage": _levels(rows["leverage"]),
        "funding_usd": rows["funding"].copy(),
    }


def _levels(values: Floats) -> Floats:
    """NaN for those that were left out."""
    return np.where((values > 0) & (values < FAR), values, np.nan)


def _partial_levels(rows: Any, pnl: Floats) -> RunTable:
    target, stop, tenths = _levels(rows["first_target"]), _levels(rows["first_stop"]), np.arange(1, 10)[:, None]
    has_levels = not (np.isnan(target) & np.isnan(stop)).all()
    for level in (target, stop):
        # A fill on the level itself leaves no way to go, whatever floats say.
        level[np.isclose(level, rows["first_price"], rtol=positions.SAME, atol=0)] = np.nan
    with np.errstate(divide="ignore", invalid="ignore"):
        ahead = tenths_reached(rows["first_price"], target, rows["best"]) >= tenths
        behind = tenths_reached(rows["first_price"], stop, rows["worst"]) >= tenths
    closed = rows["held"] == 0
    levels = {
        "level_pct": 10 * tenths.ravel(),
        "reached_toward_target": ahead.sum(axis=1),
        "then_lost": (ahead & closed & (pnl < 0)).sum(axis=1),
        "reached_toward_stop": behind.sum(axis=1),
        "then_won": (behind & closed & (pnl > 0)).sum(axis=1),
    }
    note = "How many trades came this share of the way to their target or first stop, and how many of them turned."
    return RunTable(pl.DataFrame(levels).head(9 if has_levels else 0), note)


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


def buy_and_hold(kernel: Kernel, cash: float, traded: Mapping[str, CandleColumns], times: Times) -> Benchmark | None:
    """Equal parts of each symbol, bought at its first open and valued after the same costs."""
    if not len(times):
        return None
    times = coarse_times(times)
    equity, account = np.full(len(times), cash), kernel.account
    for name, symbol in zip(kernel.names, kernel.symbols, strict=True):
        if columns := traded.get(name):
            kept = (1 - symbol.taker_fee) * (1 - symbol.slippage) / ((1 + symbol.taker_fee) * (1 + symbol.slippage))
            closes = columns.close[np.maximum(np.searchsorted(columns.close_time, times, side="right") - 1, 0)]
            gain = cash * account.default_size * (kept * closes / columns.open[0] - 1)
            equity += np.where(times > columns.time[0], gain, 0)
    return Benchmark("Buy and hold", equity_frame(times, equity))
