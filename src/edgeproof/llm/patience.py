"""Stops a run whose calls keep failing, before it pays or waits for another."""

import threading

from edgeproof.errors import ServiceError
from edgeproof.llm.bill import TOLERATED_FAILURES_PCT
from edgeproof.llm.calls import FAILURES, Call
from edgeproof.llm.settings import ModelSettings

# A provider's error has been retried already, or has taken a whole time-out, so fewer of those tell.
_MOST_ERRORS, _MOST_FAILURES = 3, 10
# A server that has not replied in this long is hung. One usual time-out is longer.
_LONGEST_SILENCE_MS = 300_000


class Patience:
    def __init__(self, settings: ModelSettings) -> None:
        self._name, self._most = settings.model, settings.max_failures_in_a_row
        self._lock = threading.Lock()
        self._calls = self._failures = self._failures_in_a_row = self._errors_in_a_row = 0
        self._latest: Call | None = None
        self._waited_ms = 0.0  # since the last reply

    def note(self, call: Call) -> None:
        """Replays count too, or a run that is started again would pay for as many failures again."""
        failed = call.outcome in FAILURES
        with self._lock:
            self._calls += 1
            self._failures += failed
            self._failures_in_a_row = self._failures_in_a_row + 1 if failed else 0
            self._errors_in_a_row = self._errors_in_a_row + 1 if call.outcome == "provider_error" else 0
            self._latest = call
            if not call.replayed:
                self._waited_ms = self._waited_ms + call.latency_ms if call.outcome == "provider_error" else 0.0

    def check(self) -> None:
        with self._lock:
            unreliable = 100 * self._failures > TOLERATED_FAILURES_PCT * self._calls
            if not self._most and self._waited_ms > _LONGEST_SILENCE_MS:
                self._stop(f"stopped, since no reply has come in {self._waited_ms / 1000:,.0f} s")
            if self._errors_in_a_row >= (self._most or _MOST_ERRORS) or (
                unreliable and self._failures_in_a_row >= (self._most or _MOST_FAILURES)
            ):
                self._stop(f"stopped, since {self._failures_in_a_row} calls in a row gave no answer")

    def require_an_answer(self) -> None:
        """A short run, or one that only replays, can end before any count is reached."""
        with self._lock:
            if self._failures == self._calls:
                self._stop(f"no call gave an answer ({self._calls:,} failed), so the result says nothing of the model")

    def _stop(self, why: str) -> None:
        if self._most == 0 or (last := self._latest) is None:
            return
        if last.outcome == "provider_error":
            mend = "When that is mended, run the command again to resume."
        else:
            mend = "To ask the same again, use --fresh. To go on regardless, set max_failures_in_a_row = 0."
        raise ServiceError(
            f"{self._name}: {why}. The last ({last.outcome}): {last.explanation()} {mend} "
            "Replies that were paid for are recorded."
        )
