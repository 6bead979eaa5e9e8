"""A language model as the reviewer."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, field_validator

from edgeproof.agents.review.losses import Outcome
from edgeproof.agents.review.reviewer import MOST_FIXES, Advice, Case, Suggestion
from edgeproof.errors import ServiceError
from edgeproof.llm.calls import Message
from edgeproof.llm.model import Model
from edgeproof.market.clock import MINUTE, iso
from edgeproof.reports.documents.encoding import json_safe
from edgeproof.validation.gate.evidence import MOST_INSPIRING
from edgeproof.validation.gate.judging import is_locked
from edgeproof.validation.gate.results import GateResult

PROMPT = Path(__file__).with_name("review_prompt.md")

_MOST_LOSSES, _MOST_WINNERS, _MOST_FEATURES, _LONGEST_TEXT = 20, 10, 60, 80


class _Change(BaseModel):
    field: str
    value: str

    @field_validator("value", mode="before")
    @classmethod
    def _as_text(cls, value: Any) -> str:
        return value if isinstance(value, str) else json.dumps(value)


class _Fix(BaseModel):
    summary: str
    changes: list[_Change]
    inspired_by: list[int]


class Review(BaseModel):
    diagnosis: str
    fixes: list[_Fix]


class ModelReviewer:
    def __init__(self, model: Model, attempt: int = 0) -> None:
        """Each `attempt` after a failure is a new sample, or the recorded failure would be replayed for ever."""
        self.name, self._model, self._attempt = model.name, model, attempt
        self._messages: list[Message] = []

    def advise(self, case: Case, first_round: GateResult | None) -> Advice:
        losses = case.batch.losses[:_MOST_LOSSES]
        if first_round:
            self._messages.append({"role": "user", "content": _results(first_round)})
        else:
            system = PROMPT.read_text(encoding="utf-8").strip()
            self._messages = [{"role": "system", "content": system}, {"role": "user", "content": _brief(case, losses)}]
        call = self._model.call(self._messages, Review, sample=self._attempt)
        if not isinstance(answer := call.answer, Review):
            raise ServiceError(
                f"The reviewer's call failed ({call.outcome}): {call.explanation()} "
                "The losses are still new, and the review can be run again at once."
            )
        self._messages.append({"role": "assistant", "content": call.text})
        suggestions = [
            Suggestion(
                fix.summary[:300],
                {change.field: _value(change.value) for change in fix.changes},
                [losses[number - 1] for number in dict.fromkeys(fix.inspired_by) if 0 < number <= len(losses)]
                or losses[:MOST_INSPIRING],
            )
            for fix in answer.fixes[:MOST_FIXES]
        ]
        return Advice(answer.diagnosis[:4000], suggestions)


def _value(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _brief(case: Case, losses: Sequence[Outcome]) -> str:
    strategy, batch = case.runner.current, case.batch
    values = strategy.fields()
    fields = {
        name: {"now": values.get(name), **bounds}
        for name, bounds in strategy.bounds().items()
        if not is_locked(name, case.locked) and name != "filters"
    }
    winners = sorted((each for each in batch.recent if each.result > 0), key=lambda each: -each.result)
    brief = {
        "kind": strategy.kind,
        "fields": fields,
        "filters": {name: value for name, value in values.items() if name.startswith("filters.")},
        "filter_columns": [name for name in case.runner.filterable() if not is_locked(f"filters.{name}", case.locked)],
        "locked": list(case.locked),
        "results_are_in": "percent" if batch.in_percent else "dollars",
        "new_losses": len(batch.losses),
        "worst_losses": [{"number": number, **_described(loss)} for number, loss in enumerate(losses, 1)],
        "winners": [_described(each) for each in winners[:: len(winners) // _MOST_WINNERS + 1]],
    }
    return _as_json({key: value for key, value in brief.items() if value})


def _described(outcome: Outcome) -> dict[str, Any]:
    def short(value: Any) -> Any:
        if isinstance(value, float):
            return float(f"{value:.4g}")
        return value if isinstance(value, int | None) else str(value)[:_LONGEST_TEXT]

    known = [(name, value) for name, value in outcome.features.items() if value is not None and name != "token"]
    return {
        "symbol": short(outcome.symbol),
        "opened": outcome.entry_time and iso(outcome.entry_time),
        "minutes": outcome.entry_time and round((outcome.exit_time - outcome.entry_time) / MINUTE),
        "result": short(outcome.result),
        "exit": short(outcome.reason),
        "at_entry": {short(name): short(value) for name, value in known[:_MOST_FEATURES]},
    }


def _results(result: GateResult) -> str:
    fixes = [
        {
            "summary": fix.name,
            "failed": {
                name: vars(check) for name, check in fix.checks.items() if not check.passed and check.value is not None
            },
            "evidence": fix.evidence and fix.evidence.verdict,
            "figures": fix.figures and vars(fix.figures),
        }
        for fix in result.fixes
    ]
    outcome = _as_json({"current": vars(result.current), "fixes": fixes})
    return f"None of those fixes passed. The results:\n{outcome}\nThis is the last round. Propose other fixes, or none."


def _as_json(value: Any) -> str:
    return json.dumps(json_safe(value), separators=(",", ":"))
