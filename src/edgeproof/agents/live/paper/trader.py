"""Moves an agent's paper account forward. Each step is saved whole, with its trades and its messages, or not at all."""

import json
import time as stopwatch
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from edgeproof.agents import history
from edgeproof.agents.agent import Agent
from edgeproof.agents.live.announcements import Announcer
from edgeproof.agents.live.paper.accounts import PaperAccount, trade_of, write_steps
from edgeproof.agents.live.paper.entries import EntryRecorder
from edgeproof.agents.live.paper.stepper import Saved, Step, Stepper
from edgeproof.agents.live.paper.timing import Stragglers, max_delay
from edgeproof.agents.live.time_limit import TimeLimit
from edgeproof.agents.store import AgentStore, to_text
from edgeproof.execution import events
from edgeproof.execution.entry_filter import EntryFilter
from edgeproof.execution.forward import dump
from edgeproof.llm.model import Model
from edgeproof.market.clock import DAY, NEVER
from edgeproof.strategies.base import Strategy

# Steps in which nothing happens share a transaction for up to this long.
BATCH_SECONDS = 0.25
# The first start reads all the data, and has the full look-ahead check.
FIRST_START = 5


class _Batch(NamedTuple):
    steps: list[Step]
    notes: dict[int, dict[str, str]]
    saved: Saved


@dataclass
class PaperTrader:
    """The strategy runs under the time limit, and only this thread writes. A step that is given up leaves nothing."""

    store: AgentStore
    agent: Agent
    account: PaperAccount
    announcer: Announcer
    limit: TimeLimit
    stragglers: Stragglers | None  # None in a replay, which waits for nothing
    replayed: Sequence[str]  # empty if it is live
    has_stepped: bool = False
    _is_prepared: bool = False

    @property
    def live(self) -> bool:
        return self.announcer.live

    @property
    def has_started(self) -> bool:
        return self._is_prepared or self.account.saved.time is not None

    def advance(
        self,
        strategy: Strategy,
        data: Any,
        model: Model | None = None,
        check: EntryFilter | None = None,
        down: str | None = None,
    ) -> bool:
        """Takes every step that the data has. False if it stopped early, because the agent was changed."""
        store, account = self.store, self.account
        entries = EntryRecorder(store, self.agent.name, account.saved.time, check, live=self.live)
        prepare = partial(Stepper, strategy, data, account.settings, account.saved, account.start, model, entries, down)
        stepper = self.limit.run(prepare, 1 if self.live and self.has_started else FIRST_START)
        self._is_prepared = True
        series, spacing = stepper.replay.steps_with_data()
        # Just after an outage, the gap is all that there is to measure snapshots by. Candles know their interval.
        usual = (account.spacing or spacing) if self.agent.kind == "token_filter" else spacing
        late_after = max_delay(min(spacing, usual))
        until = self.stragglers.until(series, store.now(), late_after // 2) if self.stragglers else NEVER
        replayed = to_text(self.replayed) if self.replayed else None
        sql = "UPDATE books SET spacing = ?, simulated = simulated OR ?, replayed = coalesce(?, replayed) WHERE id = ?"
        for steps, notes, saved in self.limit.each(self._batches(stepper, entries, until, spacing, late_after)):
            with store.db.transaction():
                store.db.run(sql, usual, stepper.replay.simulated, replayed, account.id)
                write_steps(store, account, steps, saved, self.agent.version, notes)
                self._write_outcomes(steps, entries, late_after)
            self.has_stepped, now = True, store.agent(self.agent.name)
            if (now.version, now.paused) != (self.agent.version, self.agent.paused):
                return False
        return True

    def _batches(
        self, stepper: Stepper, entries: EntryRecorder, until: int, spacing: int, late_after: int
    ) -> Generator[_Batch]:
        steps: list[Step] = []
        notes: dict[int, dict[str, str]] = {}
        previous, began, clock = self.account.saved.time, stopwatch.monotonic(), self.store.now
        with closing(stepper.replay):
            for time in stepper.times(until):
                # A replay leaves the rest of its data for when the strategy has been mended.
                if stepper.down and not self.live and not stepper.replay.account.positions:
                    break
                notes[time] = {"checkpoint": dump(stepper.save())} if previous and previous // DAY < time // DAY else {}
                is_late = self.live and clock() - time > late_after
                steps.append(
                    step := stepper.step(time, not (self.agent.paused or is_late), clock if self.live else None)
                )
                if entries.vetoes:
                    notes[time]["vetoes"] = json.dumps(entries.vetoes)
                    entries.vetoes.clear()
                entries.after_step(time, spacing, stepper.replay.price)
                previous = time
                if step.instructions or step.closed or stopwatch.monotonic() - began > BATCH_SECONDS:
                    yield _Batch(steps, notes, stepper.save())
                    steps, notes, began = [], {}, stopwatch.monotonic()
            if steps:
                yield _Batch(steps, notes, stepper.save())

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
