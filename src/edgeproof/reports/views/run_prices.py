"""A run's trades, drawn on its candles."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from edgeproof.market.candles.series import CandleColumns
from edgeproof.market.clock import interval_name, time_column, times_of
from edgeproof.reports import blocks as b
from edgeproof.reports.candles import MOST_MERGED, as_steps, merged, merging_step, nearest
from edgeproof.reports.charts import (
    MOST_POINTS,
    Chart,
    Colour,
    PriceChart,
    Series,
    Shape,
    candlesticks,
    line,
    markers,
    time_chart,
)
from edgeproof.reports.thinning import extreme_rows
from edgeproof.reports.wording import counted, label, plain, shown
from edgeproof.results.excursions import BEST, WORST
from edgeproof.results.exposure import SPACINGS
from edgeproof.results.run import Run

MOST_EARLIER_TRADES = 2000  # that are marked, beside those that the table lists
MOST_OTHER_SYMBOLS = 50  # beside those of the listed trades
MOST_FILLS = 60_000
MOST_STILL_CHARTS = 6
MOST_STILL_TRADES = 500

_MARKS: dict[str, tuple[Colour, Shape]] = {
    "Long entry": ("accent", "arrow-up"),
    "Short entry": ("violet", "arrow-down"),
    "Winning exit": ("gain", "circle"),
    "Losing exit": ("loss", "x"),
}
_LEVELS: dict[str, tuple[str, Colour]] = {
    "stop_loss_price": ("First stop", "loss"),
    "take_profit_price": ("First target", "gain"),
}


def price_chart(run: Run) -> PriceChart | None:
    """The chart of the page, which can show each trade that the table lists."""
    if not (priced := _most_traded(run)):
        return None
    fills, first_listed = _fills(run), max(len(run.trades) - b.MOST_ROWS, 0)
    listed = fills.filter(pl.col("trade") >= first_listed)
    wanted = {*listed["symbol"], *list(priced)[:MOST_OTHER_SYMBOLS]}
    markets = {symbol: each for symbol, each in priced.items() if symbol in wanted}
    notes = []
    if len(markets) < len(priced):
        which = "the most traded, and those of the listed trades"
        notes.append(f"This chart has {len(markets):,} of {len(priced):,} symbols: {which}.")

    earlier = extreme_rows(run.trades["pnl"].head(first_listed).fill_null(0).to_numpy(), MOST_EARLIER_TRADES)
    fills = pl.concat([fills.filter(pl.col("trade").is_in(earlier), pl.col("symbol").is_in(list(markets))), listed])
    marked = fills["trade"].n_unique()
    if marked < len(run.trades):
        which = "those that it has prices for"
        if len(earlier) < first_listed:
            which = "the listed ones, and of earlier ones the best and the worst of each stretch"
        notes.append(f"{marked:,} of {len(run.trades):,} trades are marked: {which}.")
    most, place = MOST_FILLS // max(2 * marked, 1), pl.int_range(pl.len()).over("trade")
    drawn = fills.filter((place < most) | (place >= pl.len().over("trade") - most))
    if len(drawn) < len(fills):
        notes.append(f"Of a trade with very many fills, the first {most:,} and the last {most:,} are marked.")

    if not all(each.interval for each in markets.values()):
        notes.append("The line joins the snapshots' prices. A fill lies off it by what trading cost.")

    candles, cut = _candles(markets, listed)
    keys = [_marks(name, run, drawn.clear()) for name in _MARKS if name in drawn["mark"]]
    levels = {key: each for key, each in _LEVELS.items() if key in run.trades.columns and run.trades[key].count()}
    counts, names = Counter(run.trades["symbol"].to_list()), symbol_names(run.trades)
    return PriceChart(
        symbols=[f"{plain(names.get(each, each))} · {counted(counts[each], 'trade')}" for each in markets],
        keys=[*keys, *(Series(name, colour, "dashes", {}) for name, colour in levels.values())],
        data={**candles, "trades": list(_trades(run, drawn, list(markets)))},
        note=" ".join([cut, *notes]).strip(),
    )


def price_charts(run: Run) -> list[Chart]:
    """Plain figures of the most traded symbols, for where the page's script cannot run. Zooming adds no detail."""
    priced, fills, names = _most_traded(run), _fills(run), symbol_names(run.trades)
    charts = [
        _still_chart(run, names.get(symbol, symbol), candles, fills.filter(pl.col("symbol") == symbol))
        for symbol, candles in list(priced.items())[:MOST_STILL_CHARTS]
    ]
    if len(charts) < len(priced):
        cut = f"Only the {len(charts)} most traded of {len(priced):,} symbols are charted."
        charts[-1] = replace(charts[-1], note=f"{charts[-1].note} {cut}".strip())
    return charts


def symbol_names(trades: pl.DataFrame) -> dict[str, str]:
    """A token's ticker, with the end of its address, since two tokens may share a ticker."""
    if "ticker" not in trades.columns:
        return {}
    named = trades.select("symbol", "ticker").drop_nulls()
    return {token: f"{ticker[:24]} ({token[-6:]})" for token, ticker in named.iter_rows()}


def _most_traded(run: Run) -> dict[str, CandleColumns]:
    counts = Counter(run.trades["symbol"].to_list())
    symbols = sorted(run.candles, key=lambda symbol: (-counts[symbol], symbol))
    return {symbol: run.candles[symbol] for symbol in symbols if len(run.candles[symbol])}


