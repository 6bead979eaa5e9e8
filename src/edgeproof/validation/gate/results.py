"""What the gate found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Self

from edgeproof.notices import Notice
from edgeproof.results.run import Run
from edgeproof.results.showing import Showable
from edgeproof.strategies.base import Strategy
from edgeproof.validation.gate.checks import Check, GateFigures
from edgeproof.validation.gate.evidence import Evidence
from edgeproof.validation.gate.runner import Policy
from edgeproof.validation.verdict.result import Comparison, NextStep

Changes = Mapping[str, tuple[Any, Any]]

_PROMISE = ("keep", "wait", "confirm")


@dataclass(frozen=True)
class FixResult:
    name: str
    passed: bool  # under the policy
    checks: Mapping[str, Check]
    changes: Changes = field(default_factory=dict)  # field: (current value, new value)
    figures: GateFigures | None = None
    evidence: Evidence | None = None  # from the four windows
    run: Run | None = None
    strategy: Strategy | None = None
    whole_period: Comparison | None = None  # the verdict on all the data
    unjudged: str = ""  # why a valid fix has no such verdict

    @property
    def passed_checks(self) -> bool:
        return all(check.passed for check in self.checks.values())

    @property
    def next_step(self) -> NextStep:
        if self.whole_period:
            return self.whole_period.next_step
        return "wait" if self.unjudged else "keep"

    @property
    def answer(self) -> str:
        if self.whole_period:
            return self.whole_period.answer
        if self.unjudged:
            return f"Wait: the two versions could not be compared on all the data. {self.unjudged}"
        return f"Keep what you have: the fix is not valid. {self.checks['valid'].value}"


@dataclass(frozen=True)
class GateResult(Showable):
    """What `gate` found. `next_step` and `answer` are those of the leading fix."""

    current: GateFigures  # the current rules' figures, over the four windows
    current_run: Run
    fixes: tuple[FixResult, ...]  # each has `passed`, `checks`, `changes`, `run`, and a `Comparison` as `whole_period`
    policy: Policy
    window_days: float
    window_edges: tuple[datetime, ...]
    warnings: tuple[Notice, ...] = ()  # those that are about no single run

    @property
    def best(self) -> int | None:
        """The index of the passing fix with the highest return. Ties go to less drawdown, then to fewer changes."""
        ranks = {
            at: (-round(fix.figures.return_pct, 9), round(fix.figures.max_drawdown_pct, 9), len(fix.changes))
            for at, fix in enumerate(self.fixes)
            if fix.passed and fix.figures
        }
        return min(ranks, key=ranks.__getitem__, default=None)

    @property
    def leading(self) -> int | None:
        """The index of the fix that the answer is about: the best, or the most promising if none passes."""

        def promise(at: int) -> tuple[int, bool, float]:
            whole = self.fixes[at].whole_period
            return _PROMISE.index(self.fixes[at].next_step), bool(whole), whole.gain_pct if whole else 0.0

        return max(range(len(self.fixes)), key=promise, default=None) if self.best is None else self.best

    @property
    def next_step(self) -> NextStep:
        return "keep" if self.leading is None else self.fixes[self.leading].next_step

    @property
    def answer(self) -> str:
        return "Keep what you have: there was no fix." if self.leading is None else self.fixes[self.leading].answer

    def with_confirm_commands(self, commands: Sequence[str | None]) -> Self:
        """Each fix that is worth confirming gets its own of `commands`, unless that is None."""

        def named(fix: FixResult, command: str | None) -> FixResult:
            if not (command and fix.whole_period and fix.whole_period.confirm_command):
                return fix
            return replace(fix, whole_period=replace(fix.whole_period, confirm_command=command))

        return replace(self, fixes=tuple(map(named, self.fixes, commands)))
