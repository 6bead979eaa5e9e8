"""Fixes that wait for a person. Nothing here applies itself."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from edgeproof.agents.agent import Agent
from edgeproof.agents.shadows.progress import trial_progress, trial_sides
from edgeproof.agents.store import SYSTEM, AgentStore, definition_of, to_text
from edgeproof.errors import InputError
from edgeproof.market.clock import DAY, HOUR, iso
from edgeproof.storage.home import home_flag
from edgeproof.strategies.base import Definition

LIFETIME = 24 * HOUR
WAITING = ("pending", "trial")
_AFTER_A_TRIAL = {
    "worse": ("keep", "Do not adopt the fix: it did worse in its forward trial."),
    "undecided": ("wait", "Wait: the forward trial could not tell which is better."),
}


def file_proposal(
    store: AgentStore, agent: Agent, review: int, definition: Definition, analysis: str, gate: Mapping[str, Any]
) -> int:
    """`gate` is a gate's document that holds this fix alone. A strict agent's proposal waits for its forward trial."""
    now, strict = store.now(), gate["policy"] == "strict"
    number = store.db.insert(
        "proposals",
        agent=agent.name,
        review=review,
        base_version=agent.version,
        status="trial" if strict else "pending",
        rules=to_text(definition.rules),
        files=to_text(definition.files),
        analysis=analysis,
        gate=to_text(gate),
        created_at=now,
        offered_at=None if strict else now,
        trial=_unstarted_forward_trial(store, agent.name) if strict else None,
    )
    store.audit(agent.name, SYSTEM, "proposed", gate["fixes"][0]["name"], number)
    if store.agent(agent.name).version != agent.version:
        store.close_proposal(number, agent.name, "void", SYSTEM, "the rules changed while it was being tested")
    return number


def next_number(store: AgentStore) -> int:
    """That of the proposal that this transaction will file."""
    return int(store.db.all("SELECT coalesce(max(id), 0) + 1 FROM proposals")[0][0])


def expire(store: AgentStore) -> None:
    sql = "SELECT id, agent, offered_at FROM proposals WHERE status = 'pending' AND offered_at <= ?"
    if store.db.one(sql, store.now() - LIFETIME):
        with store.db.transaction():
            for number, agent, offered_at in store.db.all(sql, store.now() - LIFETIME):
                store.close_proposal(number, agent, "expired", SYSTEM, "undecided for 24 hours", offered_at + LIFETIME)


def listed(store: AgentStore, agent: str | None = None, *, waiting_only: bool = False) -> list[dict[str, Any]]:
    """The newest first."""
    expire(store)
    name = agent and store.agent(agent).name
    rows = store.db.all("SELECT * FROM proposals WHERE ? IS NULL OR agent = ? ORDER BY id DESC", name, name)
    return [_document(store, row) for row in rows if row["status"] in WAITING or not waiting_only]


def waiting(store: AgentStore) -> list[Any]:
    """Their rows, the newest first. Unlike `listed`, it reads no trial's accounts."""
    expire(store)
    return store.db.all("SELECT id, agent, status FROM proposals WHERE status IN (?, ?) ORDER BY id DESC", *WAITING)


def proposal(store: AgentStore, number: int) -> dict[str, Any]:
    expire(store)
    return _document(store, proposal_row(store, number))


def approve(store: AgentStore, number: int, *, by: str, reason: str = "") -> bool:
    """Makes the fix the agent's rules. False if it had been approved already."""
    return _decide(store, number, "approved", by, reason)


def reject(store: AgentStore, number: int, *, by: str, reason: str = "") -> bool:
    return _decide(store, number, "rejected", by, reason)


def request_forward_trial(store: AgentStore, number: int, *, by: str, reason: str = "") -> None:
    """Takes a pending proposal off the table until the worker has tried it. Each gets one forward trial."""
    with store.db.transaction():
        expire(store)
        row = proposal_row(store, number)
        if row["status"] == "pending" and row["trial"] is None:
            sql = "UPDATE proposals SET status = 'trial', offered_at = NULL, trial = ? WHERE id = ?"
            store.db.run(sql, _unstarted_forward_trial(store, row["agent"]), number)
            store.audit(row["agent"], by, "trial requested", reason, number)
            return
    why = "has had its trial" if row["status"] == "pending" else f"is {row['status'].replace('trial', 'on trial')}"
    raise InputError(f"Proposal {number} {why}, so no trial can be started.")


def _unstarted_forward_trial(store: AgentStore, agent: str) -> str:
    """Notes how far the agent's record goes, even beyond the gate's data. A forward trial uses none of it."""
    sql = (
        "SELECT max(time) FROM (SELECT time FROM books WHERE agent = ? "
        "UNION ALL SELECT max(exit_time) FROM trades WHERE agent = ? "
        "UNION ALL SELECT max(start) + ? FROM days WHERE agent = ?)"
    )
    return to_text({"known_until": store.db.all(sql, agent, agent, DAY, agent)[0][0] or 0})


