"""Paper accounts in the database."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from edgeproof.agents.agent import Agent
from edgeproof.agents.live.paper.funding import charge_closed
from edgeproof.agents.live.paper.stepper import Saved, Step
from edgeproof.agents.store import AgentStore, definition_of, to_text
from edgeproof.execution.account import Trade
from edgeproof.execution.forward import LatePayment, dump, load
from edgeproof.execution.settings import Settings
from edgeproof.strategies.base import Definition

OWN = ""  # the name of an agent's own account, beside those of its shadows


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
        texts = {"funding": step.funding and dump(step.funding), **notes.get(step.time, {})}
        store.db.insert("steps", book=account.id, time=step.time, version=version, **facts, **texts)
        for payment in step.owed_by_closed:
            row, trade = trade_of(store, account, payment)
            charge_closed(trade, payment.usd)
            store.db.run("UPDATE paper_trades SET trade = ? WHERE rowid = ?", dump(trade), row)
        for trade in step.closed:
            store.db.insert("paper_trades", book=account.id, booked_at=step.time, trade=dump(trade))
        for decision in step.decisions:
            store.db.run("INSERT INTO decisions VALUES (?, ?, ?, ?, ?, ?)", account.id, *decision)
    store.db.run("UPDATE books SET time = ?, state = ?, error = NULL WHERE id = ?", saved.time, dump(saved), account.id)


def trade_of(store: AgentStore, account: PaperAccount, payment: LatePayment) -> tuple[int, Trade]:
    """The closed trade that owes it, and its row."""
    sql = (
        "SELECT rowid, trade FROM paper_trades WHERE book = ? AND json_extract(trade, '$.symbol') = ? "
        "AND json_extract(trade, '$.entry_time') = ? ORDER BY rowid DESC LIMIT 1"
    )
    ((row, text),) = store.db.all(sql, account.id, payment.symbol, payment.entry_time)
    return row, load(Trade, text)


def closed_trades(store: AgentStore, account: PaperAccount, after: int = 0) -> list[Trade]:
    rows = store.db.all(
        "SELECT trade FROM paper_trades WHERE book = ? AND booked_at > ? ORDER BY rowid", account.id, after
    )
    return [load(Trade, text) for (text,) in rows]
