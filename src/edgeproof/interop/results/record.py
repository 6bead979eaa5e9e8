"""Writes up a statement as a `Run`."""

import hashlib
import json
import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from edgeproof.errors import InputError
from edgeproof.interop.results.currencies import is_dollars
from edgeproof.interop.results.equity import Rebuilt, closes_at, exposure_of, rebuild
from edgeproof.interop.results.statement import DIRECTION, TRADES, Statement
from edgeproof.market.candles.doubts import candle_warnings
from edgeproof.market.candles.series import CandleColumns
from edgeproof.market.clock import TIME_TYPE, Floats, Times, iso, time_column
from edgeproof.notices import Notice, abridged
from edgeproof.results.builder import build_run, equity_frame
from edgeproof.results.excursions import Slack
from edgeproof.results.exposure import coarse_times
from edgeproof.results.performance import share_invested_pct
from edgeproof.results.run import IMPORTED, Benchmark, Plot, Recipe, Run
from edgeproof.results.schema import OPTIONAL_TRADE_COLUMNS, TRADE_COLUMNS

_MOST_GAP_PCT = 2.0


def record_run(statement: Statement, name: str, candles: Mapping[str, CandleColumns], checked: Collection[str]) -> Run:
    """`name` is the file's. With no starting cash, the run's cash and equity are NaN."""
    listed = pl.DataFrame(schema=TRADES) if statement.trades is None else statement.trades
    start, end = _period(statement, name)
    guessed = {} if statement.start and statement.end else {"period_from_fills": True}
    rebuilt = rebuild(listed, statement.fills, candles, start, end, statement.bar)
    trades, cash = rebuilt.trades, math.nan if statement.cash is None else statement.cash
    followed = bool(candles) and bool(trades["valued"].all())
    times, equity, source = rebuilt.times, cash + rebuilt.profit, "candles" if trades["valued"].any() else "exits"
    figures: dict[str, Any] = {"tool": statement.tool}
    if statement.curve and followed:
        gap = figures["largest_gap_to_own_curve_pct"] = _gap_pct(statement.curve, times, equity, cash)
        # The tool knows best: its curve may hold an open trade that its table lacks.
        followed = (gap or 0) <= _MOST_GAP_PCT and math.isclose(equity[-1], statement.curve[1][-1], rel_tol=1e-4)
    if statement.curve and not followed and statement.cash:
        (times, equity), source = statement.curve, "its own curve"
    if statement.trades is not None:
        figures["total_pnl"] = float(trades["pnl"].sum())
    if trades["funding_usd"].abs().sum():
        figures["funding_paid_usd"] = float(trades["funding_usd"].sum())
    times, equity, wiped_out = _up_to_ruin(name, times, equity, trades)

    prices = {symbol: _closes(columns, rebuilt.start, int(times[-1])) for symbol, columns in candles.items()}
    profit = pl.DataFrame([time_column("time", rebuilt.times), pl.Series("Profit", rebuilt.profit)])
    # In order of exit, with the open ones last.
    trades = trades.sort(pl.col("exit_time").is_null(), "exit_time", "entry_time", maintain_order=True)
    run = build_run(
        strategy=statement.name or name,
        kind=IMPORTED,
        recipe=Recipe(
            statement.params,
            {"tool": statement.tool, "cash": statement.cash, "start": iso(start), "end": iso(end), **guessed},
            _fingerprint(statement),
            {symbol: columns.fingerprint for symbol, columns in candles.items()},
        ),
        cash=cash,
        currency="USD" if is_dollars(statement.currency) else statement.currency,
        start=rebuilt.start,
        times=times,
        equity=equity,
        trades=_trade_columns(trades),
        trades_known=statement.trades is not None,
        coverage_pct=_coverage_pct(prices, candles, rebuilt.start, int(times[-1])) if source == "candles" else math.nan,
        simulated=statement.simulated or any(columns.simulated for columns in candles.values()),
        wiped_out=wiped_out,
        time_in_position_pct=_time_in_position_pct(statement, rebuilt),
        warnings=(*_warnings(statement, trades, source, figures), *statement.notes),
        figures=figures | {"equity_from": source},
        plots={"total_pnl_usd": Plot(profit)} if statement.cash is None else {},
        benchmark=_buy_and_hold(candles, rebuilt.start, times, cash) if followed and statement.cash else None,
        prices=prices,
        candles={symbol: columns.closing_within(rebuilt.start, int(times[-1])) for symbol, columns in candles.items()},
        fills=_fills(trades, statement.fills),
        slack=_slack(trades, statement.bar),
        measure_exposure=partial(exposure_of, rebuilt, candles if followed and statement.cash else {}),
    )
    doubts = _candle_doubts(trades, candles, rebuilt.start, int(times[-1]), checked)
    notes = (note for columns in candles.values() for note in columns.notes)
    return replace(run, warnings=(*run.warnings, *doubts, *notes))


