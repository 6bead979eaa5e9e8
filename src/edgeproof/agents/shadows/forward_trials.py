"""Forward trials: a proposal against the rules it would replace, on data that did not exist when it was made."""

import json
from dataclasses import asdict, replace
from typing import Any

from edgeproof.agents.live.feeds import Feeds
from edgeproof.agents.live.models import Models
from edgeproof.agents.live.paper.accounts import find_account, open_account
from edgeproof.agents.live.paper.record import paper_run
from edgeproof.agents.shadows.following import failures, follow
from edgeproof.agents.store import SYSTEM, AgentStore, definition_of, to_text
from edgeproof.errors import InputError, NotEnoughDataError
from edgeproof.market.clock import DAY, iso, parse_time
from edgeproof.notices import Notice
from edgeproof.reports.documents.encoding import with_codes
from edgeproof.reports.wording import counted
from edgeproof.validation.comparison import compare


def on_forward_trial(store: AgentStore) -> list[int]:
    return [row[0] for row in store.db.all("SELECT id FROM proposals WHERE status = 'trial'")]


def run_forward_trial(store: AgentStore, number: int, feeds: Feeds, models: Models, days: float | None) -> None:
    """Both sides start in cash. The length is fixed at the start, so that nobody can stop while ahead."""
    row = store.db.all("SELECT * FROM proposals WHERE id = ?", number)[0]
    agent, gate = store.agent(row["agent"]), json.loads(row["gate"])
    if row["status"] != "trial" or not (own := find_account(store, agent.name)) or own.saved.time is None:
        return
    if not feeds.paths(agent):
        return
    trial = json.loads(row["trial"] or "{}")
    if "start" not in trial:
        first, *_, last = (parse_time(edge, "window") for edge in gate["window_edges"])
        asked_at = store.db.all("SELECT max(time) FROM audit WHERE proposal = ?", number)[0][0]
        first_step = store.db.all("SELECT min(time) FROM steps WHERE book = ?", own.id)[0][0]
        # Only steps that the agent takes after the fix's data ended, and after the trial was asked for.
        known = max(last, trial.get("known_until", 0), first_step - 1, 0 if feeds.replayed else asked_at)
        trial = {"start": iso(known), "end": iso(known + (round(days * DAY) if days else last - first))}
        store.db.run("UPDATE proposals SET trial = ? WHERE id = ?", to_text(trial), number)

    start, end = parse_time(trial["start"], "start") + 1, parse_time(trial["end"], "end")
    sides = {
        f"trial {number} current": store.version(agent.name, row["base_version"]),
        f"trial {number} fix": definition_of(row),
    }
    for name, definition in sides.items():
        follow(store, agent, open_account(store, agent, own.settings, start, name, definition, end), feeds, models)
    if own.saved.time >= end:
        result = _result(store, agent.name, list(sides))
    elif own.saved.wiped_out:
        result = _undecided(
            "agent_wiped_out", "The agent was wiped out before the trial ended, and takes no more steps."
        )
    else:
        return
    _judge(store, row, {**trial, **result, "replayed": bool(own.replayed)}, strict=gate["policy"] == "strict")


def _result(store: AgentStore, agent: str, names: list[str]) -> dict[str, Any]:
    current, fix = (paper_run(store, agent, name) for name in names)
    try:
        if not (current and fix):
            raise NotEnoughDataError("There was no data during the trial.")
        (result,) = compare(current, [fix])
    except (NotEnoughDataError, InputError) as error:
        return _undecided("not_comparable", str(error))
    if result.verdict == "better" and failures(fix) > failures(current):
        reason = f"It is ahead, but it failed at {counted(failures(fix), 'step')}, which may be why."
        result = replace(result, verdict="undecided", reason=Notice("ahead_while_failing", reason))
    figures = {key: value for key, value in asdict(result).items() if key not in ("start", "end")}
    return with_codes({**figures, "in_sample": False})


def _undecided(code: str, reason: str) -> dict[str, Any]:
    return {"verdict": "undecided", "reason": reason, "reason_code": code, "in_sample": False}


def _judge(store: AgentStore, row: Any, trial: dict[str, Any], *, strict: bool) -> None:
    number, note = row["id"], f"{trial['verdict']}: {trial['reason']}"
    if trial["replayed"]:
        note += " The data was replayed, not live."
    with store.db.transaction():
        if not store.db.run(
            "UPDATE proposals SET trial = ? WHERE id = ? AND status = 'trial'", to_text(trial), number
        ).rowcount:
            return
        if trial["verdict"] == "better" or (trial["verdict"] == "undecided" and not strict):
            store.db.run("UPDATE proposals SET status = 'pending', offered_at = ? WHERE id = ?", store.now(), number)
            store.audit(row["agent"], SYSTEM, "offered after its trial", note, number)
        else:
            store.close_proposal(number, row["agent"], "failed", SYSTEM, f"its forward trial was {note}")
