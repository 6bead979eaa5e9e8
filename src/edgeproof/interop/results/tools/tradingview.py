"""TradingView's list of trades, as CSV or as a sheet of its XLSX report. Each trade has two rows."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from edgeproof.errors import InputError
from edgeproof.interop.results.fields import Fields
from edgeproof.interop.results.opening import ResultFile
from edgeproof.interop.results.statement import DIRECTION, Statement, bar_of, check_total, unstated_zone, with_fills
from edgeproof.market.tables import cells
from edgeproof.market.tables.table import Table
from edgeproof.market.tables.text_files import ROW

_UNIT = "[a-z0-9]{0,5}"
_COLUMNS = {
    "number": "trade(#|number|no)?",
    "symbol": "symbol",
    "type": "type",
    "signal": "signal",
    "time": "date(and)?time|date",
    "price": f"price{_UNIT}",
    "quantity": "contracts|quantity|qty|(position)?sizeqty",
    "pnl": f"(net)?(profit|pn?l){_UNIT}",
    "total": f"cum(ulative)?(profit|pn?l){_UNIT}",
    "costs_usd": f"commission{_UNIT}",
}
_NEEDED = ("number", "type", "time", "price", "pnl")
_SIDES = {
    "long": "long|lung|larg|uzun|dług|compra|achat|лонг|длин|多|ロング|買|매수|롱",
    "short": "short|cort|curt|court|kısa|krót|vend|vent|шорт|корот|空|ショート|売|매도|숏",  # noqa: RUF001
}
_CUMULATIVE = "cum|kum|küm|совокуп|накоп|累|누적"
_OPEN = "(?i)^(open|offen|abiert.|abert.|apert.|ouvert.?|açık|откры.*|未平.|[开開][盘盤].?|未決済|오픈)$"  # noqa: RUF001
_ROUNDING = 0.005
_MOST_COMMISSION = 0.01


def read(file: ResultFile) -> list[Statement] | None:
    translated = (fields for table in file.tables if (fields := _by_position(table)))
    fields = Fields.find(file.tables, _COLUMNS, _NEEDED) or next(translated, None)
    if not fields:
        return None
    listed = _trades(fields, _rows(fields))
    closed = listed.drop_nulls("exit_time")
    facts = _facts(file.sheets)
    point_value = _point_value(closed)
    _check_whole(file.name, listed, point_value)
    if len(closed) == len(listed) and (stated := _number(facts.get("net profit"))) is not None:
        check_total(file.name, closed["pnl"], stated, _ROUNDING)

    symbol = pl.col("symbol").fill_null(pl.lit(facts.get("symbol"), pl.String)).str.replace(".*:", "")
    trades, fills = with_fills(listed.with_columns(symbol, point_value=point_value))
    bar = bar_of(fills)
    start, end = _period(facts.get("backtesting range", ""), file)
    units = (re.search(r"\b[A-Z][A-Z0-9]{2,4}$", fields.headings[key].upper()) for key in ("pnl", "price"))
    currencies = (unit[0] for unit in units if unit and unit[0] not in ("NONE", "PNL", "PRICE"))
    statement = Statement(
        tool="TradingView",
        trades=trades,
        fills=fills,
        currency=next(currencies, None),
        cash=_number(facts.get("initial capital")),
        start=start,
        end=end or max(listed["valued_at"].drop_nulls() + max(bar, 1), default=None),
        bar=bar,
        notes=(unstated_zone("TradingView", "the chart's clock"),) if fields.lacks_zone("time") else (),
    )
    return [statement]


def _by_position(table: Table) -> Fields | None:
    """The headings are in the site's language, and their order is the same in all."""
    names = table.headings
    percent = next((at for at, name in enumerate(names) if "%" in name), 0)
    if percent < 7 or not table.has_header:
        return None
    top = table.frame.head(2).collect().drop(ROW)
    if len(top) < 2 or any(kind.is_nested() for kind in top.dtypes):
        return None
    numbers, types, third = (cells.text(top[:, at]).fill_null("") for at in range(3))
    if not (numbers[0].isdigit() and types.str.to_lowercase().str.contains("|".join(_SIDES.values())).all()):
        return None
    timed = ("time", "signal") if third.str.contains(r"\d+[-./]\d+[-./]\d").any() else ("signal", "time")
    headings = dict(zip(("number", "type", *timed, "price", "quantity"), names, strict=False))
    totals = [name for name in names if re.search(_CUMULATIVE, name.lower()) and "%" not in name]
    headings |= {"pnl": names[percent - 1]} | ({"total": totals[0]} if totals else {})
    # Amounts come with a percentage, all but the commission.
    if len(after := names[percent + 1 : percent + 3]) == 2 and not any("%" in name for name in after):
        headings |= {"costs_usd": after[0]} if after[0] not in totals else {}
    return Fields(table, headings)


