"""What a reviewer is given, and what it gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from edgeproof.agents.review.losses import LossBatch, Outcome
from edgeproof.validation.gate.counting import GateTrials
from edgeproof.validation.gate.results import GateResult
from edgeproof.validation.gate.runner import GateRunner

MOST_FIXES = 3


@dataclass(frozen=True)
class Case:
    batch: LossBatch
    trials: GateTrials  # a reviewer notes here each candidate that it tries on the data
    locked: Sequence[str]

    @property
    def runner(self) -> GateRunner:
        return self.trials.runner


@dataclass(frozen=True)
class Suggestion:
    summary: str
    changes: Mapping[str, Any]
    inspired_by: Sequence[Outcome] = ()


@dataclass(frozen=True)
class Advice:
    diagnosis: str
    suggestions: Sequence[Suggestion]


class Reviewer(Protocol):
    name: str

    def advise(self, case: Case, first_round: GateResult | None) -> Advice:
        """In the second round, it is shown why the first round's fixes failed."""
