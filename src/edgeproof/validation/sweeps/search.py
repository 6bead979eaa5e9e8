"""A sweep from start to finish."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from edgeproof.errors import InputError, StrategyError
from edgeproof.llm.model import Model
from edgeproof.market.candles.files import paths_in
from edgeproof.market.clock import DAY, HOUR, Moment
from edgeproof.market.tables.opening import Source
from edgeproof.notices import Notice
from edgeproof.results.performance import FEWEST_DAYS_FOR_RATIOS
from edgeproof.results.run import market_name
from edgeproof.strategies.base import COST_RULES, Definition, Setup, Strategy
from edgeproof.strategies.freqtrade.config import ConfigLike
from edgeproof.strategies.functions import FunctionStrategy
from edgeproof.strategies.loading import StrategyLike, load_strategy
from edgeproof.strategies.signals.arrays.strategy import remembering
from edgeproof.strategies.tokens.strategy import TokenFilter
from edgeproof.trials.ledger import Folder, TrialLedger, seal_of, unheeded_seal
from edgeproof.validation.sweeps.answer import against_current
from edgeproof.validation.sweeps.dispatch import run_all
from edgeproof.validation.sweeps.grid import Combination, Failure, Params, axes_of, combine, size_of
from edgeproof.validation.sweeps.ranking import Tried, rank
from edgeproof.validation.sweeps.recording import TrialRecorder
from edgeproof.validation.sweeps.results import Ranking, Sweep, WalkForward
from edgeproof.validation.sweeps.resuming import saved_trials, store_path
from edgeproof.validation.sweeps.store import TrialStore
from edgeproof.validation.sweeps.trials import FEWEST_PERIODS, Clock, Runner, SweepTerms, Trial
from edgeproof.validation.sweeps.walk_forward import FEWEST_PERIODS_A_WINDOW, walk


def sweep(
    strategy: StrategyLike,
    data: Any,
    grid: Mapping[str, Iterable[Any]] | None = None,
    *,
    params: Params | None = None,
    config: ConfigLike | None = None,
    sample: int | None = None,
    seed: int = 0,
    walk_forward: bool = False,
    windows: int = 6,
    workers: int | None = None,
    scheduler: str | None = None,
    home: Folder | None = None,
    folder: Folder | None = None,
    ai_export_dir: Folder | None = None,
    on_progress: Callable[[float], object] | None = None,
    symbol: str | None = None,
    funding: Source | None = None,
    start: Moment | None = None,
    end: Moment | None = None,
    days: float | None = None,
    model: Model | str | None = None,
    **settings: Any,
) -> Sweep:
    """Backtests each combination of the values in `grid`, and judges the best against the current values.

    Args:
        grid: For a freqtrade strategy, the default is the declared ranges of its parameters.
        params: Values that stay fixed.
        sample: Try only this many combinations, drawn at random with `seed`.
        walk_forward: Cut the period into `windows`, pick on each, and report only how the next one went.
        workers: Processes on this machine. The default is one for each core.
        scheduler: The address of a Dask scheduler, to work there instead.
        home: A workspace. Each combination is a trial in its ledger, its other trials count, and its seal holds.
        folder: Saves each result there as it finishes. A later sweep resumes from them, and counts them as trials.
            With `home`, the default is its `sweeps` folder.
        ai_export_dir: Workers write each combination's trades there, as a chunk for AI filters.
        on_progress: Is told the percentage done.

    The other options are those of `backtest`.
    """
    loaded, fixed = load_strategy(strategy, config), params or {}
    grid = grid or {name: values for name, values in loaded.default_grid().items() if name not in fixed}
    settings = loaded.default_settings() | settings
    base, axes = remembering(loaded.with_params(fixed), light=True), axes_of(grid)
    # At other costs than the winner's, the comparison would be unfair.
    current = loaded.with_params({name: value for name, value in fixed.items() if name in COST_RULES})
    if both := axes.keys() & fixed.keys():
        raise InputError(f"{min(both)} is both set and in the grid. Leave it out of one.")
    combinations, failures = combine(base, axes, sample, seed)
    count, first = len(combinations) + len(failures), combinations[0].strategy
    # A function's required parameters may get their first values from the grid.
    base = first if isinstance(first, FunctionStrategy) else base
    definition = None if isinstance(base, FunctionStrategy) and not base.source else base.definition()
    model = Model(model) if isinstance(model, str) else model
    _check(base, model, workers, scheduler, windows, exports=ai_export_dir is not None, portable=bool(definition))

    setup = Setup.of(
        data, symbol=symbol, funding=funding, start=start, end=end, days=days, seal=seal_of(home), **settings
    )
    export_dir = None if ai_export_dir is None else Path(ai_export_dir).expanduser().resolve()
    terms = SweepTerms(_frozen(setup, combinations), setup.period, settings, model, export_dir)
    clock = _clock(combinations, terms)
    clock.require(FEWEST_PERIODS, "Give it a longer period.")
    if walk_forward:
        clock.require(FEWEST_PERIODS_A_WINDOW * windows, "Use fewer --windows, or a longer period.")

    saved_in = folder if folder is not None or home is None else Path(home) / "sweeps"
    path = None if saved_in is None else store_path(Path(saved_in).expanduser(), base, terms, clock)
    # A function with no file of its own may read values that no hash covers.
    resumes = bool(definition) and not (model and model.settings.fresh)
    store, warnings = _store(path, optional=folder is None)
    with closing(store), TrialLedger(home) as ledger:
        if folder is not None:
            ledger.add_sweeps(folder)
        store.describe(base, clock)
        recorder = TrialRecorder(ledger, combinations, store.keyless(), terms, clock)
        saved = saved_trials(store, combinations, terms) if resumes else {}
        recorder.record(saved)
        outcomes: dict[str, Trial | str] = dict(saved)
        missing = [each for each in combinations if each.key not in outcomes]
        with closing(run_all(Runner(base, terms, clock), definition, missing, workers, scheduler)) as work:
            for finished in work:
                recorder.record(succeeded := {key: each for key, each in finished.items() if isinstance(each, Trial)})
                store.add(succeeded)
                outcomes |= finished
                if on_progress:
                    on_progress(100 * len(outcomes) / len(combinations))

        tried = [Tried(each, trial) for each in combinations if isinstance(trial := outcomes[each.key], Trial)]
        faults = [Failure(each.params, fault) for each in combinations if isinstance(fault := outcomes[each.key], str)]
        if not tried:
            raise StrategyError(f"Every combination failed. The first, {dict(faults[0].params)}: {faults[0].error}")
        own, simulated = len({each.combination.key for each in tried}), tried[0].trial.simulated
        trials = ledger.count(base.kind, *clock, simulated)
        if walk_forward:
            found = walk(tried, terms, clock, windows)
        else:
            found = rank(tried, store.sharpes(), trials, axes, terms, clock, sampled=count < size_of(axes))
        best = next(each for each in tried if each.combination is found.winner)
        if found.run and not best.trial.trial_key:
            # The verdict must find it in the ledger, or it would count twice.
            recorder.record({best.combination.key: Trial.of_run(found.run, clock.marks)})
        judged = against_current(current, best, found.run, tried, terms, clock, ledger)
    comparison = None if isinstance(judged, str) else judged

    if chunk := best.trial.chunk:
        # A merge takes the latest chunk, unless it is told otherwise. On a cluster, it may be on another disk.
        with suppress(OSError):
            os.utime(chunk)

    failures += faults
    if failures:
        hindsight = " The picks never meet them, which can flatter the result." if walk_forward and faults else ""
        text = f"{len(failures):,} of {count:,} combinations failed, and are left out.{hindsight}"
        warnings.append(Notice("combinations_failed", text))
    if trials > own:
        effect = "If they shaped this grid, it is not wholly out of sample." if walk_forward else "They count too."
        text = f"Other trials on these dates: {trials - own:,}. {effect}"
        warnings.append(Notice("earlier_trials", text))
    if clock.last - clock.first < FEWEST_DAYS_FOR_RATIOS * DAY:
        warnings.append(
            Notice(
                "short_sweep_period",
                f"The period is under {FEWEST_DAYS_FOR_RATIOS} days. Its yearly Sharpe ratios serve to rank the "
                "combinations, and say nothing of what a year would bring.",
            )
        )
    if not definition and (path is not None or (workers or 1) > 1):
        text = f"{base.name} ran in one process and cannot resume. For both, give the name of its file."
        warnings.append(Notice("not_resumable", text))
    winner = found.winner.strategy
    warnings += [*winner.bot_files()[1], *unheeded_seal(home, clock.last)]
    result = Sweep(
        next_step=comparison.next_step if comparison else "wait",
        answer=comparison.answer if comparison else str(judged),
        comparison=comparison,
        verdict=found.verdict,
        explanation=found.explanation,
        winner=remembering(winner, on=False),
        params=found.winner.params,
        definition=definition and Definition(winner.definition().rules, definition.files),
        ranking=found.figures if isinstance(found.figures, Ranking) else None,
        walk_forward=found.figures if isinstance(found.figures, WalkForward) else None,
        equity=found.equity,
        grid=axes,
        combinations=count,
        resumed=len(combinations) - len(missing),
        trials=trials,
        failures=tuple(failures),
        returns="hourly" if clock.step == HOUR else "daily",
        simulated=simulated,
        market=found.run.market if found.run else market_name(best.trial.symbols),
        warnings=_distinct([*warnings, *found.warnings], comparison.warnings if comparison else ()),
    )
    if not isinstance(strategy, str | os.PathLike):
        return result
    terms_given = {**settings, "symbol": symbol, "funding": funding, "home": home, "model": model and model.name}
    flags = {name: value for name, value in terms_given.items() if _is_typable(value)}
    return result.with_confirm_command(os.fspath(strategy), fixed, {"data": list(paths_in(data)) or ["PATH"], **flags})


def _is_typable(value: object) -> bool:
    return isinstance(value, str | int | float | Path) and not isinstance(value, bool)


def _check(
    base: Strategy,
    model: Model | None,
    workers: int | None,
    scheduler: str | None,
    windows: int,
    *,
    exports: bool,
    portable: bool,
) -> None:
    if workers is not None and not 1 <= workers <= 1024:
        raise InputError(f"workers: {workers} is not allowed. Give a number from 1 to 1,024.")
    if not 2 <= windows <= 100:
        raise InputError(f"windows: {windows} is not allowed. Give a number from 2 to 100.")
    if exports and not base.has_entries:
        raise InputError("AI filters judge the entries of signal strategies and token filters. An engine has none.")
    if model and model.settings.estimate:
        raise InputError("A sweep cannot be estimated. Estimate one backtest, and multiply by the combinations.")
    if base.kind == "llm_signal" and not model:
        raise InputError(f"{base.name} asks a model. Give --model PROVIDER/NAME.")
    if scheduler is None:
        return
    if workers is not None:
        raise InputError("--workers is for this machine, and a cluster has its own. Leave out one of the two.")
    if model:
        raise InputError("A sweep with a model runs in one process, so that one budget holds. Leave out --scheduler.")
    if not portable:
        raise InputError(f"{base.name} was not loaded from a file, so it cannot be sent. Give its file's name.")


def _distinct(own: Sequence[Notice], compared: Sequence[Notice]) -> tuple[Notice, ...]:
    """The comparison repeats the winner's serious warnings, and adds those of the current values."""
    codes = {warning.code for warning in own}
    return (*own, *(warning for warning in compared if warning.code not in codes))


def _store(path: Path | None, *, optional: bool) -> tuple[TrialStore, list[Notice]]:
    try:
        return TrialStore(path), []
    except InputError as error:
        if not optional:
            raise
        return TrialStore(None), [Notice("not_resumable", f"{error} This sweep was not saved, so it cannot resume.")]


def _frozen(setup: Setup, combinations: Sequence[Combination]) -> Any:
    peers = [each.strategy for each in combinations]
    data, _ = peers[0].freeze(setup, peers)
    for peer in peers:
        if isinstance(peer, TokenFilter) and not peer.rules.columns.items() <= data.kinds.items():
            peer.freeze(setup, ())  # names the column that is wrong
    return data


def _clock(combinations: Sequence[Combination], terms: SweepTerms) -> Clock:
    """That of the first combination that starts."""
    errors: list[Exception] = []
    for each in combinations:
        try:
            with closing(each.strategy.replay(terms.setup())) as replay:
                return Clock(replay.first, replay.last)
        except (InputError, StrategyError) as error:
            errors = errors or [error]
    raise errors[0]
