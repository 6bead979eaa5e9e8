"""The table of trades from backtesting.py: `stats._trades`."""

import polars as pl

from edgeproof.interop.results.fields import Fields
from edgeproof.interop.results.opening import ResultFile
from edgeproof.interop.results.statement import Statement, bar_of, with_fills
from edgeproof.notices import Notice

# Its Entry_ columns hold an indicator at the close of the entry's candle, which is after the entry.
_COLUMNS = {
    "quantity": "size",
    "entry_bar": "entrybar",
    "exit_bar": "exitbar",
    "entry_price": "entryprice",
    "exit_price": "exitprice",
    "entry_time": "entrytime",
    "exit_time": "exittime",
    "pnl": "pnl",
    "costs_usd": "commission",
    "tag": "tag",
}
_NUMBERS = ("quantity", "entry_bar", "exit_bar", "entry_price", "exit_price", "pnl")
_OPEN_TRADES = Notice(
    "open_trades_left_out",
    "backtesting.py lists no trade that was still open at the end, unless it ran with finalize_trades=True. "
    "To count one, give its equity curve with --equity.",
)


def read(file: ResultFile) -> list[Statement] | None:
    fields = Fields.find(file.tables, _COLUMNS, (*_NUMBERS, "entry_time", "exit_time"))
    if not fields:
        return None
    rows = fields.numbers(*_NUMBERS, "costs_usd", required=_NUMBERS).with_columns(
        fields.times("entry_time"), fields.times("exit_time"), fields.text("tag")
    )
    fields.check_order(rows["entry_time"], rows["exit_time"])
    rate = pl.col("costs_usd") / (pl.col("entry_price") + pl.col("exit_price"))
    trades, fills = with_fills(
        rows.with_columns(
            side=pl.when(pl.col("quantity") > 0).then(pl.lit("long")).otherwise(pl.lit("short")),
            quantity=pl.col("quantity").abs(),
            entry_fee=rate * pl.col("entry_price"),
            exit_fee=rate * pl.col("exit_price"),
        )
    )
    # Candles are numbered from the first, so data without gaps shows when the backtest started.
    lengths = ((rows["exit_time"] - rows["entry_time"]) / (rows["exit_bar"] - rows["entry_bar"])).drop_nans()
    bar = round(min(lengths.filter(lengths.is_finite() & (lengths > 0)), default=bar_of(fills)))
    starts = (rows["entry_time"] - bar * rows["entry_bar"].cast(pl.Int64)).unique()
    start = starts[0] if bar and len(starts) == 1 and starts[0] > 0 else None
    return [Statement(tool="backtesting.py", trades=trades, fills=fills, bar=bar, start=start, notes=(_OPEN_TRADES,))]
