"""Real trades, paper trades and a backtest's trades, in one form."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import polars as pl

from edgeproof.agents.live.feeds import family_of
from edgeproof.execution.settings import Settings
from edgeproof.interop.results.statement import DIRECTION, Statement
from edgeproof.market.symbols import find_symbol
from edgeproof.results.run import Run

SIDES = {"long": 1, "short": -1}
_RESTING_EXITS = ("take_profit", "scale_out", "roi")
# A file's profit that implies a fee outside these shares of turnover was not worked out from its prices and size.
_LIKELY_FEES = (1e-6, 0.01)


@dataclass(frozen=True, slots=True, kw_only=True)
class WholeTrade:
    """A position from its opening to its end, with its adds and part exits. What is not known is None.

    An open one has no `exit_time`, and its amounts are as if it were closed now.
    """

    symbol: str
    side: int
    entry_time: int | None
    exit_time: int | None
    pnl: float
    quantity: float | None = None  # of the coin
    entry_price: float | None = None  # both are averages
    exit_price: float | None = None
    fees: float | None = None
    funding: float | None = None  # paid is positive
    stake: float | None = None
    leverage: float = 1.0
    fees_implied: bool = False  # worked out from its profit, so they may hold funding too
    # Of a simulated trade: the slippage that it was charged, and the turnover that is exposed to slippage.
    slippage: float = 0.0
    at_market: float = 0.0

    @property
    def first_time(self) -> int:
        return self.entry_time or self.exit_time or 0

    @property
    def value(self) -> float | None:
        """Of the position, at its entry."""
        return (self.quantity or 0) * (self.entry_price or 0) or (self.stake and self.stake * self.leverage)

    @property
    def turnover(self) -> float | None:
        if self.quantity is None or self.entry_price is None or self.exit_price is None:
            return None
        return self.quantity * (self.entry_price + self.exit_price)

    @property
    def gross(self) -> float | None:
        """Its profit before fees and funding."""
        if self.quantity is None or self.entry_price is None or self.exit_price is None:
            return None
        return self.side * self.quantity * (self.exit_price - self.entry_price)

    def renamed(self, symbol: str, coins: float) -> Self:
        """`coins` of the new symbol make one of the old, as 1,000 of PEPE make a 1000PEPE."""
        prices = {name: price / coins for name in ("entry_price", "exit_price") if (price := getattr(self, name))}
        return replace(self, symbol=symbol, quantity=self.quantity and self.quantity * coins, **prices)


def joined(parts: Sequence[WholeTrade]) -> WholeTrade:
    """The rows in which a tool lists one position."""

    def total(values: Iterable[float | None]) -> float | None:
        known = [each for each in values if each is not None]
        return math.fsum(known) if len(known) == len(parts) else None

    def average(name: str) -> float | None:
        paid = total(each.quantity and getattr(each, name) and each.quantity * getattr(each, name) for each in parts)
        return paid / quantity if paid and quantity else None

    if len(parts) == 1:
        return parts[0]
    quantity, exits = total(each.quantity for each in parts), [each.exit_time or 0 for each in parts]
    return replace(
        parts[0],
        entry_time=min((each.entry_time for each in parts if each.entry_time), default=None),
        exit_time=max(exits) if all(exits) else None,
        pnl=math.fsum(each.pnl for each in parts),
        quantity=quantity,
        entry_price=average("entry_price"),
        exit_price=average("exit_price"),
        fees=total(each.fees for each in parts),
        funding=total(each.funding for each in parts),
        stake=total(each.stake for each in parts),
    )


def simulated_trades(run: Run, settings_at: Callable[[int], Mapping[str, Any]] | None = None) -> list[WholeTrade]:
    """`settings_at` gives the costs at each time, for a run whose costs changed on the way."""
    trades, on_candles = [], family_of(run.kind) == "candles"
    rates: dict[tuple[int, str], float] = {}
    for row in run.trades.with_columns(pl.col(pl.Datetime).dt.epoch("ms")).iter_rows(named=True):
        if not row["quantity"]:
            continue
        settings = settings_at(row["entry_time"]) if settings_at else run.recipe.settings
        if (key := (id(settings), row["symbol"])) not in rates:
            rates[key] = 0.0 if run.kind == "token_filter" else _slippage_bps(settings, row["symbol"]) / 10_000
        rate, turnover, side = rates[key], row["turnover_usd"], SIDES[row["side"]]
        exit_price = row["exit_price"] or turnover / row["quantity"] - row["entry_price"]
        funding = row.get("funding_usd") or 0.0
        fees = side * row["quantity"] * (exit_price - row["entry_price"]) - row["pnl"] - funding
        if not on_candles and run.kind != "token_filter":  # an engine's profit also holds yield and funding, in one sum
            fees, funding = max(row["costs_usd"] - rate * turnover, 0.0), None
        # Resting orders were charged no slippage, so what the costs hold beside fees shows how much was at market.
        at_market = min(max(row["costs_usd"] - fees, 0.0) / rate, turnover) if rate else turnover
        if not rate and row["reason"] in _RESTING_EXITS and on_candles:
            at_market = row["quantity"] * row["entry_price"]
        known = {name: row[name] for name in ("symbol", "entry_time", "exit_time", "pnl", "quantity", "entry_price")}
        costs = {"fees": fees, "funding": funding, "slippage": rate * at_market, "at_market": at_market}
        trades.append(WholeTrade(**known, **costs, side=side, exit_price=exit_price, stake=row["stake_usd"]))
    return trades


def _slippage_bps(settings: Mapping[str, Any], symbol: str) -> float:
    instruments = settings.get("instruments") or {}
    own: Mapping[str, Any] = next((terms for name, terms in instruments.items() if find_symbol(name, [symbol])), {})
    general = settings.get("slippage_bps", Settings().slippage_bps)
    return float(general if own.get("slippage_bps") is None else own["slippage_bps"])


def real_trades(statement: Statement, mark: Callable[[str], float | None] = lambda symbol: None) -> list[WholeTrade]:
    """What an open one still holds is valued at `mark`, or else at its symbol's last price in the file."""
    assert statement.trades is not None
    fills, size = statement.fills, pl.col("quantity") * pl.col("point_value").fill_null(1.0)
    sums = fills.drop_nulls("trade").group_by("trade").agg(
        pl.col("point_value").first().fill_null(1.0),
        held=(DIRECTION * size).sum(),
        cash=-(DIRECTION * size * pl.col("price")).sum(),
        traded=(size * pl.col("price")).sum(),
    )  # fmt: skip
    last = dict(fills.drop_nulls("price").select("symbol", "price").iter_rows())
    lacking = {note.code for note in statement.notes}
    # Rows that opened at one moment are the part exits of one position.
    positions: dict[object, list[WholeTrade]] = defaultdict(list)
    for row in statement.trades.join(sums, on="trade", how="left", maintain_order="left").iter_rows(named=True):
        quantity = row["quantity"] and row["quantity"] * (row["point_value"] or 1.0)
        if not quantity and row["stake_usd"] and row["entry_price"]:
            quantity = row["stake_usd"] * (row["leverage"] or 1.0) / row["entry_price"]
        trade = WholeTrade(
            **{name: row[name] for name in ("entry_time", "exit_time", "entry_price", "exit_price")},
            symbol=row["symbol"] or "",
            side=SIDES.get(row["side"], 0),
            pnl=row["pnl"] or 0.0,
            quantity=quantity or None,
            fees=row["costs_usd"],
            funding=row["funding_usd"],
            stake=row["stake_usd"] or (row["return_pct"] and 100 * (row["pnl"] or 0.0) / row["return_pct"]) or None,
            leverage=row["leverage"] or 1.0,
        )
        if trade.exit_time is None:
            trade = _as_if_closed(trade, row, mark(trade.symbol) or last.get(row["symbol"]))
        positions[trade.symbol, trade.side, trade.entry_time or row["trade"]].append(
            _with_implied_costs(trade, lacking)
        )
    return list(map(joined, positions.values()))


