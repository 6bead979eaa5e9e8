"""Keeps the database from growing without end."""

import json
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np

from edgeproof.agents.live.paper.accounts import PaperAccount, Pruned, find_account
from edgeproof.agents.store import AgentStore
from edgeproof.market.clock import DAY, HOUR, floor_time

# Shadows and running forward trials read the agent's steps, and are compared with them.
_FOLLOWED_FROM = """
SELECT min(time) FROM (
    SELECT coalesce(after, 0) AS time FROM shadows WHERE agent = ?1 AND rules IS NOT NULL
    UNION ALL SELECT created_at FROM proposals WHERE agent = ?1 AND status = 'trial'
    UNION ALL SELECT start FROM books JOIN proposals USING (agent)
        WHERE agent = ?1 AND status = 'trial' AND name = 'trial ' || proposals.id || ' fix'
)
"""


def prune(store: AgentStore, days: float) -> None:
    """A message that the webhook has not taken is never pruned. Nor is the last one, which the log is checked by."""
    kept = round(days * DAY)
    store.db.run("UPDATE messages SET made_at = ? WHERE made_at IS NULL", store.now())
    sql = (
        "DELETE FROM messages WHERE made_at < ? AND delivery IN ('sent', 'none') "
        "AND sequence < (SELECT max(sequence) FROM messages WHERE made_at < ?)"
    )
    store.db.run(sql, store.now() - kept, store.now() - kept)
    for name in store.names():
        ((followed,),) = store.db.all(_FOLLOWED_FROM, name)
        while (account := find_account(store, name)) and account.saved.time:
            until = account.saved.time - kept if followed is None else min(account.saved.time - kept, followed)
            if not _prune_day(store, account, floor_time(until, DAY)):
                break


def _prune_day(store: AgentStore, account: PaperAccount, until: int) -> bool:
    """Thins out the oldest whole day, in a transaction short enough to hold up no step."""
    db, before = store.db, account.pruned
    with db.transaction():
        ((first,),) = db.all("SELECT min(time) FROM steps WHERE book = ? AND time >= ?", account.id, before.until)
        if first is None or (end := floor_time(first, DAY) + DAY) > until:
            return False
        day, span = "book = ? AND time >= ? AND time < ?", (account.id, first, end)
        steps = db.all(f"SELECT time, equity, invested FROM steps WHERE {day} AND equity IS NOT NULL ORDER BY 1", *span)
        # A trade's version is that of the step that ordered it.
        ordered = db.all(
            "SELECT time FROM entries WHERE agent = ?1 AND time >= ?2 AND time < ?3 "
            "UNION SELECT entry_time FROM trades WHERE agent = ?1 AND entry_time >= ?2 AND entry_time < ?3",
            account.agent,
            *span[1:],
        )
        kept = {first, *_telling(steps), *(time for (time,) in ordered)}
        dropped = [step for step in steps if step["time"] not in kept]
        others = "time NOT IN (SELECT value FROM json_each(?))"
        db.run(f"DELETE FROM steps WHERE {day} AND {others}", *span, json.dumps(sorted(kept)))
        db.run(f"UPDATE steps SET checkpoint = NULL, vetoes = NULL, funding = NULL WHERE {day}", *span)
        db.run(f"DELETE FROM decisions WHERE {day} AND action NOT IN ('failed', 'added', 'scaled_out')", *span)
        after = Pruned(end, before.steps + len(dropped), before.invested + sum(step["invested"] for step in dropped))
        db.run("UPDATE books SET pruned = ? WHERE id = ?", json.dumps(after._asdict()), account.id)
    return True


def _telling(steps: Sequence[Any]) -> list[int]:
    """The first of each hour, the last, and those that keep the record's worst drawdown exact."""
    if not steps:
        return []
    equity = np.array([step["equity"] for step in steps])
    trough = int((equity / np.maximum(np.maximum.accumulate(equity), 1e-300)).argmin())
    rows = -1, equity.argmin(), equity.argmax(), trough, equity[: trough + 1].argmax()
    hourly = (next(hour)["time"] for _, hour in groupby(steps, lambda step: step["time"] // HOUR))
    return [*hourly, *(steps[int(row)]["time"] for row in rows)]
