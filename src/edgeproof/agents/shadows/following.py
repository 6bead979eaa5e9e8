"""Shadows: entry filters and other rules that follow an agent through its journal, and can change nothing in it."""

import json
from collections.abc import Generator, Mapping
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from time import monotonic
from typing import Any

from edgeproof.agents.agent import Agent, FilterTerms, LiveTerms, check_name
from edgeproof.agents.live.feeds import Feeds, checked_terms
from edgeproof.agents.live.models import Models
from edgeproof.agents.live.paper.accounts import PaperAccount, find_account, open_account, write_steps
from edgeproof.agents.live.paper.stepper import Saved, Step, Stepper
from edgeproof.agents.live.paper.timing import max_delay
from edgeproof.agents.live.paper.trader import BATCH_SECONDS, FIRST_START
from edgeproof.agents.live.time_limit import TimeLimit
from edgeproof.agents.store import AgentStore, definition_of, to_text
from edgeproof.ai_filters.judge import Ruling
from edgeproof.ai_filters.rules import wallet_evidence
from edgeproof.errors import EmptyPeriodError, InputError, unknown_name
from edgeproof.reports.wording import plain
from edgeproof.results.run import Run
from edgeproof.strategies.base import Strategy

WALLET_EVIDENCE = "wallet-evidence"


def add_shadow(store: AgentStore, agent_name: str, name: str, subject: FilterTerms | Strategy, *, by: str) -> None:
    """It follows the agent from its next step on."""
    check_name(name, "a shadow")
    agent = store.agent(agent_name)
    if isinstance(subject, Strategy):
        if subject.kind != agent.kind:
            raise InputError(f"{agent.name} is of the kind {agent.kind}, and these rules are {subject.kind}.")
        what = dict(zip(("rules", "files"), map(to_text, subject.definition()), strict=True))
    else:
        if not store.strategy(agent.name, agent.definition).has_entries:
            raise InputError(f"{agent.name} is an engine, and has no entries for a gate to judge. Shadow other rules.")
        if subject.gate == WALLET_EVIDENCE and agent.kind != "token_filter":
            raise InputError("The wallet-evidence gate reads a token's buyers, so it needs a token filter.")
        if subject.gate != WALLET_EVIDENCE:
            checked_terms(agent.kind, LiveTerms(check=subject))
        what = {"filter": subject.model_dump_json()}
    with store.db.transaction():
        if store.db.one("SELECT 1 FROM shadows WHERE agent = ? AND name = ?", agent.name, name):
            raise InputError(f"{agent.name} already has a shadow called {name}. Remove it, or choose another name.")
        own = find_account(store, agent.name)
        store.db.insert("shadows", agent=agent.name, name=name, after=own and own.saved.time, **what)
        store.audit(agent.name, by, "shadow added", name)


def remove_shadow(store: AgentStore, agent_name: str, name: str, *, by: str) -> None:
    with store.db.transaction():
        row = shadow_row(store, agent_name, name)
        store.db.run("DELETE FROM shadows WHERE id = ?", row["id"])
        store.db.run("DELETE FROM books WHERE agent = ? AND name = ?", row["agent"], name)
        store.audit(row["agent"], by, "shadow removed", name)


def shadow_rows(store: AgentStore, agent_name: str | None = None) -> list[Any]:
    name = agent_name and store.agent(agent_name).name
    return store.db.all("SELECT * FROM shadows WHERE ? IS NULL OR agent = ? ORDER BY agent, name", name, name)


def shadow_row(store: AgentStore, agent_name: str, name: str) -> Any:
    rows = {row["name"]: row for row in shadow_rows(store, agent_name)}
    if name not in rows:
        raise InputError(f"{agent_name}: {unknown_name('shadow', name, rows)}")
    return rows[name]


def catch_up(store: AgentStore, shadow: Any, feeds: Feeds, models: Models, step_seconds: float) -> None:
    agent = store.agent(shadow["agent"])
    if shadow["filter"]:
        with closing(TimeLimit(step_seconds)) as limit:
            _vote(store, agent, shadow, models, limit, live=not feeds.replayed)
    elif own := find_account(store, agent.name):
        start = own.start if shadow["after"] is None else shadow["after"] + 1
        with store.db.transaction():
            # An account opened for a shadow that was just removed would pass to the next one of its name.
            if not store.db.one("SELECT 1 FROM shadows WHERE id = ?", shadow["id"]):
                return
            account = open_account(store, agent, own.opened_with, start, shadow["name"], definition_of(shadow))
        follow(store, agent, account, feeds, models, step_seconds)