def _decide(store: AgentStore, number: int, outcome: str, by: str, reason: str) -> bool:
    with store.db.transaction():
        expire(store)
        row = proposal_row(store, number)
        if row["status"] == "pending" or (row["status"], outcome) == ("trial", "rejected"):
            store.close_proposal(number, row["agent"], outcome, by, reason)
            if outcome == "approved":
                why = reason or json.loads(row["gate"])["fixes"][0]["name"]
                store.change_rules(row["agent"], definition_of(row), by=by, reason=why, proposal=number)
            return True
    # Outside the transaction, so that an expiry that was just noticed is kept.
    if row["status"] == outcome:
        return False
    if row["status"] == "trial":
        raise InputError(f"Proposal {number} waits for its forward trial, and can be approved only once it holds up.")
    because = f" ({row['note']})" if row["note"] else ""
    raise InputError(f"Proposal {number} is {row['status']}{because}, so it cannot be {outcome}. Run a new review.")


def proposal_row(store: AgentStore, number: int) -> Any:
    if not 0 < number < 2**62 or not (row := store.db.one("SELECT * FROM proposals WHERE id = ?", number)):
        raise InputError(f"There is no proposal {number}. `edgeproof proposals list --all` shows them.")
    return row


def trial_of(store: AgentStore, row: Any) -> dict[str, Any] | None:
    """A proposal's forward trial, once it has begun."""
    if "start" not in (trial := json.loads(row["trial"] or "{}")):
        return None
    # Only a finished trial keeps its sides, and one from the first release has neither those nor an answer.
    trial["sides"] = trial.get("sides") or trial_sides(store, row["agent"], row["id"])
    if "answer" not in trial and (advice := _AFTER_A_TRIAL.get(trial.get("verdict"))):
        trial |= {"next_step": advice[0], "answer": f"{advice[1]} {trial['reason']}"}
    return dict(trial)


def _is_behind(result: Mapping[str, Any]) -> bool:
    if sides := result.get("sides"):
        return bool(sides["fix"]["return_pct"] < sides["current"]["return_pct"])
    return (result.get("gain_pct") or 0) < 0


def _since(trial: Mapping[str, Any]) -> str:
    fix, current = (trial["sides"][side]["return_pct"] for side in ("fix", "current"))
    lost = " Both lost money there, so not trading did best." if fix < 0 else ""
    return f"In its forward trial it returned {fix:+.1f}% against {current:+.1f}% for the current one.{lost}"


def _answer(
    home: Path, fix: Mapping[str, Any], confirmation: Mapping[str, Any] | None, trial: Mapping[str, Any] | None
) -> dict[str, Any]:
    """Unseen data has the last word. A result against the fix, even one that may be luck, outweighs one for it."""

    def rank(each: Mapping[str, Any]) -> tuple[bool, int]:
        is_against = each["next_step"] == "keep" or _is_behind(each)
        return not is_against, ("keep", "adopt", "confirm", "wait").index(each["next_step"])

    said = min((each for each in (confirmation, trial) if each and each.get("answer")), key=rank, default=fix)
    # A proposal from before there were answers has none.
    step, answer, command = (said.get(key) for key in ("next_step", "answer", "confirm_command"))
    if step == "wait" and _is_behind(said):
        answer = f"{answer} The fix was behind on data that it was not chosen on, so do not approve it for now."
    elif step == "adopt" and trial and trial is not said and trial.get("answer") and trial.get("sides"):
        answer = f"{answer} {_since(trial)}"
    if command and "--home" not in command:  # the worker's reviews leave it out
        command += home_flag(home)
    return {"next_step": step, "answer": answer, "confirm_command": command}


def _document(store: AgentStore, row: Any) -> dict[str, Any]:
    gate, offered_at = json.loads(row["gate"]), row["offered_at"]
    (fix,), trial = gate["fixes"], trial_of(store, row)
    confirmation = json.loads(row["confirmation"] or "null")
    left = offered_at + LIFETIME - store.now() if row["status"] == "pending" else None
    trail = store.db.all("SELECT time, actor, action, detail FROM audit WHERE proposal = ? ORDER BY id", row["id"])
    return {
        **{key: row[key] for key in ("id", "agent", "status", "base_version")},
        **_answer(store.folder, fix, confirmation, trial),
        "summary": fix["name"],
        "evidence": fix["evidence"],
        "trial": trial,
        "progress": trial_progress(store, row["agent"], row["id"], trial or {}) if row["status"] == "trial" else None,
        "confirmation": confirmation,
        "analysis": row["analysis"],
        "changes": fix["changes"],
        "rules": json.loads(row["rules"]),
        "gate": gate,
        "created_at": iso(row["created_at"]),
        "expires_at": None if offered_at is None else iso(offered_at + LIFETIME),
        "left_minutes": left and left / 60_000,
        "decided_at": row["decided_at"] and iso(row["decided_at"]),
        "decided_by": row["decided_by"],
        "note": row["note"],
        "audit": [{**event, "time": iso(event["time"])} for event in map(dict, trail)],
    }
