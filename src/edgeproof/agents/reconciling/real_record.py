"""What is kept of an agent's real trading: the fills that its bot has posted, and the trades of reconciled files."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal, NamedTuple, Self

import polars as pl
from pydantic import BaseModel, Field, field_validator, model_validator

from edgeproof.agents.reconciling.symbols import spellings_of
from edgeproof.agents.reconciling.trades import WholeTrade, real_trades
from edgeproof.agents.store import AgentStore
from edgeproof.errors import InputError, NotEnoughDataError
from edgeproof.interop.results.accounts import account_statements
from edgeproof.interop.results.currencies import coin_columns, coins_of
from edgeproof.interop.results.prices import GivenCandles
from edgeproof.interop.results.reading import Contents
from edgeproof.interop.results.statement import Statement
from edgeproof.market.clock import DAY, iso, parse_time

MOST_AT_ONCE, MOST_FILLS = 1000, 200_000
_EARLIEST = parse_time("2009-01-01", "time")

_Size = Annotated[float, Field(ge=1e-18, le=1e18)]
_Amount = Annotated[float | None, Field(ge=-1e18, le=1e18)]


class PostedFill(BaseModel, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, str_strip_whitespace=True):
    id: str = Field(min_length=1, max_length=128, description="The exchange's. With the symbol, it tells a repeat.")
    time: int = Field(description="ISO 8601, or milliseconds since 1970. UTC unless it has an offset.")
    symbol: str = Field(min_length=1, max_length=128)
    side: Literal["buy", "sell"]
    price: _Size
    quantity: _Size = Field(description="Of the coin, not in contracts.")
    fee: _Amount = Field(default=None, description="Paid is positive. Left out, it is unknown.")
    fee_currency: str | None = Field(default=None, max_length=32, description="By default, the quote.")
    funding: _Amount = Field(default=None, description="Paid since the symbol's last fill. Left out, it is unknown.")
    spot: bool = Field(default=False, description="Then a sale never opens a short, and there is no funding.")
    position_before: _Amount = Field(default=None, description="What was held, negative for a short.")

    @field_validator("time", mode="before", json_schema_input_type=str | int)
    @classmethod
    def _in_milliseconds(cls, value: Any) -> Any:
        time = parse_time(value, "time") if isinstance(value, str) and not value.isdecimal() else value
        if isinstance(time, str | int | float) and not _EARLIEST <= float(str(time)[:30]) < 10**13:
            raise ValueError("give ISO 8601 or milliseconds, from 2009 on")
        return time

    @model_validator(mode="after")
    def _leaves_something(self) -> Self:
        in_coin = (self.fee_currency or "").upper() == coins_of(self.symbol)[0]
        if in_coin and abs(self.fee or 0) >= self.quantity:
            raise ValueError("a fee in the traded coin must be less than the quantity")
        return self

    @field_validator("side", mode="before")
    @classmethod
    def _in_any_case(cls, value: Any) -> Any:
        return value.lower() if isinstance(value, str) else value


class FillConflictError(InputError):
    """A fill differs from the one that is stored under its id, or there is no room for it."""


class ClosedTrade(NamedTuple):
    symbol: str
    first_time: int
    exit_time: int
    pnl: float
    value: float | None  # of the position, at its entry


def add_fills(store: AgentStore, name: str, fills: Sequence[PostedFill]) -> dict[str, int]:
    """All or none. A repeat is ignored."""
    added = 0
    with store.db.transaction():
        for fill in fills:
            if fill.time > store.now() + DAY:
                raise InputError(f"Fill {fill.id!r} is dated {iso(fill.time)}, which is still to come.")
            # Exchanges number the fills of each symbol apart.
            key, text = repr((fill.symbol, fill.id)), fill.model_dump_json(exclude_defaults=True)
            if not (known := store.db.one("SELECT fill FROM fills WHERE agent = ? AND id = ?", name, key)):
                added += bool(store.db.insert("fills", agent=name, id=key, fill=text))
            elif known["fill"] != text:
                raise FillConflictError(f"Fill {fill.id!r} was posted before with other values, so nothing was stored.")
        ((total,),) = store.db.all("SELECT count(*) FROM fills WHERE agent = ?", name)
        if total > MOST_FILLS:
            raise FillConflictError(
                f"An agent keeps at most {MOST_FILLS:,} fills. Start again with: edgeproof reconcile {name} --forget"
            )
    return {"added": added, "repeats": len(fills) - added, "fills": total}


def posted_statements(store: AgentStore, name: str, prices: GivenCandles | None = None) -> list[Statement]:
    """One for each currency that the fills settle in."""
    rows = store.db.all("SELECT fill FROM fills WHERE agent = ? ORDER BY rowid", name)
    if not rows:
        return []
    fills = pl.DataFrame([dict(PostedFill.model_validate_json(text)) for (text,) in rows], infer_schema_length=None)
    fills = fills.with_columns(
        *coin_columns(fills["symbol"]), fee_coin=pl.col("fee_currency").cast(pl.String).str.to_uppercase()
    ).with_columns(currency=pl.col("quote").fill_null("USD"), before="position_before")
    statements = account_statements("your bot", fills.sort("time", maintain_order=True), prices or GivenCandles(None))
    if not fills["funding"].count():
        return statements
    return [replace(each, notes=tuple(it for it in each.notes if it.code != "funding_left_out")) for each in statements]


def posted_contents(
    store: AgentStore, name: str, currency: str | None = None, prices: GivenCandles | None = None
) -> Contents:
    """As if they were a file."""
    if not (found := posted_statements(store, name, prices)):
        raise NotEnoughDataError(f"No fills have been posted for {name}. Post some, or reconcile a file of trades.")
    chosen = [each for each in found if currency in (None, each.currency)]
    if len(chosen) != 1:
        coins = ", ".join(str(each.currency) for each in found)
        raise InputError(f"The posted fills are in {coins}. Choose one with --strategy, or in the API with currency.")
    return Contents("The posted fills", chosen)


def keep_trades(store: AgentStore, name: str, trades: Sequence[WholeTrade]) -> None:
    """They replace those of their symbols that closed in the same time, so a growing file can be given again."""
    if not (closed := _closed(trades)):
        return
    start, exits = min(each.first_time for each in closed), [each.exit_time for each in closed]
    with store.db.transaction():
        kept = [row[0] for row in store.db.all("SELECT DISTINCT symbol FROM real_trades WHERE agent = ?", name)]
        sql = "DELETE FROM real_trades WHERE agent = ? AND symbol = ? AND exit_time BETWEEN ? AND ?"
        for symbol in spellings_of({each.symbol for each in closed}, kept):
            store.db.run(sql, name, symbol, min(exits), max(exits))
        for trade in closed:
            store.db.insert("real_trades", agent=name, file_start=start, **trade._asdict())


def forget_real(store: AgentStore, name: str, *, by: str) -> int:
    with store.db.transaction():
        count = sum(
            store.db.run(f"DELETE FROM {table} WHERE agent = ?", name).rowcount for table in ("fills", "real_trades")
        )
        store.audit(name, by, "real fills forgotten", f"{count:,} fills and trades")
    return count


def real_stretches(store: AgentStore, name: str) -> list[list[ClosedTrade]]:
    """The trades of each source. Nothing is known of the days between two. Where both have a symbol, a file counts."""
    files: dict[int, list[ClosedTrade]] = {}
    sql = "SELECT file_start, symbol, first_time, exit_time, pnl, value FROM real_trades WHERE agent = ?"
    for start, *trade in store.db.all(sql, name):
        files.setdefault(start, []).append(ClosedTrade(*trade))
    posted = _closed([trade for statement in posted_statements(store, name) for trade in real_trades(statement)])
    for trades in files.values():
        start, end = min(each.first_time for each in trades), max(each.exit_time for each in trades)
        shared = spellings_of({each.symbol for each in trades}, {each.symbol for each in posted})
        posted = [each for each in posted if not (each.symbol in shared and start <= each.exit_time <= end)]
    return [*files.values(), *([posted] if posted else [])]


def _closed(trades: Sequence[WholeTrade]) -> list[ClosedTrade]:
    return [ClosedTrade(it.symbol, it.first_time, it.exit_time, it.pnl, it.value) for it in trades if it.exit_time]