def _vote(store: AgentStore, agent: Agent, shadow: Any, models: Models, limit: TimeLimit, *, live: bool) -> None:
    """Each entry is judged once, from a copy of what the agent saw."""
    sql = (
        "SELECT id, time, payload FROM entries WHERE agent = ? AND time > ? "
        "AND id NOT IN (SELECT entry FROM votes WHERE shadow = ?) ORDER BY time"
    )
    if not (entries := store.db.all(sql, agent.name, shadow["after"] or 0, shadow["id"])):
        return
    terms = FilterTerms.model_validate_json(shadow["filter"])
    if terms.gate == WALLET_EVIDENCE:
        terms = terms.model_copy(update={"gate": wallet_evidence})
    check = limit.run(partial(models.filter, agent, f"shadow {shadow['name']}", terms, live=live))
    assert check is not None
    own = find_account(store, agent.name)
    late_after = max_delay((own and own.spacing) or 0)
    for identity, time, payload in entries:
        if check.is_live_only and not (live and store.now() - time <= late_after):
            ruling = Ruling(None, None, "It is live-only, and by now could know what came of this entry.", "late")
        else:
            ruling = limit.run(partial(check.ruling, json.loads(payload)))
        allows = ruling.approves(json.loads(payload)["signal"]["direction"], terms.min_quality)
        vote, reason = "failed" if ruling.outcome != "ok" else "allow" if allows else "veto", ruling.reason
        store.db.insert("votes", shadow=shadow["id"], entry=identity, vote=vote, reason=plain(reason[:500]))


def failures(run: Run) -> int:
    """Rules that raise stay in cash, which beats an agent that loses."""
    return int((run.decisions["action"] == "failed").sum())


def follow(
    store: AgentStore, agent: Agent, account: PaperAccount, feeds: Feeds, models: Models, step_seconds: float
) -> None:
    """Takes the steps that the agent has taken, with the inputs that it had."""
    own = find_account(store, agent.name)
    if not (own and own.saved.time and feeds.paths(agent)):
        return
    # Read after the agent's own account, so that it has every change of costs up to there.
    account = replace(find_account(store, agent.name, account.name) or account, end=account.end)
    last = min(own.saved.time, account.end or own.saved.time)
    until = min(last, account.costs_hold_until)
    if (account.saved.time or 0) >= until or not account.definition:
        return
    definition, model = account.definition, models.model(agent, account.name, agent.live.model)
    sql = "SELECT time, may_enter, ready FROM steps WHERE book = ? AND time > ? AND time <= ?"
    journal = store.db.all(sql, own.id, account.saved.time or (account.start or 1) - 1, until)
    inputs = {time: (bool(may_enter), ready) for time, may_enter, ready in journal}
    with suppress(EmptyPeriodError), closing(TimeLimit(step_seconds)) as limit:
        strategy, data = limit.run(lambda: store.strategy(agent.name, definition)), feeds.data(agent)
        prepare = partial(Stepper, strategy, data, account.settings, account.saved, account.start, model)
        for steps, saved in limit.each(_batches(limit.run(prepare, FIRST_START), until, inputs)):
            with store.db.transaction():
                write_steps(store, account, steps, saved, 0, {})
                sql = "UPDATE books SET spacing = ?, simulated = ? WHERE id = ?"
                store.db.run(sql, own.spacing, own.simulated, account.id)
    if until < last and (moved := find_account(store, agent.name, account.name)) and moved.saved.time == until:
        follow(store, agent, replace(moved, end=account.end), feeds, models, step_seconds)


def _batches(
    stepper: Stepper, until: int, inputs: Mapping[int, tuple[bool, int | None]]
) -> Generator[tuple[list[Step], Saved]]:
    steps, began = list[Step](), monotonic()
    with closing(stepper.replay):
        for time in stepper.times(until):
            steps.append(stepper.step(time, *inputs.get(time, (False, None))))
            if monotonic() - began > BATCH_SECONDS:
                yield steps, stepper.save()
                steps, began = [], monotonic()
        if steps:
            yield steps, stepper.save()
