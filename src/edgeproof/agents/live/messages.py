"""What the worker announces: first to the database, with its step, and from there to the log and the webhook."""

import hashlib
import json
from typing import Any

from edgeproof.agents.store import AgentStore, to_text
from edgeproof.market.clock import iso

FORMAT_VERSION = 1
LOG = "decisions.jsonl"
LONGEST_BYTES = 1 << 18
ACTIONS = (
    *("open", "add", "close", "reduce", "trim", "move_stop", "move_target"),
    *("opened", "added", "scaled_out", "closed", "cancelled", "late_funding", "missed_entry"),
    *("proposal", "stale_feed", "error", "heartbeat", "restored", "drift"),
)
# Every key that a message of any action has. A template may name only these.
FIELDS = (
    *("sequence", "format_version", "id", "agent", "time", "action", "symbol", "version", "replay", "stale_at"),
    *("side", "order", "entry", "size_usd", "size_pct", "stake_usd", "risk_pct", "leverage", "minutes"),
    *("stop_loss", "stop_loss_pct", "take_profit", "take_profit_pct", "later_targets_pct", "breakeven_at_pct"),
    *("scale_out", "scale_out_pct", "scale_in_pct", "trail_pct", "trail_after_pct", "note", "tag", "features"),
    *("venue", "weight_pct", "add_usd", "share_pct", "reason", "price", "quantity", "filled_at", "pnl"),
    *("funding_usd", "entry_time", "proposal", "summary", "changes", "expires_at", "last_step", "noticed_at"),
    *("message", "agents", "failing", "undelivered", "positions"),
    *("record", "days", "return_pct", "floor_pct", "expected_pct"),
)


def announce(
    store: AgentStore,
    agent: str | None,
    time: int,
    action: str,
    key: object = "",
    *,
    stale_at: int | None = None,
    send: bool = True,
    **terms: Any,
) -> bool:
    """The id follows from the agent, the time, the action and `key`, so saying the same thing twice says it once."""
    identity = hashlib.sha256(repr((agent, time, action, key)).encode()).hexdigest()[:20]
    body = {"format_version": FORMAT_VERSION, "id": identity, "agent": agent, "time": iso(time), "action": action}
    body |= {**terms, **({"stale_at": iso(stale_at)} if stale_at else {})}
    if len(text := to_text(body)) > LONGEST_BYTES:
        text = to_text({key: value for key, value in body.items() if len(to_text(value)) < 1000})
    # One statement, since an insert that is ignored would use up a number of the sequence.
    sql = (
        "INSERT INTO messages (id, body, stale_at, delivery, made_at) SELECT ?, ?, ?, ?, ? "
        "WHERE NOT EXISTS (SELECT 1 FROM messages WHERE id = ?)"
    )
    if store.db.one("SELECT 1 FROM messages WHERE id = ?", identity):  # without the write lock
        return False
    return bool(store.db.run(sql, identity, text, stale_at, "due" if send else "none", store.now(), identity).rowcount)


def as_sent(store: AgentStore, row: Any) -> dict[str, Any]:
    """An entry that is too old to act on goes out as a notice, and never as an order."""
    body = {"sequence": row["sequence"], **json.loads(row["body"])}
    if row["stale_at"] is not None and store.now() >= row["stale_at"]:
        body["action"] = "missed_entry"
    return body


def drop_replayed(store: AgentStore) -> None:
    """What a replay failed to deliver must never reach the bot of a live worker."""
    store.db.run("UPDATE messages SET delivery = 'none' WHERE delivery = 'due' AND json_extract(body, '$.replay')")
