"""How far a forward trial has got, and how its two sides stand."""

from collections.abc import Mapping
from typing import Any

from edgeproof.agents.live.paper.accounts import OWN, PaperAccount, find_account
from edgeproof.agents.live.paper.record import paper_run
from edgeproof.agents.store import AgentStore
from edgeproof.agents.workspace import Workspace
from edgeproof.market.clock import MINUTE, iso, parse_time
from edgeproof.storage.home import command_line
from edgeproof.storage.locks import is_held


def account_names(number: int) -> dict[str, str]:
    return {side: f"trial {number} {side}" for side in ("current", "fix")}


def trial_sides(store: AgentStore, agent: str, number: int) -> dict[str, Any] | None:
    """None until both have taken a step."""
    sides = {}
    for side, name in account_names(number).items():
        if not (run := paper_run(store, agent, name)):
            return None
        sides[side] = {
            "return_pct": run.return_pct,
            "max_drawdown_pct": run.max_drawdown_pct,
            "trades": len(run.trades),
        }
    return sides


def is_replayed(store: AgentStore, own: PaperAccount, trial: Mapping[str, Any]) -> bool:
    """Whether any of its steps was. An agent may have gone live after a replay, and only a live step has `ready`."""
    sql = "SELECT 1 FROM steps WHERE book = ? AND time > ? AND time <= ? AND ready IS NULL"
    return bool(store.db.one(sql, own.id, *(parse_time(trial[key], key) for key in ("start", "end"))))


def trial_progress(store: AgentStore, agent: str, number: int, trial: Mapping[str, Any]) -> dict[str, Any]:
    """Of one that has not ended. Its time is that of the data, so it stands still while no step is taken."""
    own, fix = (find_account(store, agent, name) for name in (OWN, account_names(number)["fix"]))
    last = fix.saved.time if fix else None
    progress = {
        "worker_runs": is_held(Workspace(store.folder).worker_lock),
        "command": command_line(store.folder, "worker"),
        "error": own and own.error,
        "replayed": bool(own and "start" in trial and is_replayed(store, own, trial)),
        "last_step": last and iso(last),
        "done_pct": 0.0,
        "left_minutes": None,
    }
    if "start" not in trial:
        return progress
    start, end = (parse_time(trial[key], key) for key in ("start", "end"))
    length = parse_time(trial.get("planned_end", trial["end"]), "end") - start
    left = min(max(end - (last or start), 0), length)
    return progress | {"done_pct": 100 * (1 - left / length), "left_minutes": left / MINUTE}
