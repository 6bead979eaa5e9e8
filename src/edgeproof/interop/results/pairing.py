"""Pairs fills into trades."""

import math
from collections import defaultdict
from dataclasses import dataclass
from itertools import count, islice

import polars as pl

from edgeproof.interop.results.statement import DIRECTION, FILLS, TRADES, shaped

# What a reader may add to the columns of `FILLS`.
HINTS: dict[str, pl.DataType] = {
    "closes": pl.Boolean(),  # whether it reduces a position, if the file says
    "before": pl.Float64(),  # the position before it, negative for a short
    "spot": pl.Boolean(),
    "note": pl.String(),
}
_NOISE = 1e-9
# A spot sale is rounded down to the exchange's step, which leaves a little of the coin behind.
_DUST = 0.005
_MOST_LOTS_SEARCHED = 200

# A part of a fill: its row, its trade, whether it opens, its quantity and what it realised.
_Piece = tuple[int, int | None, bool, float, float | None]
_PIECE = {"row": pl.Int64, "trade": pl.Int64, "opens": pl.Boolean, "part": pl.Float64, "realised": pl.Float64}


@dataclass(slots=True)
class _Holding:
    """One side of one symbol. An account in hedge mode can hold both."""

    trade: int = -1
    quantity: float = 0.0
    price: float = math.nan  # the average. NaN if some of it was bought before the file starts
    most: float = 0.0
    ended: bool = True


class _Positions:
    """A trade lasts from the fill that opens a position to the one that leaves nothing of it."""

    def __init__(self) -> None:
        self.holdings: dict[tuple[str, float], _Holding] = defaultdict(_Holding)
        self.pieces: list[_Piece] = []
        self.incomplete: set[int] = set()  # trades with fills that the file lacks
        self._numbers = count()

    def add(self, holding: _Holding, quantity: float, price: float) -> None:
        if holding.ended:
            holding.trade, holding.most, holding.ended = next(self._numbers), 0.0, False
        cost = holding.quantity * holding.price if holding.quantity else 0.0
        holding.quantity += quantity
        holding.price = (cost + quantity * price) / holding.quantity
        holding.most = max(holding.most, holding.quantity)
        if math.isnan(price):
            self.incomplete.add(holding.trade)

    def reduce(self, holding: _Holding, quantity: float, left_over: float = _NOISE) -> None:
        holding.quantity -= quantity
        holding.ended |= holding.quantity <= left_over * holding.most
        if holding.quantity <= _NOISE * holding.most:
            holding.quantity = 0.0

    def agree(self, symbol: str, position: float) -> None:
        """Takes the exchange's word for the position, which differs from ours if the file lacks some fills."""
        for direction in (1.0, -1.0):
            holding = self.holdings[symbol, direction]
            gap = max(direction * position, 0.0) - holding.quantity
            if gap > 1e-6 * holding.quantity:
                self.add(holding, gap, math.nan)
            elif gap < -1e-6 * holding.quantity:
                self.incomplete.add(holding.trade)
                self.reduce(holding, -gap)


