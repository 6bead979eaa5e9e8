"""The closed trades of any tool's result, as an agent's history holds them."""

import json
from typing import Any, NamedTuple

import polars as pl

from edgeproof.agents.reconciling.trades import WholeTrade, real_trades
from edgeproof.errors import InputError
from edgeproof.interop.results.currencies import is_dollars
from edgeproof.interop.results.reading import ResultReader
from edgeproof.interop.results.record import with_features
from edgeproof.market.tables.opening import Source
from edgeproof.notices import Notice

_KEY = ("symbol", "side", "entry_time", "exit_time")


class FileTrades(NamedTuple):
    rows: list[dict[str, Any]]
    warnings: list[Notice]
    positions: list[WholeTrade]  # the same trades with their sizes, for the real record


def read_trades(path: Source, cash: float, *, symbol: str | None = None, strategy: str | None = None) -> FileTrades:
    """`cash` is the agent's. A trade that is still open is left out until a later file has its exit."""
    contents = ResultReader(symbol=symbol, strategy=strategy).contents(path)
    name, statement = contents.name, contents.chosen
    if statement.trades is None or not len(closed := statement.trades.drop_nulls("exit_time")):
        raise InputError(f"{name}: there is no closed trade in it. Each needs an exit_time.")
    if closed["symbol"].has_nulls():
        raise InputError(f"{name}: there is no 'symbol' column. Add one, or say what was traded with --symbol.")
    warnings = [note for note in statement.notes if note.code != "open_trades_left_out"]
    known = closed.drop_nulls("entry_time")
    if known.is_empty():
        known = closed.with_columns(pl.col("side").fill_null("unknown"))
        text = "The file does not say when its trades began, so a review cannot look for a filter on entries."
        warnings.append(Notice("entries_unknown", text))
    # A longer file would give these again, with their entries.
    if left_out := len(closed) - len(known):
        text = f"Trades that began before the file does are left out: {left_out:,}."
        result = closed.filter(pl.col("entry_time").is_null())["pnl"].sum()
        warnings.append(Notice("trades_left_out", f"{text} Together they made {result:+,.2f}."))

    scale = 1.0
    if statement.currency and not is_dollars(statement.currency):
        if not statement.cash:
            raise InputError(f"{name}: its amounts are in {statement.currency}, and an agent's history is in dollars.")
        scale = cash / statement.cash
        text = f"The file's {statement.cash:,.10g} {statement.currency} stands for the agent's ${cash:,.2f}."
        warnings.append(Notice("amounts_scaled", f"{text} Each profit was scaled by the same ratio."))
    # A history has one trade for a symbol, a side and two times, so parts that share them are joined.
    pnl, stake = pl.col("pnl").sum(), pl.col("stake_usd").sum()
    trades = with_features(known).group_by(_KEY, maintain_order=True).agg(
        pl.col("entry_price", "exit_price", "reason", "features").first(),
        pnl=scale * pnl,
        return_pct=pl.col("return_pct").first().fill_null(pl.when(stake > 0).then(100 * pnl / stake)),
    )  # fmt: skip
    rows = [trade | {"features": json.loads(trade["features"])} for trade in trades.to_dicts()]
    return FileTrades(rows, warnings, real_trades(statement))