def _candle_doubts(
    trades: pl.DataFrame, candles: Mapping[str, CandleColumns], start: int, end: int, checked: Collection[str]
) -> list[Notice]:
    def was_held(symbol: str, opens: int, closes: int) -> bool:
        own = trades.filter(pl.col("symbol").is_in([name for name in candles if candles[name].symbol == symbol]))
        exits = own["exit_time"].fill_null(end)
        return bool(((own["entry_time"].fill_null(exits) < closes) & (exits >= opens)).any())

    markets = {columns.symbol: columns for columns in candles.values()}.values()
    # The other tool's indicators did not see these candles.
    return [each for each in candle_warnings(markets, start, end, was_held, checked) if each.code != "suspect_warm_up"]


def _period(statement: Statement, name: str) -> tuple[int, int]:
    """What the file or the user says, made wide enough for all that happened."""
    times, bar = statement.fills["time"], max(statement.bar, 1)
    firsts, lasts = [statement.start, *times.head(1)], [statement.end, *(times.tail(1) + bar)]
    if statement.curve:
        firsts, lasts = [*firsts, statement.curve[0][0]], [*lasts, statement.curve[0][-1]]
    if not any(firsts) or not any(lasts):
        raise InputError(f"{name}: there are no trades in it. Export a period that has some.")
    return int(min(filter(None, firsts))), int(max(filter(None, lasts)))


def _up_to_ruin(name: str, times: Times, equity: Floats, trades: pl.DataFrame) -> tuple[Times, Floats, bool]:
    if not (ruined := equity <= 0).any():
        return times, equity, False
    at = int(ruined.argmax())
    if (trades["entry_time"].fill_null(trades["exit_time"]) > times[at]).any() or equity[at:].max() > 0:
        raise InputError(
            f"{name}: equity falls to {equity.min():,.6g} and the trading goes on, so the account must have held more. "
            "Give its true starting balance with --cash."
        )
    return times[: at + 1], np.append(equity[:at], 0.0), True


def _gap_pct(curve: tuple[Times, Floats], times: Times, equity: Floats, cash: float) -> float | None:
    _, theirs, ours = np.intersect1d(curve[0], times, return_indices=True)
    peaks = np.maximum(np.maximum.accumulate(curve[1]), cash)[theirs]
    return 100 * float((np.abs(equity[ours] - curve[1][theirs]) / peaks).max()) if len(ours) else None


def _closes(columns: CandleColumns, start: int, end: int) -> pl.DataFrame:
    kept = (columns.close_time >= start) & (columns.close_time <= end)
    return pl.DataFrame([time_column("time", columns.close_time[kept]), pl.Series("price", columns.close[kept])])


def _slack(trades: pl.DataFrame, bar: int) -> Slack:
    """A fill may lie anywhere in the tool's candle. But no price there was worse than a stop's, until the stop."""
    stopped = trades["reason"].is_in(["stop_loss", "sl"]).fill_null(False).to_numpy()
    return Slack(max(bar, 1), np.where(stopped, 0, max(bar, 1)))


def _fills(trades: pl.DataFrame, fills: pl.DataFrame) -> pl.DataFrame:
    """Of a trade whose start is not in the file, only the exits."""
    rows = trades.with_row_index("row").select("trade", "row", "entry_time", facing=DIRECTION)
    quantity = pl.col("quantity").fill_null(1) * DIRECTION * pl.col("facing")
    return (
        fills.join(rows, "trade", maintain_order="left")
        .filter((quantity < 0) | ((quantity > 0) & pl.col("entry_time").is_not_null()))
        .select(
            trade=pl.col("row").cast(pl.Int64),
            time=pl.col("time").cast(TIME_TYPE),
            price="price",
            quantity=quantity,
        )
        .sort("trade", maintain_order=True)
    )


def _coverage_pct(
    prices: Mapping[str, pl.DataFrame], candles: Mapping[str, CandleColumns], start: int, end: int
) -> float:
    """Of the time for which each symbol has candles, since a coin may be listed in the middle of a run."""
    spans = (min(end, each.close_time[-1]) - max(start, each.time[0]) for each in candles.values())
    expected = sum(max(span, 0) for span in spans) / next(iter(candles.values())).interval
    return float(min(100.0, 100 * sum(map(len, prices.values())) / max(expected, 1)))