def pair_positions(given: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The trades and the fills, from fills in order of time. One that flips a position is split in two."""
    fills, book = _prepared(given), _Positions()
    last_time: dict[str, int] = {}
    columns = fills.select("time", "symbol", DIRECTION, "quantity", "price", "point_value", "pnl", *HINTS).drop("note")
    for row, (time, symbol, direction, quantity, price, scale, pnl, closes, before, spot) in enumerate(columns.rows()):
        if before is not None and last_time.get(symbol) != time:
            book.agree(symbol, before)
        last_time[symbol] = time
        other = book.holdings[symbol, -direction]
        gain = direction * (other.price - price) * scale
        if closes is None and before is None and pnl is not None:
            closes = _closes(pnl, min(quantity, other.quantity), gain, price * scale)
        if closes and pnl is not None and quantity > other.quantity * (1 + (_DUST if spot else _NOISE)):
            book.add(other, quantity - other.quantity, math.nan)

        closed = 0.0 if closes is False else min(quantity, other.quantity)
        if quantity - closed <= _NOISE * quantity:
            closed = quantity
        if closed:
            book.pieces.append((row, other.trade, False, closed, closed * gain if pnl is None else pnl))
            book.reduce(other, closed, _DUST if spot else _NOISE)
        if closed < quantity and closes:
            book.pieces.append((row, None, False, quantity - closed, None))
        elif closed < quantity:
            own = book.holdings[symbol, direction]
            book.add(own, quantity - closed, price)
            book.pieces.append((row, own.trade, True, quantity - closed, 0.0 if closed else pnl or 0.0))
    still_open = {holding.trade for holding in book.holdings.values() if not holding.ended}
    return _trades_and_fills(fills, book.pieces, still_open, book.incomplete)


def _closes(pnl: float, held: float, gain: float, worth: float) -> bool | None:
    """What a fill's stated profit shows. None means that it closes what we know of, and opens with the rest."""
    if held and abs(pnl - held * gain) <= 0.02 * abs(pnl) + 1e-6 * held * worth:
        return None
    return pnl != 0


def pair_lots(given: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """For an account that keeps each entry apart. Every exit is a trade, and states its profit.

    It closes the lot whose price explains that profit, or the oldest where the fills have no `point_value`.
    """
    by_price = "point_value" in given.columns
    fills = _prepared(given)
    prices, left = fills["price"].to_list(), fills["quantity"].to_list()
    lots: dict[tuple[str, float], dict[int, None]] = defaultdict(dict)  # the rows of entries, as an ordered set
    pieces: list[_Piece] = []
    incomplete = set()
    columns = fills.select("symbol", DIRECTION, "quantity", "point_value", "pnl", "closes")
    for row, (symbol, direction, quantity, scale, pnl, closes) in enumerate(columns.rows()):
        held, wanted = lots[symbol, -direction], 0.0 if closes is False else quantity
        while held and left[row] > _NOISE * quantity and wanted:
            lot = next(iter(held))
            if by_price and len(held) > 1:
                paid = prices[row] + direction * pnl / (quantity * scale)
                lot = min((abs(prices[each] - paid), each) for each in islice(held, _MOST_LOTS_SEARCHED))[1]
            part = min(left[lot], left[row])
            pieces.append((lot, row, True, part, 0.0))
            left[lot], left[row] = left[lot] - part, left[row] - part
            if left[lot] <= _NOISE * part:
                del held[lot]
        rest = left[row] if left[row] > _NOISE * quantity else 0.0
        if closes and rest:
            incomplete.add(row)
        if closed := quantity if closes else quantity - rest:
            pieces.append((row, row, False, closed, pnl))
        if rest and not closes:
            lots[symbol, direction][row] = None
    still_open = {len(fills) + lot: lot for held in lots.values() for lot in held}
    pieces += [(lot, trade, True, left[lot], 0.0) for trade, lot in still_open.items()]
    return _trades_and_fills(fills, pieces, set(still_open), incomplete)


def _prepared(given: pl.DataFrame) -> pl.DataFrame:
    return shaped(given, FILLS | HINTS).with_columns(pl.col("point_value").fill_null(1.0)).drop("trade")


def _trades_and_fills(
    given: pl.DataFrame, pieces: list[_Piece], still_open: set[int], incomplete: set[int]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    parts = pl.DataFrame(pieces, _PIECE, orient="row").sort("row", maintain_order=True)
    share = pl.col("part") / pl.col("quantity")
    fills = (
        given[parts["row"]]
        .hstack(parts)
        .with_columns(
            fee=pl.col("fee") * share,
            funding=pl.col("funding") * share,
            quantity="part",
            pnl=pl.col("realised").fill_nan(None),
        )
    )
    opens, quantity = pl.col("opens"), pl.col("quantity")
    entered, exited = pl.when(opens).then(quantity), pl.when(~opens).then(quantity)
    worth = pl.col("price") * pl.col("point_value")
    sums = fills.drop_nulls("trade").group_by("trade", maintain_order=True).agg(
        pl.col("symbol").first(),
        long=((DIRECTION > 0) == opens).first(),
        entry_time=pl.col("time").min(),
        exit_time=pl.col("time").max(),
        entered=entered.sum(),
        exited=exited.sum(),
        paid=(entered * pl.col("price")).sum(),
        got=(exited * pl.col("price")).sum(),
        stake_usd=(entered * worth).sum(),
        turnover_usd=(quantity * worth).sum(),
        pnl=pl.col("pnl").sum() - pl.col("fee").sum() - pl.col("funding").sum(),
        costs_usd=pl.when(pl.col("fee").null_count() == 0).then(pl.col("fee").sum()),
        funding_usd=pl.when(pl.col("funding").count() > 0).then(pl.col("funding").sum()),
        entries=opens.sum(),
        tag=pl.when(opens).then("note").first(),
        reason=pl.when(~opens).then("note").last(),
    )  # fmt: skip
    whole, closed = ~pl.col("trade").is_in(list(incomplete)), ~pl.col("trade").is_in(list(still_open))
    trades = sums.with_columns(
        pl.when(whole).then(pl.col("entry_time", "stake_usd", "entries", "tag")).name.keep(),
        pl.when(closed).then(pl.col("exit_time", "reason")).name.keep(),
        side=pl.when("long").then(pl.lit("long")).otherwise(pl.lit("short")),
        entry_price=pl.when(whole).then(pl.col("paid") / pl.col("entered")),
        exit_price=pl.when(closed).then(pl.col("got") / pl.col("exited")).fill_nan(None),
        quantity=pl.when(whole).then("entered").when(closed).then("exited"),
        pnl=pl.when(closed | (pl.col("pnl") != 0)).then("pnl"),
    )
    return shaped(trades, TRADES), shaped(fills, FILLS)
