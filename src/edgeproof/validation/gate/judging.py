"""The gate: does a fix beat the current rules, and how much of that could be luck?"""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from edgeproof.errors import InputError, NotEnoughDataError, StrategyError, unknown_name
from edgeproof.market.clock import to_datetime
from edgeproof.market.tables.table import column_name
from edgeproof.notices import Notice
from edgeproof.results.run import Run
from edgeproof.strategies.base import COST_RULES, Strategy
from edgeproof.strategies.loading import StrategyLike, load_strategy, strategy_path
from edgeproof.strategies.tokens.rules import Filter
from edgeproof.validation.comparison import Comparison, compare
from edgeproof.validation.gate.checks import CHECKS, Check, GateFigures, funding_fault, run_checks
from edgeproof.validation.gate.evidence import Evidence, Span, evidence_of
from edgeproof.validation.gate.runner import GateRunner, Policy
from edgeproof.validation.sweeps import recorded_trials

Changes = Mapping[str, tuple[Any, Any]]


@dataclass(frozen=True)
class Fix:
    """A candidate for the gate. One that could not even be made has a `fault` and no strategy."""

    name: str
    strategy: Strategy | None = None
    fault: str = ""
    inspiring: Sequence[Span] = ()


@dataclass(frozen=True)
class FixResult:
    name: str
    passed: bool  # under the policy
    checks: Mapping[str, Check]
    changes: Changes = field(default_factory=dict)  # field: (current value, new value)
    figures: GateFigures | None = None
    evidence: Evidence | None = None
    run: Run | None = None
    strategy: Strategy | None = None

    @property
    def passed_checks(self) -> bool:
        return all(check.passed for check in self.checks.values())


@dataclass(frozen=True)
class GateResult:
    current: GateFigures
    current_run: Run
    fixes: tuple[FixResult, ...]
    policy: Policy
    window_days: float
    window_edges: tuple[datetime, ...]

    @property
    def best(self) -> int | None:
        """Of those that pass: the highest return, then the lower drawdown, then the fewer changes."""
        ranks = {
            at: (-round(fix.figures.return_pct, 9), round(fix.figures.max_drawdown_pct, 9), len(fix.changes))
            for at, fix in enumerate(self.fixes)
            if fix.passed and fix.figures
        }
        return min(ranks, key=ranks.__getitem__, default=None)


def gate(
    current: StrategyLike,
    fixes: Sequence[StrategyLike],
    data: Any,
    *,
    locked: Collection[str] = (),
    prior_trials: int = 0,
    sweeps: str | os.PathLike[str] | None = None,
    **options: Any,
) -> GateResult:
    """Judges `fixes` against `current`, on four back-to-back windows that end where the data does.

    `prior_trials` counts the other fixes that were tried on this data. `sweeps` is a folder of saved sweeps,
    whose trials count too. The other options are `symbol`, `funding`, `model`, the gate's settings
    (`window_days`, `margin_pct`, `must_trade`, `policy`), and the terms of trading (`fee_bps`...).
    """
    rules = load_strategy(current)
    check_locks(rules, locked)
    candidates = [vetted(_loaded(reference, number), rules, locked) for number, reference in enumerate(fixes, 1)]
    valid = [fix.strategy for fix in candidates if fix.strategy]
    runner = GateRunner(rules, data, valid, **options)
    if sweeps is not None:
        simulated = runner.baseline.simulated
        prior_trials += recorded_trials(sweeps, [rules, *valid], runner.start, runner.end, simulated=simulated)
    return judge(runner, candidates, prior_trials=prior_trials)


def _loaded(reference: StrategyLike, number: int) -> Fix:
    # A file that is not there is a slip in the command, not a bad fix.
    name = str(strategy_path(reference)[0]) if isinstance(reference, str | os.PathLike) else f"fix {number}"
    try:
        return Fix(name, load_strategy(reference))
    except (InputError, StrategyError) as error:
        return Fix(name, fault=str(error))