def _buy_and_hold(candles: Mapping[str, CandleColumns], start: int, times: Times, cash: float) -> Benchmark:
    """Equal parts of each traded symbol, with no costs."""
    times = coarse_times(times)
    growths = [closes_at(columns, times) / closes_at(columns, np.array([start])) for columns in candles.values()]
    return Benchmark("Buy and hold", equity_frame(times, cash * np.mean(growths, axis=0)))


def _time_in_position_pct(statement: Statement, rebuilt: Rebuilt) -> float:
    if statement.trades is None or statement.trades["entry_time"].has_nulls():
        return math.nan
    end, trades = int(rebuilt.times[-1]), statement.trades.sort("entry_time")
    exits = trades["exit_time"].fill_null(end)
    return share_invested_pct(trades["entry_time"].to_numpy(), exits.to_numpy(), end - rebuilt.start)


def with_features(trades: pl.DataFrame) -> pl.DataFrame:
    """Of a tool's own columns, only these were known at entry."""
    known = pl.struct("tag", "leverage").struct.json_encode().str.replace_all(r'"\w+":null,?|,"\w+":null', "")
    return trades.with_columns(pl.col("features").fill_null(known.str.replace(",}", "}", literal=True)))


def _trade_columns(trades: pl.DataFrame) -> dict[str, pl.Series]:
    stake = pl.col("stake_usd").fill_null(100 * pl.col("pnl") / pl.col("return_pct"))
    whole = with_features(trades).with_columns(
        reason=pl.when(pl.col("exit_time").is_null()).then(pl.lit("open")).otherwise("reason"),
        stake_usd=pl.when(stake.is_finite() & (stake > 0)).then(stake),
    )
    optional = [name for name in OPTIONAL_TRADE_COLUMNS if name in whole.columns and whole[name].count()]
    return {name: whole[name] for name in (*TRADE_COLUMNS, *optional) if name != "return_pct"}


def _fingerprint(statement: Statement) -> str:
    """It stands for the strategy's code. So a result is one trial, whatever its file is called or valued with."""
    if statement.trades is None:
        rows = pl.DataFrame(statement.curve)
    else:
        rows = statement.trades.select("side", "entry_price", "exit_price", pl.col("pnl").round(8), "quantity")
        rows = rows.sort(pl.all())
    facts = json.dumps([statement.tool, statement.params], sort_keys=True, default=str)
    return hashlib.sha256((facts + rows.write_csv()).encode()).hexdigest()


def _warnings(statement: Statement, trades: pl.DataFrame, source: str, figures: Mapping[str, Any]) -> Iterator[Notice]:
    if statement.trades is None:
        yield Notice("trades_unknown", "This is an equity curve alone, so nothing is known about its trades.")
        return
    if statement.cash is None:
        yield Notice(
            "cash_unknown",
            "The file does not state its starting cash, so the return and the drawdown are unknown. Give --cash.",
        )
    unvalued = trades.filter(~pl.col("valued"))
    if source != "its own curve" and len(unvalued):
        followable = unvalued.drop_nulls(["entry_time", "entry_price"])
        symbols = abridged(followable["symbol"].drop_nulls().unique().sort().to_list()) or "its market"
        yield Notice(
            "equity_at_exits",
            f"For {'all' if source == 'exits' else f'{len(unvalued):,} of {len(trades):,}'} trades, equity moves only "
            "at the exit. Losses on the way are hidden, so the drawdown and the Sharpe ratio may flatter the run."
            + (f" Give candles of {symbols} for the whole period with --data." if len(followable) else ""),
        )
    hidden = unvalued.filter(pl.col("exit_time").is_null() & ~pl.col("marked").fill_null(False))
    if source != "its own curve" and len(hidden):
        yield Notice(
            "open_trades_unvalued",
            f"Trades that are still open: {len(hidden):,}. The result counts only what they have realised, "
            "so it may hide a loss.",
        )
    if unknown := trades["entry_time"].null_count():
        yield Notice("entries_unknown", f"The file does not say when {unknown:,} of its {len(trades):,} trades began.")
    if unknown := trades["costs_usd"].null_count():
        yield Notice(
            "costs_unknown",
            f"The file does not state the costs of {unknown:,} of its {len(trades):,} trades. "
            "If it is a backtest, check that the tool charged fees.",
        )
    elif len(trades) and not trades["costs_usd"].abs().sum():
        yield Notice("no_costs", "The file's trades paid no fees. Real ones would, so the result flatters the run.")
    if source == "its own curve" and (gap := figures.get("largest_gap_to_own_curve_pct")):
        yield Notice(
            "curves_differ",
            f"The equity that was rebuilt from the candles differs from the tool's own by up to {gap:.2g}%, "
            "so the tool's is used. Its table may lack an open trade, or the candles may not be those that it used.",
        )
