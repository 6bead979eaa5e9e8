"""Does a backtest of an agent's recorded inputs and rule versions give what the worker did?"""

import json
import math
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, fields, replace
from functools import cache, partial
from itertools import groupby, zip_longest
from pathlib import Path
from typing import Any

from edgeproof.agents.agent import Agent
from edgeproof.agents.live.feeds import family_of
from edgeproof.agents.live.models import Models
from edgeproof.agents.live.paper.accounts import closed_trades, find_account
from edgeproof.agents.live.paper.funding import StepFunding, as_journalled, charge_closed
from edgeproof.agents.live.paper.market import recorded_candles, recorded_feeds
from edgeproof.agents.live.paper.stepper import Saved, Stepper, stand_in
from edgeproof.agents.store import AgentStore
from edgeproof.agents.workspace import Workspace
from edgeproof.errors import EmptyPeriodError, NotEnoughDataError
from edgeproof.execution.account import Trade
from edgeproof.execution.entry_filter import Entry
from edgeproof.execution.forward import load
from edgeproof.llm.model import Model
from edgeproof.market.candles.series import Candles
from edgeproof.market.clock import iso
from edgeproof.notices import Notice
from edgeproof.strategies.base import Strategy

_MOST_LISTED = 50


@dataclass
class Parity:
    agent: str
    start: str
    steps: int = 0
    trades: int = 0
    steps_without_data: int = 0  # earlier ones, whose data or journal is no longer kept
    difference_count: int = 0
    differences: list[str] = field(default_factory=list)

    def differs(self, time: int, what: str) -> None:
        self.difference_count += 1
        if len(self.differences) < _MOST_LISTED:
            self.differences.append(f"{iso(time)}: {what}")


@dataclass
class _RecordedVetoes:
    vetoes: Mapping[str, str]

    def veto(self, entry: Entry) -> str | None:
        return self.vetoes.get(entry.id)

    def warnings(self) -> list[Notice]:
        return []


def parity(workspace: Workspace, store: AgentStore, name: str, paths: Sequence[Path] = ()) -> Parity:
    """It calls no model. Where old data has been pruned, it starts from the first day that still has all of its own."""
    agent = store.agent(name)
    with closing(Models(workspace, store.now, offline=True)) as models:
        return _compare(workspace, store, agent, paths, models.model(agent, "parity", agent.live.model))


def _compare(
    workspace: Workspace, store: AgentStore, agent: Agent, paths: Sequence[Path], model: Model | None
) -> Parity:
    with store.reading():
        account = find_account(store, agent.name)
        if not account or account.saved.time is None:
            raise NotEnoughDataError(f"{agent.name} has taken no step yet. Run `edgeproof worker` first.")
        journal = store.db.all("SELECT * FROM steps WHERE book = ? ORDER BY time", account.id)
        feeds = recorded_feeds(workspace, account, paths)
        charged = {row["time"]: load(StepFunding, row["funding"]) for row in journal if row["funding"]}
        if family_of(agent.kind) == "candles":
            markets = recorded_candles(feeds, agent)
            data: Any = {name: Candles(as_journalled(each, charged.items())) for name, each in markets.items()}
        else:
            data = feeds.data(agent)

        @cache
        def rules(version: int, is_down: bool) -> Strategy:
            then = replace(agent, definition=store.version(agent.name, version))
            own = partial(store.strategy, agent.name, then.definition)
            return stand_in(then, own) if is_down else own()

        def stepper_at(row: Any, saved: Saved, vetoes: _RecordedVetoes | None = None) -> Stepper:
            strategy, down = rules(row["version"], bool(row["down"])), row["down"]
            return Stepper(strategy, data, account.settings_at(row["time"]), saved, account.start, model, vetoes, down)

        skipped, saved = 0, Saved(account.settings["cash"])
        with closing(stepper_at(journal[0], saved).replay) as probe:
            if (first := max(probe.first, account.pruned.until)) > journal[0]["time"]:
                skipped = next((at for at, row in enumerate(journal) if row["checkpoint"] and row["time"] >= first), -1)
                if skipped < 0:
                    raise NotEnoughDataError(f"The data for {agent.name}'s steps is gone. Name a copy with --data.")
                saved = load(Saved, journal[skipped]["checkpoint"])
        theirs = closed_trades(store, account, saved.time or 0)

    earlier = skipped + account.pruned.steps
    result = Parity(agent.name, iso(journal[skipped]["time"]), len(journal) - skipped, len(theirs), earlier)
    vetoes = _RecordedVetoes(
        {key: why for row in journal if row["vetoes"] for key, why in json.loads(row["vetoes"]).items()}
    )
    ours: list[Trade] = []
    for _, group in groupby(
        journal[skipped:], lambda row: (row["version"], bool(row["down"]), account.settings_at(row["time"]))
    ):
        rows = {row["time"]: row for row in group}
        with suppress(EmptyPeriodError):
            stepper = stepper_at(next(iter(rows.values())), saved, vetoes)
            with closing(stepper.replay):
                _retrace(stepper, rows, charged, ours, result)
                saved = stepper.save()
        for time in rows:
            result.differs(time, "the worker took a step that is not in the data")
    for mine, recorded in zip_longest(ours, theirs):
        if not _same(mine, recorded):
            result.differs(
                (mine or recorded).entry_time, f"the worker has {_told(recorded)}, and the backtest {_told(mine)}"
            )
    return result


def _retrace(
    stepper: Stepper, rows: dict[int, Any], charged: Mapping[int, StepFunding], closed: list[Trade], result: Parity
) -> None:
    """Takes out of `rows` each step that it meets, and adds to `closed`."""
    for time in stepper.times(max(rows)):
        if (row := rows.pop(time, None)) is None:
            result.differs(time, "the data has a step that the worker did not take")
            row = {"may_enter": True, "ready": None, "equity": None}
        step = stepper.step(time, bool(row["may_enter"]), row["ready"], charged.get(time, StepFunding()))
        for payment in step.owed_by_closed:
            for trade in closed:
                if (trade.symbol, trade.entry_time) == (payment.symbol, payment.entry_time):
                    charge_closed(trade, payment.usd)
        closed += step.closed
        if None not in (step.equity, row["equity"]) and not math.isclose(step.equity or 0, row["equity"], rel_tol=1e-9):
            result.differs(time, f"equity is {row['equity']:.6f} for the worker, and {step.equity:.6f} in the backtest")


def _same(mine: Trade | None, recorded: Trade | None) -> bool:
    """Another release may have added up the same amounts in another order."""
    if mine is None or recorded is None:
        return False
    pairs = [(getattr(mine, each.name), getattr(recorded, each.name)) for each in fields(Trade) if each.compare]
    return all(
        math.isclose(ours, theirs, rel_tol=1e-9) if isinstance(ours, float) else ours == theirs
        for ours, theirs in pairs
    )


def _told(trade: Trade | None) -> str:
    if trade is None:
        return "no trade"
    return (
        f"{trade.symbol} from {iso(trade.entry_time)} at {trade.entry_price:.8g}, {trade.reason}, PnL {trade.pnl():.6f}"
    )
