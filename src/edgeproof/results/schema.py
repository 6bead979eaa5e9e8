"""The columns of a run's trades and decisions, and how plain columns become those tables."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from edgeproof.market.clock import TIME_TYPE, time_column
from edgeproof.notices import Notice

# Each column's values: a list, an array or a series. A time is in milliseconds, or a datetime.
Columns = Mapping[str, Any]

_TEXT, _NUMBER = pl.String(), pl.Float64()

# Every run has these. An open trade has no exit, and its amounts are as if it were closed now.
TRADE_COLUMNS: dict[str, pl.DataType] = {
    "symbol": _TEXT,
    "side": _TEXT,  # long or short
    "entry_time": TIME_TYPE,
    "entry_price": _NUMBER,
    "exit_time": TIME_TYPE,
    "exit_price": _NUMBER,  # the average over all part exits
    "pnl": _NUMBER,  # after costs
    "return_pct": _NUMBER,  # of the stake
    "reason": _TEXT,  # why it closed, or "open"
    "quantity": _NUMBER,
    "stake_usd": _NUMBER,
    "costs_usd": _NUMBER,
    "turnover_usd": _NUMBER,
}

OPTIONAL_TRADE_COLUMNS: dict[str, pl.DataType] = {
    # Any run that has candles or snapshots
    "best_excursion_pct": _NUMBER,
    "worst_excursion_pct": _NUMBER,
    # Signal strategies and token filters
    "signal_time": TIME_TYPE,
    "features": _TEXT,  # a JSON object
    # Signal strategies
    "stop_loss_price": _NUMBER,
    "take_profit_price": _NUMBER,
    "best_pct": _NUMBER,
    "worst_pct": _NUMBER,
    "ambiguous": pl.Boolean(),
    "note": _TEXT,
    "tag": _TEXT,
    "entries": pl.Int64(),
    "leverage": _NUMBER,
    "funding_usd": _NUMBER,  # paid is positive
    "conversation_file": _TEXT,
    # Token filters
    "ticker": _TEXT,
    "quoted_entry_price": _NUMBER,
    "quoted_exit_price": _NUMBER,
    "rank": pl.Int64(),
    "round_trip_cost_pct": _NUMBER,
    "stale_fill": pl.Boolean(),
    # Engines
    "holding": _TEXT,
    "price_pnl": _NUMBER,
    "yield_pnl": _NUMBER,
    "funding_pnl": _NUMBER,
    "fees_pnl": _NUMBER,
    "gas_pnl": _NUMBER,
    "bridging_pnl": _NUMBER,
}


def trades_frame(columns: Columns) -> pl.DataFrame:
    """The standard columns, then the optional ones in the order given. `return_pct` is worked out, and NaN is null."""
    declared = TRADE_COLUMNS | OPTIONAL_TRADE_COLUMNS
    if missing := TRADE_COLUMNS.keys() - {*columns, "return_pct"}:
        raise ValueError(f"the trades lack these columns: {', '.join(sorted(missing))}")
    if unknown := columns.keys() - declared.keys():
        raise ValueError(f"these are not columns of a trade: {', '.join(sorted(unknown))}")
    typed = {name: _column(name, values, declared[name]) for name, values in columns.items()}
    typed["return_pct"] = 100 * typed["pnl"] / typed["stake_usd"]
    return pl.DataFrame({name: typed[name] for name in (*TRADE_COLUMNS, *typed)})


def _column(name: str, values: Any, dtype: pl.DataType) -> pl.Series:
    if dtype == TIME_TYPE:
        return pl.Series(name, values).cast(dtype)
    if dtype == _NUMBER:
        return pl.Series(name, np.asarray(values, dtype=np.float64), nan_to_null=True)
    return pl.Series(name, values, dtype)


def decisions_frame(rows: Iterable[Sequence[Any]]) -> pl.DataFrame:
    """Each row is a time, a symbol, an action, a reason and a detail. A reason that is plain text has no code."""
    times, symbols, actions, reasons, details = list(zip(*rows, strict=True)) or [()] * 5
    codes = [reason.code if isinstance(reason, Notice) else None for reason in reasons]
    texts = {"symbol": symbols, "action": actions, "reason": reasons, "detail": details, "code": codes}
    return pl.DataFrame([time_column("time", times), *(pl.Series(name, texts[name], _TEXT) for name in texts)])
