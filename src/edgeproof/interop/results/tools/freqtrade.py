"""A freqtrade backtest's result, as its zip or as the JSON inside."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError

from edgeproof.errors import InputError
from edgeproof.interop.results.opening import ResultFile, parsed
from edgeproof.interop.results.statement import FILLS, TRADES, Statement, check_total, shaped
from edgeproof.market.clock import DAY, Floats, Times, parse_interval
from edgeproof.market.tables.table import reading_errors

_PARAMS = (
    *("timeframe", "stoploss", "minimal_roi", "trailing_stop", "trailing_stop_positive"),
    *("trailing_stop_positive_offset", "max_open_trades", "stake_amount", "trading_mode", "timeframe_detail"),
)
_Positive = Annotated[float, Field(gt=0)]


class _Stated(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True)


class _StatedOrder(_Stated):
    amount: float
    safe_price: float
    ft_is_entry: bool
    order_filled_timestamp: float | None = Field(None, gt=0, lt=1e13)


class StatedTrade(_Stated):
    """The backtest and the bot's database name a trade's fields alike. Those with two names were renamed in 2022."""

    pair: str
    is_short: bool | None = False
    open_date: datetime
    close_date: datetime | None = None
    open_rate: _Positive
    close_rate: float | None = None
    amount: float
    stake_amount: float
    max_stake_amount: float | None = None
    leverage: float | None = None
    fee_open: float
    fee_close: float
    funding_fees: float | None = Field(None, allow_inf_nan=True)  # received is positive
    profit_abs: float | None
    enter_tag: str | None = Field(None, validation_alias=AliasChoices("enter_tag", "buy_tag"))
    exit_reason: str | None = Field(None, validation_alias=AliasChoices("exit_reason", "sell_reason"))
    orders: list[_StatedOrder] | None = None


class _StatedBacktest(_Stated):
    trades: list[StatedTrade]
    total_trades: int
    profit_total_abs: float
    starting_balance: _Positive | None = None
    stake_currency: str | None = None
    timeframe: str
    trading_mode: str | None = None
    backtest_start: datetime
    backtest_end: datetime


def read(file: ResultFile) -> list[Statement] | None:
    inside = (parsed(file.name, content) for name, content in file.members.items() if name.endswith(".json"))
    for document in [file.document] if file.document is not None else inside:
        results = document.get("strategy") if isinstance(document, dict) else None
        if isinstance(results, dict) and results and all(isinstance(each, dict) for each in results.values()):
            return [_statement(file, name, result) for name, result in results.items()]
    return None


def _statement(file: ResultFile, name: str, result: Mapping[str, Any]) -> Statement:
    try:
        stated = _StatedBacktest.model_validate(result)
    except ValidationError as error:
        raise unreadable(f"{file.name}, {name}", error) from None
    trades, fills = trades_and_fills(stated.trades)
    check_total(file.name, trades["pnl"], stated.profit_total_abs, 1e-8)
    if len(trades) != stated.total_trades:
        raise InputError(
            f"{file.name}: it lists {len(trades):,} trades, but states {stated.total_trades:,}. Export it again."
        )
    bar = 31 * DAY if stated.timeframe == "1M" else parse_interval(stated.timeframe)
    # With futures the wallet holds only closed profits, so it is no curve of equity.
    wallet = _wallet(file, name) if stated.trading_mode in (None, "spot") else None
    end = _time(stated.backtest_end) + bar
    if wallet and stated.starting_balance:
        wallet = np.append(wallet[0], end), np.append(wallet[1], stated.starting_balance + stated.profit_total_abs)
    return Statement(
        tool="freqtrade",
        trades=trades,
        fills=fills,
        name=name,
        currency=stated.stake_currency,
        cash=stated.starting_balance,
        start=_time(stated.backtest_start),
        end=end,
        curve=wallet,
        bar=bar,
        params={"strategy": name} | {key: result[key] for key in _PARAMS if key in result},
    )


def unreadable(place: str, error: ValidationError) -> InputError:
    first = error.errors()[0]
    field = ".".join(map(str, first["loc"]))
    return InputError(f"{place}: cannot read {field} ({first['msg']}). Export it again with freqtrade 2021 or later.")


def trades_and_fills(stated: Sequence[StatedTrade]) -> tuple[pl.DataFrame, pl.DataFrame]:
    columns = ("trade", "time", "symbol", "side", "price", "quantity", "fee", "opens")
    rows = [(number, *fill) for number, trade in enumerate(stated) for fill in _fills(trade)]
    fills = pl.DataFrame(rows, {name: FILLS.get(name, pl.Boolean()) for name in columns}, orient="row")
    sums = fills.group_by("trade").agg(
        quantity=(pl.col("quantity") * pl.col("opens")).sum(),
        entries=pl.col("opens").sum(),
        costs_usd=pl.col("fee").sum(),
        turnover_usd=(pl.col("quantity") * pl.col("price")).sum(),
        paid=(pl.col("quantity") * pl.col("price") * pl.col("opens")).sum(),
        sold=(pl.col("quantity") * ~pl.col("opens")).sum(),
        got=(pl.col("quantity") * pl.col("price") * ~pl.col("opens")).sum(),
    )
    listed = {
        "trade": range(len(stated)),
        "symbol": [each.pair for each in stated],
        "side": ["short" if each.is_short else "long" for each in stated],
        "entry_time": [_time(each.open_date) for each in stated],
        "exit_time": [each.close_date and _time(each.close_date) for each in stated],
        "pnl": [each.profit_abs for each in stated],
        "stake_usd": [each.max_stake_amount or each.stake_amount for each in stated],
        "leverage": [each.leverage for each in stated],
        "funding_usd": [None if each.funding_fees is None else 0 - each.funding_fees for each in stated],
        "tag": [each.enter_tag or None for each in stated],
        "reason": [each.exit_reason for each in stated],
    }
    trades = pl.DataFrame(listed, {name: TRADES[name] for name in listed}).join(sums, "trade", maintain_order="left")
    trades = trades.with_columns(
        pl.col("funding_usd").fill_nan(None),
        entry_price=(pl.col("paid") / pl.col("quantity")).round_sig_figs(14),
        exit_price=pl.when(pl.col("exit_time").is_not_null())
        .then(pl.col("got") / pl.col("sold"))
        .round_sig_figs(14)
        .fill_nan(None),
    )
    # freqtrade states funding for a whole trade, so it stands on the last fill.
    funding = pl.col("trade").replace_strict(trades["trade"], trades["funding_usd"], default=None)
    fills = fills.with_columns(funding=pl.when(pl.col("trade").is_last_distinct()).then(funding), point_value=1.0)
    return shaped(trades, TRADES), shaped(fills.sort("time", maintain_order=True), FILLS)


def _fills(trade: StatedTrade) -> Iterator[tuple[Any, ...]]:
    orders = [
        (int(order.order_filled_timestamp), order.safe_price, order.amount, order.ft_is_entry)
        for order in trade.orders or ()
        if order.order_filled_timestamp
    ]
    # Older results list no orders.
    if not any(opens for *_, opens in orders):
        orders = [(_time(trade.open_date), trade.open_rate, trade.amount, True)]
    if trade.close_date and trade.close_rate and all(opens for *_, opens in orders):
        orders.append((_time(trade.close_date), trade.close_rate, trade.amount, False))
    for time, price, amount, opens in orders:
        fee = price * amount * (trade.fee_open if opens else trade.fee_close)
        yield time, trade.pair, "buy" if opens != bool(trade.is_short) else "sell", price, amount, fee, opens


def _time(moment: datetime) -> int:
    return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000)


def _wallet(file: ResultFile, name: str) -> tuple[Times, Floats] | None:
    """What the account held at each candle's opening."""
    results = [member for member in file.members if member.endswith(".json")]
    for member, content in file.members.items():
        if member.endswith(".feather") and member.replace(f"_{name}_wallet.feather", ".json") in results:
            with reading_errors(f"{file.name}, {member}"):
                worth = (pl.col("rate") * pl.col("balance")).sum()
                totals = (
                    pl.read_ipc(content).group_by(pl.col("date").dt.epoch("ms")).agg(worth).drop_nulls().sort("date")
                )
            return (totals["date"].to_numpy(), totals["rate"].to_numpy()) if len(totals) else None
    return None