def _as_if_closed(trade: WholeTrade, sums: Mapping[str, Any], price: float | None) -> WholeTrade:
    """Closing it would pay the rate of fee that it has paid so far."""
    if not (price and trade.quantity and trade.entry_price and sums["traded"]):
        return trade
    gross = sums["cash"] + sums["held"] * price
    fees = trade.fees and trade.fees * (1 + abs(sums["held"]) * price / sums["traded"])
    exit_price = trade.entry_price + trade.side * gross / trade.quantity
    return replace(trade, exit_price=exit_price, fees=fees, pnl=gross - (fees or 0.0) - (trade.funding or 0.0))


def _with_implied_costs(trade: WholeTrade, lacking: set[str]) -> WholeTrade:
    """A profit after all costs shows what they came to, and a cost that the reader found missing stays unknown."""
    if (gross := trade.gross) is None or not trade.turnover:
        return trade
    rest = (gross - trade.pnl - (trade.fees or 0.0) - (trade.funding or 0.0)) / trade.turnover
    if trade.fees is None and "fees_left_out" not in lacking and _LIKELY_FEES[0] < rest < _LIKELY_FEES[1]:
        return replace(trade, fees=rest * trade.turnover, fees_implied=True)
    if trade.funding is None and trade.fees is not None and "funding_left_out" not in lacking and abs(rest) < 1e-5:
        return replace(trade, funding=0.0)
    return trade
