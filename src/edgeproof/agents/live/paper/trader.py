"""Moves an agent's paper account forward. Each step is saved whole, with its trades and its messages, or not at all."""

from __future__ import annotations

import json
import time as stopwatch
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, field
from typing import Any

from edgeproof.agents import history
from edgeproof.agents.agent import Agent
from edgeproof.agents.live.messages import announce
from edgeproof.agents.live.paper.accounts import PaperAccount, write_steps
from edgeproof.agents.live.paper.stepper import Step, Stepper
from edgeproof.agents.live.paper.timing import Stragglers, max_delay
from edgeproof.agents.store import AgentStore, to_text
from edgeproof.ai_filters.payload import payload_of
from edgeproof.errors import EdgeproofError, EmptyPeriodError, ServiceError
from edgeproof.execution import events
from edgeproof.execution.account import SIDE_NAMES, Trade
from edgeproof.execution.entry_filter import Entry, EntryFilter
from edgeproof.execution.forward import dump
from edgeproof.llm.model import Model
from edgeproof.market.clock import DAY, HOUR, NEVER, floor_time
from edgeproof.strategies.base import Strategy

_ANNOUNCED = (events.Opened, events.ScaledOut, events.Closed, events.Cancelled)
# Steps in which nothing happens share a transaction for up to this long.
_BATCH_SECONDS = 0.25


@dataclass
class EntryRecorder:
    """Runs the pre-trade check, and keeps what the journal and the shadows need of each entry."""

    check: EntryFilter | None
    live: bool
    vetoes: dict[str, str] = field(default_factory=dict)
    entries: list[dict[str, Any]] = field(default_factory=list)

    def veto(self, entry: Entry) -> str | None:
        try:
            reason = self.check.veto(entry) if self.check else None
        except EdgeproofError as error:
            # Live, nothing that befalls the check may hold up the exits.
            if not (self.live or isinstance(error, ServiceError)):
                raise
            reason = f"the check failed: {error}"
        if reason is None:
            self.entries.append(
                {"id": entry.id, "time": entry.time, "symbol": entry.symbol, "payload": to_text(payload_of(entry))}
            )
        else:
            self.vetoes[entry.id] = reason
        return reason

    def warnings(self) -> list[str]:
        return []