def _candles(markets: Mapping[str, CandleColumns], listed: pl.DataFrame) -> tuple[dict[str, Any], str]:
    """For the page, with a sentence on what it leaves out. `listed` has the fills of the listed trades."""
    ends = listed.filter(pl.col("trade").is_first_distinct() | pl.col("trade").is_last_distinct())
    in_full = nearest(markets, {str(symbol): times_of(own["time"]) for (symbol,), own in ends.group_by("symbol")})
    step = merging_step(markets, MOST_MERGED)
    kept = [(each, merged(each, step, in_full[symbol])) for symbol, each in markets.items()]
    in_all, whole = sum(map(len, markets.values())), sum(int((~own.is_merged).sum()) for _, own in kept)
    cut = (
        f"This file keeps {whole:,} of {in_all:,} candles in full detail, those nearest the listed trades, "
        f"and the rest as {interval_name(step)} candles."
    )
    packed = [{"interval": each.interval, **as_steps(own)} for each, own in kept]
    return {"markets": packed, "merged_step": step, "steps": SPACINGS}, cut if whole < in_all else ""


def _fills(run: Run) -> pl.DataFrame:
    """Those of the trades that the candles reach, each with its `symbol` and its `mark`."""
    spans = pl.DataFrame(
        [(symbol, int(each.time[0]), int(each.close_time[-1])) for symbol, each in run.candles.items() if len(each)],
        {"symbol": pl.String, "first": pl.Int64, "last": pl.Int64},
        orient="row",
    )
    is_entry, (long, short, won, lost) = pl.col("quantity") > 0, map(pl.lit, _MARKS)
    entry = pl.when(pl.col("side") == "short").then(short).otherwise(long)
    return (
        run.fills.filter(pl.col("price").is_finite())
        .join(run.trades.select("symbol", "side", "pnl", trade=pl.int_range(pl.len())), "trade", maintain_order="left")
        .join(spans, "symbol", maintain_order="left")
        .filter(pl.col("time").to_physical().is_between("first", "last").any().over("trade"))
        .with_columns(mark=pl.when(is_entry).then(entry).when(pl.col("pnl") > 0).then(won).otherwise(lost))
    )


def _trades(run: Run, fills: pl.DataFrame, symbols: Sequence[str]) -> Iterator[dict[str, Any]]:
    places = {symbol: at for at, symbol in enumerate(symbols)}
    grouped = fills.group_by("trade", maintain_order=True).agg(pl.col("time").to_physical(), "price", "mark")
    trades = run.trades[grouped["trade"]].iter_rows(named=True)
    for trade, (row, *columns) in zip(trades, grouped.iter_rows(), strict=True):
        yield {
            "row": row,
            "market": places[trade["symbol"]],
            "open": trade["exit_time"] is None,
            "fills": list(zip(*columns, strict=True)),
            "levels": {name: trade[key] for key, (name, _) in _LEVELS.items() if trade.get(key)},
            "title": _title(trade),
            "facts": _facts(trade, run.currency, sum(mark.endswith("exit") for mark in columns[-1])),
        }


def _title(trade: Mapping[str, Any]) -> str:
    parts = label(trade["side"] or "trade"), trade["reason"], trade.get("tag")
    return plain(", ".join(part[:80] for part in parts if part))


def _facts(trade: Mapping[str, Any], currency: str | None, exits: int = 1) -> list[b.Figure]:
    gain = "" if trade["return_pct"] is None else f"{shown('return_pct', trade['return_pct'])} of its stake"
    names = {"entry": "Entry" if (trade.get("entries") or 1) == 1 else "Average entry", "exit": "Exit"}
    if exits > 1:
        names["exit"] = "Average exit"
    facts = [b.figure("pnl", trade["pnl"], gain, currency=currency)]
    facts += [
        b.figure("price", trade[f"{end}_price"], shown("time", trade[f"{end}_time"]), name=name)
        for end, name in names.items()
        if trade[f"{end}_time"]
    ]
    facts += [b.figure(key, trade[key], name=name) for key, (name, _) in _LEVELS.items() if trade.get(key)]
    return facts + [b.figure(key, trade[key]) for key in (BEST, WORST) if trade.get(key) is not None]


def _still_chart(run: Run, title: str, candles: CandleColumns, fills: pl.DataFrame) -> Chart:
    trades, notes = fills.unique("trade", maintain_order=True), []
    marked = trades["trade"].gather(extreme_rows(trades["pnl"].fill_null(0).to_numpy(), MOST_STILL_TRADES))
    if len(marked) < len(trades):
        notes.append(f"{len(marked):,} of {len(trades):,} trades are marked: the best and the worst of each stretch.")
    step = merging_step({title: candles}, MOST_POINTS)
    kept = merged(candles, step, np.full(len(candles), len(candles) <= MOST_POINTS))
    if kept.is_merged.any():
        notes.append(f"The prices are merged into {interval_name(step)} candles.")
    times = time_column("time", kept.time)
    if candles.interval or kept.is_merged.any():
        prices = candlesticks(times, kept.open, kept.high, kept.low, kept.close)
    else:
        prices = line("Price", times, pl.Series(kept.close), "muted")
    fills = fills.filter(pl.col("trade").is_in(marked.implode()))
    series = [prices, *(_marks(name, run, fills.filter(pl.col("mark") == name)) for name in _MARKS)]
    return time_chart(title, "price", series, " ".join(notes))


def _marks(name: str, run: Run, fills: pl.DataFrame) -> Series:
    hovers = (
        [_title(trade), *(f"{each.label} {each.text}" for each in _facts(trade, run.currency))]
        for trade in run.trades[fills["trade"]].iter_rows(named=True)
    )
    return markers(name, fills["time"], fills["price"], *_MARKS[name], hovers)
