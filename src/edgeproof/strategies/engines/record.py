"""Writes up what the engine trader did as a `Run`."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from edgeproof.execution.account import trade_columns
from edgeproof.execution.positions import SHORT
from edgeproof.market.candles.series import CandleColumns
from edgeproof.market.clock import HOUR, Floats, Times, time_column
from edgeproof.market.history.hourly import YEAR_HOURS
from edgeproof.results.builder import build_run
from edgeproof.results.excursions import Slack
from edgeproof.results.fills import Resize
from edgeproof.results.run import Plot, Recipe, Run
from edgeproof.strategies.engines.benchmarks import benchmark, largest_lender
from edgeproof.strategies.engines.book import Book
from edgeproof.strategies.engines.data import EngineData
from edgeproof.strategies.engines.exposure import Held, engine_exposure
from edgeproof.strategies.engines.holding import PARTS, Holding
from edgeproof.strategies.engines.targets import perp_symbol
from edgeproof.strategies.engines.trader import EngineTrader
from edgeproof.strategies.engines.warnings import engine_warnings

FUNNEL = ("asked", "warming_up", "unchanged", "rebalanced", "opened", "resized", "closed")
_MOST_HOLDINGS_DRAWN = 6


class Hour(NamedTuple):
    cash: float
    values: Mapping[tuple[str, int], float]  # what closing each holding would fetch, by symbol and side
    held: Held


def hour_of(book: Book) -> Hour:
    values, held = {}, list[Any]()
    for symbol, holding in book.holdings.items():
        trade, (fees, gas) = holding.trade, book.exit_costs(holding)
        values[symbol, trade.side] = holding.value - (fees + gas)
        held += (holding, holding.exposure, trade.costs + trade.funding + fees + gas)
    return Hour(book.account.cash, values, held)


def record_run(
    kind: str, trader: EngineTrader, data: EngineData, hours: Sequence[Hour], recipe: Recipe, complete: bool
) -> Run:
    book, cash = trader.book, recipe.settings["cash"]
    times = data.first + HOUR * np.arange(1, len(hours) + 1, dtype=np.int64)
    now = data.first + HOUR * len(hours)
    equity = np.array([hour.cash + sum(hour.values.values()) for hour in hours], dtype=np.float64)
    closing = {symbol: book.closing(holding) for symbol, holding in book.holdings.items()}
    trades = trade_columns(book.account.trades, closing) | _own_columns(book)

    expected = ((data.end if complete and not book.account.wiped_out else now) - data.start) // HOUR
    coverage_pct = min(100 * int(data.has_data[: len(hours)].sum()) / expected, 100.0) if expected > 0 else 100.0
    parts = {f"{part}_pct": 100 * float(trades[f"{part}_pnl"].sum()) / cash for part in PARTS}
    closed = [holding for holding in book.all_holdings if holding.trade.exit_time is not None]
    markets = data.history.spot, data.history.perp, largest_lender(data, times)
    rows = {id(trade): row for row, trade in enumerate(book.account.trades)}
    return build_run(
        strategy=trader.name,
        kind=kind,
        recipe=recipe,
        cash=cash,
        start=data.first,
        times=times,
        equity=equity,
        trades=trades,
        coverage_pct=coverage_pct,
        simulated=data.history.simulated,
        complete=complete,
        wiped_out=book.account.wiped_out,
        decisions=book.logbook.decisions,
        funnel=book.logbook.funnel_with(FUNNEL),
        time_in_position_pct=100 * sum(bool(hour.values) for hour in hours) / max(len(hours), 1),
        warnings=engine_warnings(trader, data, now),
        figures={"return_parts": parts, **_haircut(book, times, equity, cash)},
        plots={"holdings_usd": _holdings(time_column("time", times), hours)},
        benchmark=benchmark(trader, data, times, cash),
        measure_exposure=partial(engine_exposure, [hour.held for hour in hours], closed, data.first, *markets),
        candles=_candles(data, {each.trade.symbol for each in book.all_holdings if each.kind in ("spot", "perp")}, now),
        resizes=[Resize(rows[id(trade)], time, quantity, price) for trade, time, quantity, price in book.resizes],
        # It trades at the open, and a stop fills at its own price.
        slack=Slack(0, 0),
    )


def parts_of(book: Book, holding: Holding) -> dict[str, float]:
    """A trade's PnL in parts. An open one includes what closing it would cost."""
    fees, gas = book.exit_costs(holding) if holding.trade.exit_time is None else (0.0, 0.0)
    return {**holding.parts, "fees": holding.parts["fees"] - fees, "gas": holding.parts["gas"] - gas}


