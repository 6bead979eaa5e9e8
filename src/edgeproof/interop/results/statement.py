"""What a result file states, in one form for every tool. Whatever the file lacks is null."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from edgeproof.errors import InputError
from edgeproof.market.clock import DAY, Floats, Times
from edgeproof.notices import Notice

_TEXT, _NUMBER, _WHOLE = pl.String(), pl.Float64(), pl.Int64()

# Times are UTC milliseconds, and amounts are in the statement's currency.
TRADES: dict[str, pl.DataType] = {
    "trade": _WHOLE,
    **dict.fromkeys(("symbol", "side", "reason", "tag", "features"), _TEXT),
    **dict.fromkeys(("entry_time", "exit_time", "entries"), _WHOLE),
    **dict.fromkeys(("entry_price", "exit_price", "quantity", "leverage"), _NUMBER),
    **dict.fromkeys(("pnl", "return_pct", "stake_usd", "costs_usd", "turnover_usd", "funding_usd"), _NUMBER),
    "marked": pl.Boolean(),  # it is open, and its `pnl` counts what is still held
}
FILLS: dict[str, pl.DataType] = {
    "trade": _WHOLE,  # null for a sale whose purchase is not in the file
    "time": _WHOLE,
    "symbol": _TEXT,
    "side": _TEXT,  # buy or sell
    "price": _NUMBER,
    "quantity": _NUMBER,
    "fee": _NUMBER,
    "funding": _NUMBER,  # paid is positive
    "pnl": _NUMBER,  # what it realised, before its fee and funding
    "point_value": _NUMBER,  # what one unit of quantity gains when the price rises by one: a lot's size, or else 1
}

DIRECTION = pl.when(pl.col("side").is_in(["long", "buy"])).then(1.0).when(pl.col("side").is_not_null()).then(-1.0)
_FEWEST_FOR_A_CLOCK = 20


@dataclass(frozen=True, eq=False, kw_only=True)
class Statement:
    """One strategy's results. `trades` is None for a bare equity curve."""

    tool: str
    trades: pl.DataFrame | None
    fills: pl.DataFrame
    name: str | None = None
    currency: str | None = None
    cash: float | None = None
    start: int | None = None
    end: int | None = None
    curve: tuple[Times, Floats] | None = None  # stamped when each value was known
    bar: int = 0  # a backtester stamps a fill with the opening of its candle, which is this long
    params: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[Notice, ...] = ()
    simulated: bool = False


def shaped(frame: pl.DataFrame, schema: Mapping[str, pl.DataType]) -> pl.DataFrame:
    """Exactly these columns, with nulls for those that are lacking."""
    lacking = [pl.repeat(None, len(frame), dtype=kind, eager=True).alias(name) for name, kind in schema.items()]
    whole = frame.hstack([column for column in lacking if column.name not in frame.columns])
    return whole.select(pl.col(name).cast(kind) for name, kind in schema.items())


def with_fills(listed: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The trades and fills of a file that has a row for each trade.

    Beside the columns of `TRADES`, it may give `entry_fee`, `exit_fee` and `point_value`.
    """
    extra = dict.fromkeys(("entry_fee", "exit_fee", "point_value"), _NUMBER)
    size, closed = pl.col("quantity") * pl.col("point_value"), pl.col("exit_time").is_not_null()
    trades = (
        shaped(listed, TRADES | extra)
        .with_columns(pl.col("point_value").fill_null(1.0), trade=pl.int_range(pl.len()))
        .with_columns(
            pl.col("stake_usd").fill_null(size * pl.col("entry_price")),
            pl.col("costs_usd").fill_null(pl.col("entry_fee") + pl.when(closed).then("exit_fee").otherwise(0)),
            turnover_usd=size * (pl.col("entry_price") + pl.when(closed).then("exit_price").otherwise(0)),
            exit_price=pl.when(closed).then("exit_price"),
        )
    )

    def fills(end: str, direction: pl.Expr, funding: pl.Expr) -> pl.DataFrame:
        return trades.drop_nulls(f"{end}_time").with_columns(
            time=f"{end}_time", price=f"{end}_price", fee=f"{end}_fee", side=side_of(direction), funding=funding
        )

    ends = [fills("entry", DIRECTION, pl.lit(None, _NUMBER)), fills("exit", -DIRECTION, pl.col("funding_usd"))]
    both = pl.concat(ends).drop("pnl").sort("time", "trade", maintain_order=True)
    return shaped(trades, TRADES), shaped(both, FILLS)


def side_of(direction: pl.Expr) -> pl.Expr:
    return pl.when(direction > 0).then(pl.lit("buy")).when(direction < 0).then(pl.lit("sell"))


def bar_of(fills: pl.DataFrame) -> int:
    """The longest candle, up to a day, on whose openings every fill lies. A few fills could do so by chance."""
    times = fills["time"].unique().to_numpy()
    return int(np.gcd.reduce(np.append(times - times[0], DAY))) if len(times) >= _FEWEST_FOR_A_CLOCK else 0


def check_total(name: str, pnl: pl.Series, stated: float, rounding: float, leeway: float = 0.0) -> None:
    """`rounding` is the most by which the file may have rounded each amount, and `leeway` what else the total holds."""
    total = float(pnl.sum())
    if abs(total - stated) > leeway + rounding * (len(pnl) + 1) + 1e-7 * float(pnl.abs().sum()):
        raise InputError(
            f"{name}: its trades add up to {total:,.10g}, but it states a total of {stated:,.10g}. "
            "Rows were lost or edited, or the tool cut a long list short. Export the whole of it again."
        )


def unstated_zone(tool: str, clock: str) -> Notice:
    return Notice(
        "timezone_unknown",
        f"{tool} writes times on {clock}, and the file does not name the zone. They were read as UTC. "
        "If that is wrong, give --timezone.",
    )
