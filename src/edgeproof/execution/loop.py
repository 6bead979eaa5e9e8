"""The one loop: it moves a trader through time."""

import threading
from collections.abc import Callable
from typing import NamedTuple, Protocol

from edgeproof.errors import exit_as_error
from edgeproof.execution.account import Account
from edgeproof.execution.events import Done, Event, Progress
from edgeproof.execution.logbook import Logbook
from edgeproof.market.clock import Floats, Times, iso, to_datetime
from edgeproof.notices import Notice
from edgeproof.results.builder import with_warnings
from edgeproof.results.run import Recipe, Run

Listener = Callable[[Event], object]


class Summary(NamedTuple):
    """The few figures by which runs are ranked. Each is what the whole `Run` would say."""

    equity: Floats  # the last that was known at each mark
    return_pct: float
    max_drawdown_pct: float
    trades: int
    simulated: bool
    recipe: Recipe


class Replay(Protocol):
    """A trader joined to its history. The replay sees all of it; the trader gets one view at a time."""

    account: Account
    logbook: Logbook
    first: int
    last: int

    def step(self, time: int) -> None:
        """Hands the trader what was known at `time`."""

    def advance(self, time: int, until: int, interrupt: threading.Event) -> int:
        """Takes the step at `time`, and may go on to `until`. Gives the time of the last step that it took.

        It must stop after a step that has events to send, and should once `interrupt` is set.
        """
        self.step(time)
        return time

    def next_step(self, time: int) -> int:
        """The next time at which a live trader would step."""

    def next_event(self, time: int) -> int:
        """The next of those at which anything can happen. Too early is harmless; too late is a bug."""

    def record(self, time: int, *, complete: bool) -> Run:
        """The run up to `time`, with equity filled in for the steps that were skipped."""

    def summary(self, marks: Times) -> Summary | None:
        """Does all that a `Loop` would, but builds no `Run`. A kind that needs a `Loop` does nothing here."""
        return None

    def steps_with_data(self) -> tuple[list[Times], int]:
        """For each series that the strategy needs, the times at which it has data; and their usual spacing."""

    def close(self) -> None:
        """Lets go of whatever the strategy needed while it ran."""


class Loop:
    """Runs a replay once. Any thread, and any listener, may cancel it or look at the run so far."""

    def __init__(
        self,
        replay: Replay,
        on_event: Listener | None = None,
        *,
        skip: bool = True,
        finish: Callable[[Run], Run] = lambda run: run,
    ) -> None:
        self._finish = finish
        self._replay = replay
        self._on_event = on_event
        self._skip = skip
        self._interrupt = threading.Event()
        self._now = replay.first - 1
        self._lock = threading.RLock()
        self._cancelled = False
        self._run: Run | None = None

    def cancel(self) -> None:
        self._cancelled = True
        self._interrupt.set()

    def so_far(self) -> Run:
        self._interrupt.set()
        with self._lock:
            if self._run:
                return self._run
            run = self._finish(self._replay.record(self._now, complete=False))
            return with_warnings(run, Notice("unfinished", f"This run is unfinished: it ends at {iso(run.end)}."))

    def run(self, on_progress: Callable[[float], object] | None = None) -> Run:
        try:
            complete = self._step_through(on_progress)
        finally:
            self._replay.close()
        with self._lock:
            self._run = self._finish(self._replay.record(self._now, complete=True)) if complete else self.so_far()
        if self._on_event:
            self._on_event(Done(self._run.end, complete))
        return self._run

    def _step_through(self, on_progress: Callable[[float], object] | None) -> bool:
        replay, lock, interrupt = self._replay, self._lock, self._interrupt
        following = replay.next_event if self._skip else replay.next_step
        account, unsent, first, last = replay.account, replay.logbook.unsent, replay.first, replay.last
        span = max(last - first, 1)
        time = report_at = first
        while not self._cancelled:
            with lock, exit_as_error():
                self._now = time = replay.advance(time, max(time, report_at) if self._skip else time, interrupt)
            if interrupt.is_set():
                interrupt.clear()
            if time >= report_at:
                report_at = min(time + span // 100, last)
                done_pct = 100 * (time - first) / span if time < last else 100.0
                unsent.append(Progress(to_datetime(time), done_pct))
                if on_progress:
                    on_progress(done_pct)
            if unsent:
                self._send(unsent)
            if time == last or account.wiped_out:
                return True
            time = following(time)
            if time > last:
                time = last
        return False

    def _send(self, events: list[Event]) -> None:
        if self._on_event:
            for event in events:
                self._on_event(event)
        events.clear()