def check_locks(strategy: Strategy, locked: Collection[str]) -> None:
    """Refuses a lock that could never hold anything."""
    known = [*strategy.all_bounds(), "code"]
    for name in locked:
        head, *parts = name.split(".")
        if head not in known:
            raise InputError(f"lock: {unknown_name('field', name, known)}")
        if parts and head in strategy.fields():
            raise InputError(f"lock: {name!r} is part of a field that changes as a whole. Lock {head!r}.")
        if head == "filters" and (not all(parts) or ".".join(parts[1:]) not in ("", *Filter.model_fields)):
            raise InputError(f"lock: {name!r} is no field. Write filters.COLUMN, or filters.COLUMN.min and the like.")


def changes_between(current: Strategy, fix: Strategy) -> dict[str, tuple[Any, Any]]:
    old, new = current.fields(), fix.fields()
    return {name: (old.get(name), new.get(name)) for name in {**old, **new} if old.get(name) != new.get(name)}


def vetted(fix: Fix, current: Strategy, locked: Collection[str]) -> Fix:
    """The `valid` check, as far as it can be made without data."""
    if fix.strategy is None:
        return fix
    fault = ""
    try:
        if fix.strategy.kind != current.kind:
            fault = f"It is of the kind {fix.strategy.kind}, and the current rules are {current.kind}."
        elif not (changes := changes_between(current, fix.strategy)):
            fault = "It changes nothing."
        elif touched := [name for name in changes if is_locked(name, locked)]:
            fault = f"It changes {', '.join(touched)}, which is locked."
    except InputError as error:
        fault = str(error)
    return replace(fix, strategy=None, fault=fault) if fault else fix


def is_locked(name: str, locked: Collection[str]) -> bool:
    # Rules tidy the names of columns and coins, so a lock must hold however it was spelt.
    return any(f"{column_name(name)}.".startswith(f"{column_name(lock)}.") for lock in (*locked, *COST_RULES))


def judge(runner: GateRunner, fixes: Sequence[Fix], *, prior_trials: int = 0, reviewed: bool = False) -> GateResult:
    """With `reviewed`, the fixes come from a reviewer, and one that lacks its data fails instead of ending the gate."""
    unrunnable = (InputError, StrategyError, NotEnoughDataError) if reviewed else (InputError, StrategyError)
    runs, faults = {}, {}
    for at, fix in enumerate(fixes):
        try:
            if fix.strategy:
                run = runner.run(fix.strategy)
                if fault := funding_fault(runner.baseline, run):
                    faults[at] = fault
                else:
                    runs[at] = run
        except unrunnable as error:
            faults[at] = str(error)
    comparisons = dict(zip(runs, compared(runner.baseline, list(runs.values()), prior_trials), strict=True))

    results = []
    for at, fix in enumerate(fixes):
        if at not in runs or not fix.strategy:
            checks = dict.fromkeys(CHECKS, Check(False, None, None))
            results.append(
                FixResult(fix.name, False, checks | {"valid": Check(False, faults.get(at, fix.fault), None)})
            )
            continue
        changes, figures = changes_between(runner.current, fix.strategy), runner.figures(runs[at])
        checks = {"valid": Check(True, len(changes), 1), **checked(runner, figures)}
        # Whoever wrote a fix has very likely seen the data that it is judged on.
        evidence = evidence_of(
            runner.baseline, runs[at], comparisons[at], prior_trials + len(runs), fix.inspiring, True
        )
        passed = all(check.passed for check in checks.values())
        passed &= runner.policy == "standard" or evidence.verdict == "better"
        results.append(FixResult(fix.name, passed, checks, changes, figures, evidence, runs[at], fix.strategy))
    edges = tuple(map(to_datetime, (runner.start, *runner.window_ends.tolist())))
    return GateResult(
        runner.baseline_figures, runner.baseline, tuple(results), runner.policy, runner.window_days, edges
    )


def checked(runner: GateRunner, figures: GateFigures) -> dict[str, Check]:
    return run_checks(runner.baseline_figures, figures, margin_pct=runner.margin_pct, must_trade=runner.must_trade)


def compared(baseline: Run, runs: Sequence[Run], prior_trials: int) -> Sequence[Comparison | Notice]:
    try:
        return compare(baseline, list(runs), prior_trials) if runs else []
    except (InputError, NotEnoughDataError) as error:
        return [Notice("not_comparable", str(error))] * len(runs)
