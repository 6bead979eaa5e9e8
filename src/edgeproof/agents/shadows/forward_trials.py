"""Forward trials: a proposal against the rules it would replace, on data that did not exist when it was made."""

import json
from dataclasses import replace
from typing import Any

from edgeproof.agents.live.feeds import Feeds
from edgeproof.agents.live.models import Models
from edgeproof.agents.live.paper.accounts import PaperAccount, find_account, open_account
from edgeproof.agents.live.paper.market import with_market
from edgeproof.agents.live.paper.record import paper_run
from edgeproof.agents.shadows.following import failures, follow
from edgeproof.agents.shadows.progress import account_names, is_replayed, trial_sides
from edgeproof.agents.store import SYSTEM, AgentStore, definition_of, to_text
from edgeproof.market.clock import DAY, iso, parse_time
from edgeproof.notices import Notice
from edgeproof.reports.documents.comparison import verdict_document
from edgeproof.reports.documents.encoding import with_codes
from edgeproof.reports.wording import counted
from edgeproof.trials.ledger import TrialLedger
from edgeproof.validation.gate.counting import compared


def on_forward_trial(store: AgentStore) -> list[int]:
    return [row[0] for row in store.db.all("SELECT id FROM proposals WHERE status = 'trial'")]


def run_forward_trial(
    store: AgentStore, number: int, feeds: Feeds, models: Models, days: float | None, step_seconds: float
) -> None:
    """Both sides start in cash. The trading time is fixed at the start, so that nobody can stop while ahead."""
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

    trial = _extended(store, row, own, trial)
    start, end = parse_time(trial["start"], "start") + 1, parse_time(trial["end"], "end")
    names = account_names(number)
    sides = {names["current"]: store.version(agent.name, row["base_version"]), names["fix"]: definition_of(row)}
    for name, definition in sides.items():
        account = open_account(store, agent, own.opened_with, start, name, definition, end)
        follow(store, agent, replace(account, end=end), feeds, models, step_seconds)
    if own.saved.time >= end:
        result = _result(store, agent.name, list(sides), replayed=is_replayed(store, own, trial))
    elif own.saved.wiped_out:
        result = _undecided(
            Notice("agent_wiped_out", "The agent was wiped out before the trial ended, and takes no more steps.")
        )
    else:
        return
    result |= {"replayed": is_replayed(store, own, trial), "sides": trial_sides(store, agent.name, number)}
    _judge(store, row, trial | result, strict=gate["policy"] == "strict")


def _extended(store: AgentStore, row: Any, own: PaperAccount, trial: dict[str, Any]) -> dict[str, Any]:
    """Neither side can enter while the agent is paused or catching up, so that time does not count."""
    previous, waited, is_waiting = parse_time(trial["start"], "start"), 0, False
    planned = parse_time(trial.get("planned_end", trial["end"]), "end")
    sql = "SELECT time, may_enter FROM steps WHERE book = ? AND time > ? AND time <= ? ORDER BY time"
    for time, may_enter in store.db.all(sql, own.id, previous, own.saved.time):
        if previous >= planned + waited:
            break
        is_waiting = not may_enter
        waited, previous = waited + (time - previous if is_waiting else 0), time
    if not waited:
        return trial
    new = trial | {"planned_end": iso(planned), "end": iso(planned + waited), "waiting": is_waiting}
    if new != trial:
        with store.db.transaction():
            store.db.run("UPDATE proposals SET trial = ? WHERE id = ?", to_text(new), row["id"])
            if is_waiting and not trial.get("waiting"):
                store.audit(row["agent"], SYSTEM, "trial waits", "the agent is paused or catching up", row["id"])
    return new


def _result(store: AgentStore, agent: str, names: list[str], *, replayed: bool) -> dict[str, Any]:
    current, fix = (paper_run(store, agent, name) for name in names)
    if not (current and fix):
        return _undecided(Notice("not_comparable", "There was no data during the trial."))
    current, fix = with_market(current, store, agent, names[0]), with_market(fix, store, agent, names[1])
    # Live days did not exist when the fix was chosen. Replayed ones did, so what else ran on them counts.
    with TrialLedger(store.folder if replayed else None) as ledger:
        period = parse_time(current.start, "start"), parse_time(current.end, "end")
        look = ledger.look(f"forward trial of {agent}, {names[-1]}", *period, current.simulated)
        (result,) = compared(current, [fix], home=ledger, look=look)
    if isinstance(result, str):
        return _undecided(Notice("not_comparable", f"{result} The setting trial_days gives the length of a trial."))
    figures = {key: value for key, value in verdict_document(result).items() if key not in ("start", "end")}
    if result.verdict == "better" and failures(fix) > failures(current):
        reason = f"It is ahead, but it failed at {counted(failures(fix), 'step')}, which may be why."
        figures |= _undecided(Notice("ahead_while_failing", reason))
    return {**figures, "in_sample": False}


def _undecided(reason: Notice) -> dict[str, Any]:
    answer = {"next_step": "wait", "answer": f"Wait: the forward trial could not tell which is better. {reason}"}
    return with_codes({"verdict": "undecided", "reason": reason, **answer, "in_sample": False})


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
