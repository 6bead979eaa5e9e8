"""A filter in the loop: the last check before an entry, in a backtest or live."""

import hashlib

from edgeproof.ai_filters import judge
from edgeproof.ai_filters.judge import Answer, File, FunctionLike, Judge, Ruling
from edgeproof.ai_filters.payload import Payload, payload_of
from edgeproof.errors import InputError, StrategyError
from edgeproof.execution.entry_filter import Entry, failed_check
from edgeproof.llm.bill import TOLERATED_FAILURES_PCT
from edgeproof.llm.model import Model
from edgeproof.notices import Notice
from edgeproof.strategies.user_code import source_hash


class AiFilter:
    """Lets an entry through if the answer has the signal's direction and at least `min_quality`.

    With a model, `prompt` is a file that replaces the system prompt, and `adapter` builds the message from the payload.
    Without one, `gate` or else the built-in rules answer. A check that fails blocks the entry. One marked `live_only`
    is skipped unless `live` is set. It keeps counts, so make a new one for each run.
    """

    def __init__(
        self,
        model: Model | None = None,
        *,
        prompt: File | None = None,
        adapter: FunctionLike | None = None,
        gate: FunctionLike | None = None,
        min_quality: int = 4,
        live: bool = False,
    ) -> None:
        self.model = model
        self.min_quality = judge.checked_quality(min_quality)
        self.checks = self.failures = 0
        self._judge = Judge.of(model, prompt, adapter, gate)
        # What a run's recipe keeps of it.
        prompt_hash = self._judge.prompt and hashlib.sha256(self._judge.prompt.encode()).hexdigest()
        code_hash = self._judge.function and source_hash(self._judge.function)
        self.terms = {
            "ai_filter": self._judge.name,
            "min_quality": min_quality,
            "filter_prompt_hash": prompt_hash,
            "filter_code_hash": code_hash,
        }
        self.is_live_only = self._judge.is_live_only
        self._skipped = self.is_live_only and not live
        self._first_failure = ""
        self._withheld: set[str] = set()

    def veto(self, entry: Entry) -> str | None:
        if self._skipped:
            return None
        ruling = self.ruling(payload_of(entry))
        # An estimate has no answer. Every entry goes ahead, so that the run goes on as it would unfiltered.
        if ruling.outcome == "estimated":
            return None
        self.checks += 1
        if ruling.outcome != "ok":
            self.failures += 1
            self._first_failure = self._first_failure or f"{ruling.outcome}, {ruling.reason[:200]}".rstrip(" ,.")
            return failed_check(ruling.outcome)
        if ruling.approves(entry.side.upper(), self.min_quality):
            return None
        return f"{ruling.direction}, quality {ruling.quality}. {ruling.reason}".strip()

    def warnings(self) -> list[Notice]:
        if self._skipped:
            return [
                Notice(
                    "filter_live_only",
                    f"The filter {self._judge.name} is live-only, so it was skipped. Live, it may block these entries.",
                )
            ]
        warnings = list(judge.blind_warnings(self._withheld))
        if self.failures:
            text = (
                f"{self.failures:,} of the filter's {self.checks:,} checks failed, and each failure "
                f"blocked an entry. The first: {self._first_failure}."
            )
            if 100 * self.failures > TOLERATED_FAILURES_PCT * self.checks:
                warnings.append(Notice("filter_unreliable", f"This run is unreliable. {text}"))
            else:
                warnings.append(Notice("filter_checks_failed", text))
        return warnings

    def ruling(self, payload: Payload) -> Ruling:
        """The answer on one entry. It is not counted, and a live-only filter gives it too."""
        try:
            if not self.model:
                return self._judge.score(payload)
            messages = self._judge.messages(payload, self._withheld)
        except StrategyError as error:
            return Ruling(None, None, repr(error.__cause__), "raised")
        except InputError as error:
            return Ruling(None, None, str(error), "invalid")
        return judge.ruling_of(self.model.call(messages, Answer))