def _candles(data: EngineData, symbols: Collection[str], now: int) -> dict[str, CandleColumns]:
    markets = {**data.history.spot, **{perp_symbol(coin): each for coin, each in data.history.perp.items()}}
    return {symbol: each.closing_within(data.first, now) for symbol, each in markets.items() if symbol in symbols}


def _own_columns(book: Book) -> dict[str, Any]:
    rows = [parts_of(book, holding) for holding in book.all_holdings]
    parts = {f"{part}_pnl": pl.Series([row[part] for row in rows], dtype=pl.Float64) for part in PARTS}
    return {"holding": [holding.kind for holding in book.all_holdings], **parts}


def _holdings(time: pl.Series, hours: Sequence[Hour]) -> Plot:
    totals: Counter[tuple[str, int]] = Counter()
    for hour in hours:
        totals.update(hour.values)
    # One more is drawn if "All others" would stand for it alone.
    drawn = totals.most_common(_MOST_HOLDINGS_DRAWN + (len(totals) == _MOST_HOLDINGS_DRAWN + 1))
    # The space keeps a pool that is called "time" apart from the times.
    values = {
        f"{symbol} {'short' if side == SHORT else ''}": np.array(
            [hour.values.get((symbol, side), 0.0) for hour in hours]
        )
        for (symbol, side), _ in drawn
    }
    if len(totals) > len(drawn):
        values["All others"] = np.array([sum(hour.values.values()) for hour in hours]) - sum(values.values())
    cash = pl.Series("In cash", [hour.cash for hour in hours], pl.Float64)
    columns = [time, cash, *(pl.Series(name, series) for name, series in values.items())]
    return Plot(pl.DataFrame(columns), "What closing each holding would fetch. A perp shows as its margin.", True)


def _haircut(book: Book, times: Times, equity: Floats, cash: float) -> dict[str, Any]:
    """The haircut on LP yield at which the same trades would have made nothing."""
    haircuts = {holding.target.apy_haircut_pct for holding in book.all_holdings if holding.kind == "lp"}
    if len(haircuts) != 1 or equity.min() <= 0:
        return {}
    applied, before = haircuts.pop(), np.append(cash, equity[:-1])
    at, value, apy_pct = np.array([row for holding in book.all_holdings for row in holding.accruals]).reshape(-1, 3).T
    rows = np.searchsorted(times, at)

    def earned(haircut: float) -> Floats:
        hourly = np.expm1(np.log1p(apy_pct / 100 * (1 - haircut / 100)) / YEAR_HOURS)
        return np.bincount(rows, value * hourly, len(times)).astype(np.float64)

    without_yield = equity - earned(applied)

    def gains(haircut: float) -> bool:
        return bool(np.log((without_yield + earned(haircut)) / before).sum() > 0)

    breakeven = None
    if gains(100):
        verdict = "The same trades gain even with no yield at all: the result comes from prices."
    elif not gains(0):
        verdict = "The same trades lose even at the full quoted APY."
    else:
        low, high = 0.0, 100.0
        while high - low > 1e-4:
            low, high = (middle, high) if gains(middle := (low + high) / 2) else (low, middle)
        breakeven = low
        verdict = f"The same trades break even if a full-range position earns {100 - low:.1f}% of the quoted APY."
    return {"apy_haircut": {"applied_pct": applied, "breakeven_pct": breakeven, "verdict": verdict}}
