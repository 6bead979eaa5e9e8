"""The entries that an agent went ahead with, and what came of each. Shadows judge these."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from edgeproof.agents.store import AgentStore, to_text
from edgeproof.ai_filters.payload import payload_of
from edgeproof.errors import EdgeproofError, ServiceError
from edgeproof.execution.account import Trade
from edgeproof.execution.entry_filter import Entry, EntryFilter, failed_check
from edgeproof.execution.events import Cancelled
from edgeproof.execution.kernel.records import ADD, ORDER_KINDS, RUNG
from edgeproof.market.clock import HOUR
from edgeproof.notices import Notice


class _Recent(NamedTuple):
    """An entry that is not yet an hour old."""

    id: str
    symbol: str
    time: int
    price: float


@dataclass
class BrokenCheck:
    problem: str

    def veto(self, entry: Entry) -> str:
        return failed_check(self.problem)

    def warnings(self) -> list[Notice]:
        return []


class EntryRecorder:
    """Runs the pre-trade check, and keeps what the journal and the shadows need of each entry."""

    def __init__(
        self, store: AgentStore, agent: str, last_step: int | None, check: EntryFilter | None, *, live: bool
    ) -> None:
        self._db, self._agent, self._check, self._live = store.db, agent, check, live
        self.vetoes: dict[str, str] = {}
        self._unsaved: list[dict[str, Any]] = []
        self._next_hour_pct: dict[str, float | None] = {}
        sql = (
            "SELECT id, symbol, time, json_extract(payload, '$.signal.prices.currentPrice') FROM entries "
            "WHERE agent = ? AND time > ? ORDER BY time"
        )
        self._recent = [_Recent(*row) for row in store.db.all(sql, agent, (last_step or 0) - HOUR)]

    def veto(self, entry: Entry) -> str | None:
        try:
            reason = self._check.veto(entry) if self._check else None
        except EdgeproofError as error:
            # Live, a failure of the check must not hold up the exits.
            if not (self._live or isinstance(error, ServiceError)):
                raise
            reason = failed_check(str(error))
        if reason is None:
            payload = to_text(payload_of(entry))
            self._unsaved.append({"id": entry.id, "time": entry.time, "symbol": entry.symbol, "payload": payload})
        else:
            self.vetoes[entry.id] = reason
        return reason

    def warnings(self) -> list[Notice]:
        return []

    def after_step(self, time: int, spacing: int, price_of: Callable[[str], float | None]) -> None:
        """Notes how far the price has moved for each entry that is now an hour old."""
        for row in self._unsaved:
            if row["time"] == time:
                price = json.loads(row["payload"])["signal"]["prices"]["currentPrice"]
                self._recent.append(_Recent(row["id"], row["symbol"], time, price))
        while self._recent and time >= self._recent[0].time + HOUR:
            entry = self._recent.pop(0)
            later = price_of(entry.symbol) if time < entry.time + HOUR + spacing else None
            self._next_hour_pct[entry.id] = None if later is None else 100 * (later / entry.price - 1)

    def save(self) -> None:
        for row in self._unsaved:
            self._db.insert("entries", agent=self._agent, **row)
        for identity, pct in self._next_hour_pct.items():
            self._db.run("UPDATE entries SET next_hour_pct = ? WHERE agent = ? AND id = ?", pct, self._agent, identity)
        self._unsaved, self._next_hour_pct = [], {}

    def cancelled(self, event: Cancelled, time: int) -> None:
        # An order that adds to a position has no entry of its own.
        if event.order not in (ORDER_KINDS[ADD], ORDER_KINDS[RUNG]):
            self._settle(event.symbol, time, "cancelled", True)

    def closed(self, trade: Trade) -> dict[str, Any]:
        """Gives the features that were known at its entry."""
        payload = self._settle(trade.symbol, trade.entry_time + 1, "pnl", trade.pnl())
        return dict(json.loads(payload).get("additionalIndicators", {})) if payload else {}

    def _settle(self, symbol: str, before: int, column: str, value: Any) -> str | None:
        """Notes what came of the symbol's latest entry, and gives its payload."""
        sql = (
            "SELECT rowid, payload FROM entries WHERE agent = ? AND symbol = ? AND time < ? ORDER BY time DESC LIMIT 1"
        )
        if not (row := self._db.one(sql, self._agent, symbol, before)):
            return None
        self._db.run(f"UPDATE entries SET {column} = ? WHERE rowid = ?", value, row["rowid"])
        return str(row["payload"])
