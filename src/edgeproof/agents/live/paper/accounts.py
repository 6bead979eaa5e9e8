"""Paper accounts in the database, and the `Run` that each one amounts to."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from edgeproof.agents.agent import Agent
from edgeproof.agents.live.paper.stepper import Saved, Step
from edgeproof.agents.store import AgentStore, definition_of, to_text
from edgeproof.execution.account import Trade, trade_columns
from edgeproof.execution.forward import dump, load
from edgeproof.execution.settings import Settings
from edgeproof.market.clock import iso
from edgeproof.notices import Notice
from edgeproof.results.builder import build_run, with_warnings
from edgeproof.results.run import Recipe, Run
from edgeproof.results.warnings import stale_fills_warning
from edgeproof.strategies.base import Definition

OWN = ""  # the name of an agent's own account, beside those of its shadows
_ASSUMPTIONS = Notice(
    "paper_assumptions",
    "A paper record makes a backtest's assumptions about data and costs. A backtest's warnings list them.",
)


@dataclass(frozen=True)
class PaperAccount:
    id: int
    agent: str
    name: str
    definition: Definition | None  # None follows the agent's versions
    settings: Mapping[str, Any]  # fixed when it was opened, so that its whole record is on the same terms
    start: int | None
    end: int | None
    spacing: int | None
    simulated: bool
    replayed: list[str] | None  # the data that it was last replayed on, if it is not live
    saved: Saved
    error: str | None


def find_account(store: AgentStore, agent: str, name: str = OWN) -> PaperAccount | None:
    if not (row := store.db.one("SELECT * FROM books WHERE agent = ? AND name = ?", agent, name)):
        return None
    settings = json.loads(row["settings"])
    return PaperAccount(
        **{key: row[key] for key in ("id", "agent", "name", "start", "end", "spacing", "error")},
        definition=definition_of(row) if row["rules"] else None,
        settings=settings,
        simulated=bool(row["simulated"]),
        replayed=row["replayed"] and json.loads(row["replayed"]),
        saved=load(Saved, row["state"]) if row["state"] else Saved(settings["cash"]),
    )


def open_account(
    store: AgentStore,
    agent: Agent,
    settings: Mapping[str, Any],
    start: int | None,
    name: str = OWN,
    definition: Definition | None = None,
    end: int | None = None,
) -> PaperAccount:
    """The account of this name, which is made on these terms if there is none yet."""
    if not (account := find_account(store, agent.name, name)):
        rules, files = map(to_text, definition) if definition else (None, None)
        sql = (
            "INSERT OR IGNORE INTO books (agent, name, rules, files, settings, start, end) VALUES (?, ?, ?, ?, ?, ?, ?)"
        )
        # With the defaults spelled out, since a later release may have others.
        terms = Settings(**{**settings, "cash": agent.cash}).model_dump(exclude={"on_error"}, exclude_none=True)
        store.db.run(sql, agent.name, name, rules, files, to_text(terms), start, end)
        account = find_account(store, agent.name, name)
    assert account is not None
    return account


def write_steps(
    store: AgentStore,
    account: PaperAccount,
    steps: Sequence[Step],
    saved: Saved,
    version: int,
    notes: Mapping[int, Mapping[str, str]],
) -> None:
    """Call it inside a transaction. `notes` has the vetoes and the checkpoint of the steps that have any."""
    for step in steps:
        facts = {"may_enter": step.may_enter, "ready": step.ready, "equity": step.equity, "invested": step.invested}
        store.db.insert("steps", book=account.id, time=step.time, version=version, **facts, **notes.get(step.time, {}))
        for trade in step.closed:
            store.db.insert("paper_trades", book=account.id, booked_at=step.time, trade=dump(trade))
        for decision in step.decisions:
            store.db.run("INSERT INTO decisions VALUES (?, ?, ?, ?, ?, ?)", account.id, *decision)
    store.db.run("UPDATE books SET time = ?, state = ?, error = NULL WHERE id = ?", saved.time, dump(saved), account.id)


def closed_trades(store: AgentStore, account: PaperAccount, after: int = 0) -> list[Trade]:
    rows = store.db.all(
        "SELECT trade FROM paper_trades WHERE book = ? AND booked_at > ? ORDER BY rowid", account.id, after
    )
    return [load(Trade, text) for (text,) in rows]


def troubles(store: AgentStore, book: PaperAccount) -> list[str]:
    """Rules that never get to decide stay in cash, and their flat record would pass for caution."""
    notes, funnel = [], book.saved.funnel
    sql = "SELECT count(*), max(time), reason, detail FROM decisions WHERE book = ? AND action = 'failed'"
    ((count, time, reason, detail),) = store.db.all(sql, book.id)
    if count:
        notes.append(f"Decisions that failed: {count:,}. The latest, at {iso(time)}: {reason}: {detail[:200]}")
    if funnel.get("asked") == funnel.get("warming_up", 0) > 0:
        notes.append("It has not finished warming up: it asks for more history than it has had.")
    if stale := book.saved.stale_fills:
        notes.append(stale_fills_warning(stale, "the haircut"))
    return notes


def paper_run(store: AgentStore, agent: str, name: str = OWN) -> Run | None:
    """A book's record so far, or None before its first step."""
    owner = store.agent(agent)
    with store.reading():
        if not (book := find_account(store, owner.name, name)):
            return None
        sql = "SELECT time, equity, invested FROM steps WHERE book = ? AND equity IS NOT NULL ORDER BY time"
        if not (steps := store.db.all(sql, book.id)):
            return None
        trades = sorted(
            [*closed_trades(store, book), *book.saved.positions.values()],
            key=lambda trade: (trade.entry_time, trade.symbol),
        )
        decisions = store.db.all("SELECT time, symbol, action, reason, detail FROM decisions WHERE book = ?", book.id)
        notes = troubles(store, book)
    times, equity, invested = zip(*steps, strict=True)
    saved = book.saved
    coverage_pct = min(100.0, 100 * len(times) / (round((times[-1] - times[0]) / (book.spacing or 1)) + 1))
    if book.error:
        notes.append(Notice("last_step_failed", f"The last step, after {iso(times[-1])}, failed: {book.error}"))
    if book.replayed:
        text = "This record includes replayed data, so it is partly or wholly a backtest."
        notes.append(Notice("replayed_data", text))
    run = build_run(
        strategy=f"{owner.name} {name}".strip(),
        kind=owner.kind,
        recipe=Recipe((book.definition or owner.definition).rules, book.settings, None, {}),
        cash=book.settings["cash"],
        start=min(times[0], trades[0].entry_time) if trades else times[0],
        times=times,
        equity=equity,
        trades=trade_columns(trades, saved.closing),
        coverage_pct=coverage_pct,
        simulated=book.simulated,
        wiped_out=saved.wiped_out,
        decisions=decisions,
        funnel=saved.funnel,
        time_in_position_pct=100 * sum(invested) / len(invested),
        warnings=[_ASSUMPTIONS],
        figures={"stale_fills": saved.stale_fills} if owner.kind == "token_filter" else {},
    )
    return with_warnings(run, *notes)