@dataclass
class PaperTrader:
    store: AgentStore
    agent: Agent
    account: PaperAccount
    strategy: Strategy
    live: bool
    send: bool  # whether its messages go to the webhook
    stragglers: Stragglers = field(default_factory=Stragglers)
    replayed: Sequence[str] = ()
    on_problem: Callable[[str], object] = lambda problem: None

    def advance(self, data: Any, model: Model | None, check: EntryFilter | None) -> bool:
        """Takes every step that the data has. False if it stopped early, because the agent was changed."""
        recorder, account = EntryRecorder(check, self.live), self.account
        try:
            stepper = Stepper(
                self.strategy,
                data,
                account.settings,
                account.saved,
                account.start,
                model,
                recorder if self.strategy.has_entries else None,
            )
        except EmptyPeriodError:
            return True
        with closing(stepper.replay):
            return self._take_steps(stepper, recorder)

    def _take_steps(self, stepper: Stepper, recorder: EntryRecorder) -> bool:
        store, account = self.store, self.account
        series, spacing = stepper.replay.steps_with_data()
        # Just after an outage, the gap is all that there is to measure snapshots by. Candles know their interval.
        usual = (account.spacing or spacing) if self.agent.kind == "token_filter" else spacing
        late_after = max_delay(min(spacing, usual))
        until = self.stragglers.until(series, store.now(), late_after // 2) if self.live else NEVER
        replayed = to_text(self.replayed) if self.replayed else None
        sql = "UPDATE books SET spacing = ?, simulated = simulated OR ?, replayed = coalesce(?, replayed) WHERE id = ?"
        watched = self._watched()
        steps: list[Step] = []
        notes: dict[int, dict[str, str]] = {}
        prices: dict[str, float | None] = {}
        previous, began = account.saved.time, stopwatch.monotonic()

        def commit() -> None:
            saved = stepper.save()
            with store.db.transaction():
                store.db.run(sql, usual, stepper.replay.simulated, replayed, account.id)
                write_steps(store, account, steps, saved, self.agent.version, notes)
                self._write_outcomes(steps, recorder.entries, prices, late_after)
            for pending in (steps, notes, prices, recorder.entries):
                pending.clear()

        for time in stepper.times(until):
            note = {"checkpoint": dump(stepper.save())} if previous and previous // DAY < time // DAY else {}
            is_late = self.live and store.now() - time > late_after
            steps.append(
                step := stepper.step(time, not (self.agent.paused or is_late), store.now if self.live else None)
            )
            notes[time] = note | ({"vetoes": json.dumps(recorder.vetoes)} if recorder.vetoes else {})
            recorder.vetoes.clear()
            watched += [
                (entry["id"], entry["symbol"], time, json.loads(entry["payload"])["signal"]["prices"]["currentPrice"])
                for entry in recorder.entries
                if entry["time"] == time
            ]
            while watched and time >= watched[0][2] + HOUR:
                identity, symbol, entered, price = watched.pop(0)
                later = stepper.replay.price(symbol) if time < entered + HOUR + spacing else None
                prices[identity] = None if later is None else 100 * (later / price - 1)
            previous = time
            if step.instructions or step.closed or stopwatch.monotonic() - began > _BATCH_SECONDS:
                commit()
                began, now = stopwatch.monotonic(), store.agent(self.agent.name)
                if (now.version, now.paused) != (self.agent.version, self.agent.paused):
                    return False
        if steps:
            commit()
        return True

    def _watched(self) -> list[tuple[str, str, int, float]]:
        """The entries that are not yet an hour old."""
        sql = (
            "SELECT id, symbol, time, json_extract(payload, '$.signal.prices.currentPrice') FROM entries "
            "WHERE agent = ? AND time > ? ORDER BY time"
        )
        return list(map(tuple, self.store.db.all(sql, self.agent.name, (self.account.saved.time or 0) - HOUR)))

    def _write_outcomes(
        self, steps: Sequence[Step], entries: Sequence[dict[str, Any]], prices: dict[str, float | None], late_after: int
    ) -> None:
        store, name = self.store, self.agent.name
        for entry in entries:
            store.db.insert("entries", agent=name, **entry)
        for identity, change_pct in prices.items():
            store.db.run("UPDATE entries SET next_hour_pct = ? WHERE agent = ? AND id = ?", change_pct, name, identity)
        # An agent with a file of real trades keeps that as the history that reviews read.
        keeps_history = store.agent(name).history_from != "file"
        if keeps_history and self.account.saved.time is None:
            history.forget_backtest(store, name)
            history.add_trades(store, name, [], "worker")
        for step in steps:
            self._announce(step, late_after)
            for event in step.events:
                if isinstance(event, events.Cancelled):
                    self._settle_entry(event.symbol, step.time, "cancelled = ?", True)
                elif isinstance(event, events.Error):
                    self._announce_error(step.time, event)
            for trade in step.closed:
                payload = self._settle_entry(trade.symbol, trade.entry_time + 1, "pnl = ?", trade.pnl())
                if keeps_history:
                    history.add_trades(store, name, [_as_history(trade, payload)], "worker")
            if keeps_history and step.time == floor_time(step.time, DAY) and step.equity is not None:
                before = store.db.one(
                    "SELECT equity FROM steps WHERE book = ? AND time = ?", self.account.id, step.time - DAY
                )
                if before and before[0]:
                    history.add_days(store, name, {step.time - DAY: 100 * (step.equity / before[0] - 1)}, "worker")

    def _settle_entry(self, symbol: str, before: int, assignment: str, value: Any) -> dict[str, Any]:
        """Notes what came of the symbol's latest entry, and gives its payload."""
        sql = (
            "SELECT rowid, payload FROM entries WHERE agent = ? AND symbol = ? AND time < ? ORDER BY time DESC LIMIT 1"
        )
        if not (row := self.store.db.one(sql, self.agent.name, symbol, before)):
            return {}
        self.store.db.run(f"UPDATE entries SET {assignment} WHERE rowid = ?", value, row[0])
        payload: dict[str, Any] = json.loads(row[1])
        return payload

    def _announce(self, step: Step, late_after: int) -> None:
        happened = [
            (event.symbol, event.type, {"filled_at" if key == "time" else key: it for key, it in asdict(event).items()})
            for event in step.events
            if isinstance(event, _ANNOUNCED)
        ]
        ordered = [(symbol, action, terms) for _, symbol, action, terms in step.instructions]
        for number, (symbol, action, terms) in enumerate([*happened, *ordered]):
            stale_at = step.time + late_after if self.live and action == "open" else None
            about = {"symbol": symbol, "version": self.agent.version, "replay": not self.live, **terms}
            announce(
                self.store,
                self.agent.name,
                step.time,
                action,
                (symbol, number),
                stale_at=stale_at,
                send=self.send,
                **about,
            )

    def _announce_error(self, time: int, error: events.Error) -> None:
        """Once an hour for each symbol and type of error, since its text may differ at every step."""
        name, key = self.agent.name, (error.symbol, self.agent.version, error.message.partition(":")[0])
        about = {"symbol": error.symbol, "version": self.agent.version, "replay": not self.live}
        hour, message = floor_time(time, HOUR), error.message[:4000]
        if announce(self.store, name, hour, "error", key, stale_at=None, send=self.send, **about, message=message):
            self.on_problem(f"{name}: {message}")


def _as_history(trade: Trade, payload: dict[str, Any]) -> dict[str, Any]:
    known = {
        key: getattr(trade, key) for key in ("symbol", "entry_time", "exit_time", "entry_price", "exit_price", "reason")
    }
    result = {"pnl": trade.pnl(), "return_pct": 100 * trade.pnl() / trade.stake}
    return {**known, **result, "side": SIDE_NAMES[trade.side], "features": payload.get("additionalIndicators", {})}
