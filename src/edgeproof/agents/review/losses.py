"""What counts as a loss, and the batch that a review takes."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from edgeproof.agents.store import AgentStore
from edgeproof.market.clock import DAY, NEVER

LOSING_DAY_PCT = -0.1
_MOST_FOR_CONTRAST = 2000


@dataclass(frozen=True)
class Outcome:
    """A closed trade, or a whole day."""

    id: int
    symbol: str
    entry_time: int | None
    exit_time: int
    result: float  # percent where that is known, else dollars
    pnl: float | None
    reason: str | None
    features: Mapping[str, Any]
    is_loss: bool


@dataclass(frozen=True)
class LossBatch:
    table: str
    losses: list[Outcome]  # all that no review has taken, the worst first
    recent: list[Outcome]  # wins and losses alike, for contrast
    in_percent: bool


def new_losses(store: AgentStore, name: str, *, by_day: bool, seal: int | None = None) -> LossBatch:
    """Of those that had ended by `seal`."""
    table, end, lost = (
        ("days", f"start + {DAY}", f"return_pct < {LOSING_DAY_PCT}") if by_day else ("trades", "exit_time", "pnl < 0")
    )
    until = NEVER if seal is None else seal
    select = f"SELECT rowid, *, {lost} AS is_loss FROM {table} WHERE agent = ? AND {end} <= {until}"
    losses = store.db.all(f"{select} AND review IS NULL AND {lost}", name)
    recent = store.db.all(f"{select} ORDER BY {end} DESC LIMIT {_MOST_FOR_CONTRAST}", name)
    in_percent = all(row["return_pct"] is not None for row in (*losses, *recent))

    def outcome(row: Any) -> Outcome:
        if by_day:
            span = row["start"], row["start"] + DAY
            return Outcome(row["rowid"], "the day", *span, row["return_pct"], None, None, {}, bool(row["is_loss"]))
        result = row["return_pct" if in_percent else "pnl"]
        facts = row["rowid"], row["symbol"], row["entry_time"] if row["entry_known"] else None, row["exit_time"], result
        return Outcome(*facts, row["pnl"], row["reason"], json.loads(row["features"]), bool(row["is_loss"]))

    return LossBatch(
        table, sorted(map(outcome, losses), key=lambda loss: loss.result), list(map(outcome, recent)), in_percent
    )


def mark_reviewed(store: AgentStore, batch: LossBatch, review: int) -> None:
    for loss in batch.losses:
        store.db.run(f"UPDATE {batch.table} SET review = ? WHERE rowid = ?", review, loss.id)
