"""What the worker announces: first to the database, with its step, and from there to the log and the webhook."""

import hashlib
import json
import os
from collections.abc import Iterator
from typing import Any

from edgeproof.agents.store import AgentStore, to_text
from edgeproof.errors import InputError, ServiceError
from edgeproof.market.clock import iso

FORMAT_VERSION = 1
LOG = "decisions.jsonl"
_TAIL_BYTES = 1 << 20  # far more than one line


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
    if len(text := to_text(body)) > _TAIL_BYTES // 4:
        text = to_text({key: value for key, value in body.items() if len(to_text(value)) < 1000})
    if store.db.one("SELECT 1 FROM messages WHERE id = ?", identity):
        return False
    sql = "INSERT OR IGNORE INTO messages (id, body, stale_at, delivery) VALUES (?, ?, ?, ?)"
    return bool(store.db.run(sql, identity, text, stale_at, "due" if send else "none").rowcount)


def write_log(store: AgentStore) -> None:
    """Appends what the log lacks. Its own last line says how far it got, so a kill loses and doubles nothing."""
    with (store.folder / LOG).open("a+b") as log:
        size = log.seek(0, os.SEEK_END)
        log.seek(max(size - _TAIL_BYTES, 0))
        *lines, torn = log.read().rsplit(b"\n", 2)
        try:
            written = int(json.loads(lines[-1])["sequence"]) if lines else 0
        except (ValueError, LookupError, TypeError):
            raise InputError(f"{store.folder / LOG}: its last line is not a message. Take that line out.") from None
        if torn:
            log.truncate(size - len(torn))
        for row in store.db.run("SELECT sequence, body, stale_at FROM messages WHERE sequence > ? ORDER BY 1", written):
            log.write(f"{json.dumps(_as_sent(store, row))}\n".encode())


def _as_sent(store: AgentStore, row: Any) -> dict[str, Any]:
    """An entry that is too old to act on goes out as a notice, and never as an order."""
    body = {"sequence": row["sequence"], **json.loads(row["body"])}
    if row["stale_at"] is not None and store.now() >= row["stale_at"]:
        body["action"] = "missed_entry"
    return body


def drop_replayed(store: AgentStore) -> None:
    """What a replay failed to deliver must never reach the bot of a live worker."""
    store.db.run("UPDATE messages SET delivery = 'none' WHERE delivery = 'due' AND json_extract(body, '$.replay')")


def _due(store: AgentStore) -> Iterator[Any]:
    sql = "SELECT sequence, body, stale_at FROM messages WHERE delivery = 'due' ORDER BY 1 LIMIT 1"
    while row := store.db.one(sql):
        yield row


def deliver(store: AgentStore, url: str, timeout_seconds: float = 10) -> None:
    """Posts what is due, in order, and stops where a retry may help. A message may arrive twice, with the same id."""
    import httpx

    if not any(_due(store)):
        return
    refusal = None
    with httpx.Client(timeout=timeout_seconds) as client:
        for row in _due(store):
            try:
                status = client.post(url, json=_as_sent(store, row)).status_code
            except (httpx.HTTPError, httpx.InvalidURL) as error:
                # The address may hold a secret, so it is left out.
                raise ServiceError(f"The webhook cannot be reached ({type(error).__name__}).") from None
            if status >= 500 or status in (408, 429):
                raise ServiceError(f"The webhook answered HTTP {status}.")
            # A message that is refused for good must not block the exits behind it.
            outcome = "sent" if 200 <= status < 300 else f"refused with {status}"
            store.db.run("UPDATE messages SET delivery = ? WHERE sequence = ?", outcome, row["sequence"])
            if outcome != "sent":
                refusal = refusal or f"The webhook refused message {row['sequence']} with HTTP {status}."
    if refusal:
        raise ServiceError(refusal)
