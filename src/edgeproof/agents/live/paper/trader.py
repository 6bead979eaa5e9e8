"""Moves an agent's paper account forward. Each step is saved whole, with its trades and its messages, or not at all."""

import json
import time as stopwatch
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from edgeproof.agents import history
from edgeproof.agents.agent import Agent
from edgeproof.agents.live.announcements import Announcer
from edgeproof.agents.live.paper.accounts import PaperAccount, trade_of, write_steps
from edgeproof.agents.live.paper.entries import EntryRecorder
from edgeproof.agents.live.paper.stepper import Step, Stepper
from edgeproof.agents.live.paper.timing import Stragglers, max_delay
from edgeproof.agents.store import AgentStore, to_text
from edgeproof.errors import EmptyPeriodError
from edgeproof.execution import events
from edgeproof.execution.entry_filter import EntryFilter
from edgeproof.execution.forward import dump
from edgeproof.llm.model import Model
from edgeproof.market.clock import DAY, NEVER
from edgeproof.strategies.base import Strategy

# Steps in which nothing happens share a transaction for up to this long.
_BATCH_SECONDS = 0.25


@dataclass
class PaperTrader:
    store: AgentStore
    agent: Agent
    account: PaperAccount
    strategy: Strategy
    announcer: Announcer
    stragglers: Stragglers | None  # None in a replay, which waits for nothing
    replayed: Sequence[str]  # empty if it is live

    @property
    def live(self) -> bool:
        return self.announcer.live

    def advance(self, data: Any, model: Model | None, check: EntryFilter | None) -> bool:
        """Takes every step that the data has. False if it stopped early, because the agent was changed."""
        account = self.account
        entries = EntryRecorder(self.store, self.agent.name, account.saved.time, check, live=self.live)
        try:
            stepper = Stepper(self.strategy, data, account.settings, account.saved, account.start, model, entries)
        except EmptyPeriodError:
            return True
        with closing(stepper.replay):
            return self._take_steps(stepper, entries)

    def _take_steps(self, stepper: Stepper, entries: EntryRecorder) -> bool:
        store, account = self.store, self.account
        series, spacing = stepper.replay.steps_with_data()
        # Just after an outage, the gap is all that there is to measure snapshots by. Candles know their interval.
        usual = (account.spacing or spacing) if self.agent.kind == "token_filter" else spacing
        late_after = max_delay(min(spacing, usual))
        until = self.stragglers.until(series, store.now(), late_after // 2) if self.stragglers else NEVER
        replayed = to_text(self.replayed) if self.replayed else None
        sql = "UPDATE books SET spacing = ?, simulated = simulated OR ?, replayed = coalesce(?, replayed) WHERE id = ?"
        steps: list[Step] = []
        notes: dict[int, dict[str, str]] = {}
        previous, began = account.saved.time, stopwatch.monotonic()

        def commit() -> None:
            saved = stepper.save()
            with store.db.transaction():
                store.db.run(sql, usual, stepper.replay.simulated, replayed, account.id)
                write_steps(store, account, steps, saved, self.agent.version, notes)
                self._write_outcomes(steps, entries, late_after)
            steps.clear()
            notes.clear()

        for time in stepper.times(until):
            notes[time] = {"checkpoint": dump(stepper.save())} if previous and previous // DAY < time // DAY else {}
            is_late = self.live and store.now() - time > late_after
            step = stepper.step(time, not (self.agent.paused or is_late), store.now if self.live else None)
            steps.append(step)
            if entries.vetoes:
                notes[time]["vetoes"] = json.dumps(entries.vetoes)
                entries.vetoes.clear()
            entries.after_step(time, spacing, stepper.replay.price)
            previous = time
            if step.instructions or step.closed or stopwatch.monotonic() - began > _BATCH_SECONDS:
                commit()
                began, now = stopwatch.monotonic(), store.agent(self.agent.name)
                if (now.version, now.paused) != (self.agent.version, self.agent.paused):
                    return False
        if steps:
            commit()
        return True

    def _write_outcomes(self, steps: Sequence[Step], entries: EntryRecorder, late_after: int) -> None:
        store, name = self.store, self.agent.name
        entries.save()
        # An agent with a file of real trades keeps that as the history that reviews read.
        keeps_history = store.agent(name).history_from != "file"
        if keeps_history and self.account.saved.time is None:
            history.forget_backtest(store, name)
            history.add_trades(store, name, [], "worker")
        for step in steps:
            self.announcer.step(self.agent, step, late_after)
            for event in step.events:
                if isinstance(event, events.Cancelled):
                    entries.cancelled(event, step.time)
            for payment in step.owed_by_closed:
                _, trade = trade_of(store, self.account, payment)
                entries.closed(trade)
                history.restate_paper_trade(store, name, trade)
            for trade in step.closed:
                features = entries.closed(trade)
                if keeps_history:
                    history.add_paper_trade(store, name, trade, features)
            if keeps_history and step.time % DAY == 0 and step.equity is not None:
                self._write_day(step.time - DAY, step.equity)

    def _write_day(self, start: int, final_equity: float) -> None:
        first = self.store.db.one("SELECT equity FROM steps WHERE book = ? AND time = ?", self.account.id, start)
        if first and first["equity"]:
            history.add_days(self.store, self.agent.name, {start: 100 * (final_equity / first["equity"] - 1)}, "worker")
