"""The gate: does a fix beat the current rules, and how much of that could be luck?"""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from edgeproof.errors import ExitCalledError, InputError, NotEnoughDataError, StrategyError, unknown_name
from edgeproof.market.clock import to_datetime
from edgeproof.market.tables.table import column_name
from edgeproof.notices import Notice
from edgeproof.results.run import Run
from edgeproof.strategies.base import COST_RULES, Strategy, stopped_at_seal
from edgeproof.strategies.freqtrade.config import ConfigLike
from edgeproof.strategies.loading import StrategyLike, load_strategy, strategy_path
from edgeproof.strategies.tokens.rules import Filter
from edgeproof.trials.ledger import Folder, TrialLedger, unheeded_seal
from edgeproof.validation.comparison import Comparison
from edgeproof.validation.gate.checks import CHECKS, Check, GateFigures, run_checks
from edgeproof.validation.gate.counting import GateTrials
from edgeproof.validation.gate.evidence import Span, evidence_of
from edgeproof.validation.gate.results import FixResult, GateResult
from edgeproof.validation.gate.runner import GateRunner
from edgeproof.validation.verdict.terms import funding_fault


@dataclass(frozen=True)
class Fix:
    """A candidate for the gate. One that could not even be made has a `fault` and no strategy."""

    name: str
    strategy: Strategy | None = None
    fault: str = ""
    inspiring: Sequence[Span] = ()


def gate(
    current: StrategyLike,
    fixes: Sequence[StrategyLike],
    data: Any,
    *,
    params: Mapping[str, Any] | None = None,
    config: ConfigLike | None = None,
    locked: Collection[str] = (),
    prior_trials: int = 0,
    sweeps: Folder | None = None,
    home: Folder | None = None,
    **options: Any,
) -> GateResult:
    """Judges `fixes` against `current`: on all the data for its answer, and on the last four windows for its checks.

    `params` are set on each fix. With no fixes, they make one from the current rules.

    `home` is a workspace: the fixes go in its ledger, its trials count, and the data ends at its seal. `prior_trials`
    counts any others that were tried on this data, and `sweeps` is a folder of saved sweeps whose trials count too.
    `config` is that of freqtrade strategies.

    The other options are `symbol`, `funding`, `model`, `start`, `end`, the gate's settings (`window_days`,
    `margin_pct`, `must_trade`, `policy`), and the terms of trading (`fee_bps`...).
    """
    rules = load_strategy(current, config)
    check_locks(rules, locked)
    loaded = [_loaded(reference, number, params or {}, config) for number, reference in enumerate(fixes, 1)]
    if params and not fixes:
        loaded = [Fix(", ".join(f"{name}={value}" for name, value in params.items()), rules.with_params(params))]
    candidates = [vetted(fix, rules, locked) for fix in loaded]
    with TrialLedger(home) as ledger:
        if sweeps is not None:
            ledger.add_sweeps(sweeps)
        valid = [fix.strategy for fix in candidates if fix.strategy]
        runner = GateRunner(rules, data, valid, seal=ledger.seal, **options)
        result = judge(GateTrials(runner, ledger, prior=prior_trials), candidates)
    return replace(result, warnings=(*result.warnings, *unheeded_seal(home, runner.end)))


def _loaded(reference: StrategyLike, number: int, params: Mapping[str, Any], config: ConfigLike | None) -> Fix:
    # A file that is not there is a slip in the command, not a bad fix.
    name = str(strategy_path(reference)[0]) if isinstance(reference, str | os.PathLike) else f"fix {number}"
    try:
        fix = load_strategy(reference, config)
        return Fix(name, fix.with_params(params) if params else fix)
    except ExitCalledError:
        raise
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


def judge(trials: GateTrials, fixes: Sequence[Fix], *, reviewed: bool = False) -> GateResult:
    """With `reviewed`, the fixes come from a reviewer, and one that lacks its data fails instead of ending the gate."""
    runner = trials.runner
    unrunnable = (InputError, StrategyError, NotEnoughDataError) if reviewed else (InputError, StrategyError)
    tried: dict[int, tuple[Strategy, Run]] = {}
    faults = {}
    for at, fix in enumerate(fixes):
        try:
            if fix.strategy:
                run = runner.run(fix.strategy)
                if fault := funding_fault(runner.baseline, run):
                    faults[at] = fault
                else:
                    tried[at] = fix.strategy, run
        except ExitCalledError:
            raise
        except unrunnable as error:
            faults[at] = str(error)
    verdicts = dict(zip(tried, trials.verdicts(list(tried.values())), strict=True))

    results = []
    for at, fix in enumerate(fixes):
        if at in tried:
            results.append(_result(trials, fix, *tried[at], *verdicts[at], len(tried)))
        else:
            checks = dict.fromkeys(CHECKS, Check(False, None, None))
            checks["valid"] = Check(False, faults.get(at, fix.fault), None)
            results.append(FixResult(fix.name, False, checks))
    edges = tuple(map(to_datetime, (runner.start, *runner.window_ends.tolist())))
    warnings = (*([stopped_at_seal(runner.seal)] if runner.seal is not None else []), *trials.ledger.warnings)
    return GateResult(
        runner.baseline_figures, runner.baseline, tuple(results), runner.policy, runner.window_days, edges, warnings
    )


def _result(
    trials: GateTrials,
    fix: Fix,
    strategy: Strategy,
    run: Run,
    on_windows: Comparison | Notice,
    whole: Comparison | Notice,
    valid_fixes: int,
) -> FixResult:
    runner = trials.runner
    changes, figures = changes_between(runner.current, strategy), runner.figures(run)
    checks = {"valid": Check(True, len(changes), 1), **checked(runner, figures)}
    count = trials.prior + valid_fixes if isinstance(on_windows, str) else on_windows.trials
    # Whoever wrote a fix has very likely seen the data that it is judged on.
    evidence = evidence_of(runner.baseline, run, on_windows, count, fix.inspiring, True)
    passed = all(check.passed for check in checks.values())
    passed &= runner.policy == "standard" or evidence.verdict == "better"
    result = FixResult(fix.name, passed, checks, changes, figures, evidence, run, strategy)
    return replace(result, unjudged=whole) if isinstance(whole, str) else replace(result, whole_period=whole)


def checked(runner: GateRunner, figures: GateFigures) -> dict[str, Check]:
    return run_checks(runner.baseline_figures, figures, margin_pct=runner.margin_pct, must_trade=runner.must_trade)
