"""Paper accounts in the database."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from edgeproof.agents.agent import Agent, SymbolCosts, with_costs
from edgeproof.agents.live.paper.funding import charge_closed
from edgeproof.agents.live.paper.stepper import Saved, Step
from edgeproof.agents.store import AgentStore, definition_of, to_text
from edgeproof.execution.account import Trade
from edgeproof.execution.forward import LatePayment, dump, load
from edgeproof.execution.settings import Settings
from edgeproof.market.clock import NEVER
from edgeproof.strategies.base import Definition

OWN = ""  # the name of an agent's own account, beside those of its shadows


class Pruned(NamedTuple):
    """The steps before `until` have been thinned out. These counts are of the ones that went."""

    until: int = 0
    steps: int = 0
    invested: int = 0


@dataclass(frozen=True)
class PaperAccount:
    id: int
    agent: str
    name: str
    definition: Definition | None  # None follows the agent's versions
    # The settings that it was opened with, and then those with each adoption of costs. Each holds after its time.
    terms: Sequence[tuple[int, Mapping[str, Any]]]
    start: int | None
    end: int | None
    spacing: int | None
    simulated: bool
    replayed: list[str] | None  # the data that it was last replayed on, if it is not live
    saved: Saved
    error: str | None
    pruned: Pruned

    @property
    def opened_with(self) -> Mapping[str, Any]:
        return self.terms[0][1]

    @property
    def settings(self) -> Mapping[str, Any]:
        """For its next step."""
        return self.settings_at(self._next_time)

    def settings_at(self, time: int) -> Mapping[str, Any]:
        return [settings for after, settings in self.terms if after < time][-1]

    @property
    def costs_hold_until(self) -> int:
        """The last step for which `settings` hold."""
        return next((after for after, _ in self.terms if after >= self._next_time), NEVER)

    @property
    def _next_time(self) -> int:
        return (self.start or 1) if self.saved.time is None else self.saved.time + 1


def find_account(store: AgentStore, agent: str, name: str = OWN) -> PaperAccount | None:
    if not (row := store.db.one("SELECT * FROM books WHERE agent = ? AND name = ?", agent, name)):
        return None
    settings = json.loads(row["settings"])
    changes = [(after, with_costs(settings, costs)) for after, costs in _cost_changes(store, agent)]
    return PaperAccount(
        **{key: row[key] for key in ("id", "agent", "name", "start", "end", "spacing", "error")},
        definition=definition_of(row) if row["rules"] else None,
        terms=[(-NEVER, settings), *changes],
        simulated=bool(row["simulated"]),
        replayed=row["replayed"] and json.loads(row["replayed"]),
        saved=load(Saved, row["state"]) if row["state"] else Saved(settings["cash"]),
        pruned=Pruned(**json.loads(row["pruned"] or "{}")),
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
        terms = Settings(**{**settings, "cash": agent.cash}).model_dump(
            exclude={"on_error", "fills"}, exclude_none=True
        )
        store.db.run(sql, agent.name, name, rules, files, to_text(terms), start, end)
        account = find_account(store, agent.name, name)
    assert account is not None
    return _with_adopted_costs(store, agent, account) if name == OWN and agent.live.costs else account


def _with_adopted_costs(store: AgentStore, agent: Agent, account: PaperAccount) -> PaperAccount:
    """The worker takes them up between two steps, so it is known which steps paid which costs."""
    if [costs for _, costs in _cost_changes(store, agent.name)][-1:] == [agent.live.costs]:
        return account
    costs = to_text({symbol: dict(each) for symbol, each in agent.live.costs.items()})
    store.db.run("INSERT OR REPLACE INTO cost_changes VALUES (?, ?, ?)", agent.name, account.saved.time or 0, costs)
    return find_account(store, agent.name) or account


def _cost_changes(store: AgentStore, agent: str) -> list[tuple[int, dict[str, SymbolCosts]]]:
    rows = store.db.all("SELECT after, costs FROM cost_changes WHERE agent = ? ORDER BY after", agent)
    return [(after, {name: SymbolCosts(**each) for name, each in json.loads(text).items()}) for after, text in rows]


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
        texts = {"funding": step.funding and dump(step.funding), "down": step.down, **notes.get(step.time, {})}
        store.db.insert("steps", book=account.id, time=step.time, version=version, **facts, **texts)
        for payment in step.owed_by_closed:
            row, trade = trade_of(store, account, payment)
            charge_closed(trade, payment.usd)
            store.db.run("UPDATE paper_trades SET trade = ? WHERE rowid = ?", dump(trade), row)
        for trade in step.closed:
            store.db.insert("paper_trades", book=account.id, booked_at=step.time, trade=dump(trade))
        for decision in step.decisions:
            store.db.insert("decisions", book=account.id, **decision._asdict(), code=decision.reason.code)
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