def _rows(fields: Fields) -> pl.DataFrame:
    """With `entry` for the row that opens. An open trade's exit is headed Open, and may have no time or price."""
    for key in ("price", "quantity", "pnl", "total", "costs_usd"):
        fields.rewrite(key, fields.text(key).replace(["—", "-"], None))
    wordy = fields.text("time").str.contains(r"^\D*$").fill_null(False)
    fields.rewrite("time", fields.text("time").set(wordy, None))
    numbers = fields.numbers("number", "price", "quantity", "pnl", "total", "costs_usd", required=["number"])
    rows = numbers.with_columns(
        fields.times("time", optional=True),
        fields.text("signal"),
        fields.text("symbol"),
        side=fields.choice("type", _SIDES),
        type=fields.text("type").str.to_lowercase(),
    )
    # In another language the entry is the earlier row. On one candle it is the second, as TradingView lists them.
    order = pl.struct(pl.col("time").fill_null(2**62), -pl.int_range(pl.len())).rank("ordinal").over("number")
    said = pl.when(pl.col("type").str.contains(r"^(entry|exit) ")).then(pl.col("type").str.starts_with("entry"))
    rows = rows.with_columns(entry=said.fill_null(order == 1))
    entries = pl.col("entry").sum().over("number")
    wrong = rows.select((entries != 1) | (pl.len().over("number") > 2) | (pl.col("entry") & pl.col("time").is_null()))
    fields.refuse(wrong.to_series(), "a trade needs one entry with a time, and one exit. Export the whole list again.")
    return rows


def _trades(fields: Fields, rows: pl.DataFrame) -> pl.DataFrame:
    entries, exits = rows.filter("entry"), rows.filter(~pl.col("entry"))
    both = entries.join(exits, on="number", how="left", suffix="_exit").sort("number")
    # A strategy may name its own orders Open, and then the name also stands on entries.
    headed_open = pl.col("signal_exit").str.contains(_OPEN).fill_null(False)
    at_the_end = headed_open & (pl.col("time_exit") == pl.col("time_exit").max())
    is_open = pl.col("time_exit").is_null() | (at_the_end & ~pl.col("signal").str.contains(_OPEN).any())
    either = {name: pl.coalesce(f"{name}_exit", name) for name in ("pnl", "total", "quantity", "costs_usd")}
    trades = both.select(
        "number",
        "symbol",
        "side",
        **either,
        entry_time="time",
        entry_price="price",
        exit_time=pl.when(~is_open).then("time_exit"),
        exit_price="price_exit",
        tag="signal",
        reason=pl.when(~is_open).then("signal_exit"),
        marked=is_open & pl.col("price_exit").is_not_null() & either["pnl"].is_not_null(),
        valued_at=pl.when(is_open).then("time_exit"),
    ).with_columns(pnl=pl.when(pl.col("exit_time").is_not_null() | pl.col("marked")).then("pnl"))
    for wrong, problem in (
        (pl.col("exit_time").is_not_null() & pl.col("pnl").is_null(), "has no profit"),
        (pl.col("exit_time") < pl.col("entry_time"), "closes before it opens"),
    ):
        if len(bad := trades.filter(wrong)):
            raise InputError(f"{fields.table.name}: trade {bad['number'][0]:g} {problem}. Export the list again.")
    return trades


def _check_whole(name: str, listed: pl.DataFrame, point_value: float) -> None:
    closed = listed.drop_nulls("exit_time")
    if len(closed) and closed["total"][-1] is not None:
        # The running total is already after the commission on entries that were still held.
        held = listed.filter(pl.col("exit_time").is_null(), pl.col("entry_time") <= closed["exit_time"].max())
        leeway = _MOST_COMMISSION * point_value * float((held["quantity"] * held["entry_price"]).sum())
        check_total(name, closed["pnl"], closed["total"][-1], _ROUNDING, leeway)
    if len(after_gaps := listed.filter(pl.col("number").diff() > 1)):
        raise InputError(f"{name}: trade {after_gaps['number'][0] - 1:.0f} is missing. Export the whole list again.")


def _point_value(closed: pl.DataFrame) -> float:
    """A future's multiplier, or the rate into the account's currency. Fees are fitted too, so as not to bend it."""
    size, entry, leave = pl.col("quantity"), pl.col("entry_price"), pl.col("exit_price")
    terms = closed.select(move=DIRECTION * size * (leave - entry), turnover=size * (entry + leave), pnl="pnl")
    values = terms.drop_nulls().to_numpy()
    if len(values) < 5:
        return 1.0
    (scale, _), _, rank, _ = np.linalg.lstsq(values[:, :2], values[:, 2])
    return float(f"{scale:.3g}") if rank == 2 and scale > 0 and abs(scale - 1) > 0.05 else 1.0


def _facts(sheets: Sequence[pl.DataFrame]) -> dict[str, str]:
    """The names and values on the report's other sheets."""
    pairs = (row for sheet in sheets if sheet.width > 1 for row in sheet[:500, :2].rows())
    return {name.lower(): value for name, value in pairs if value}


def _number(text: str | None) -> float | None:
    bare = re.sub(r"\s*[A-Z]{3,5}$", "", text or "")
    return cells.numbers(pl.Series([bare]), ".").item() if bare else None


def _period(text: str, file: ResultFile) -> tuple[int | None, int | None]:
    if len(ends := text.split("—")) != 2:
        return None, None
    start, end = cells.time_readings(pl.Series(ends).str.strip_chars(), file.options)[0]
    return start, end
