"""Judges one fix on data that it was not chosen on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from edgeproof.errors import InputError, NotEnoughDataError
from edgeproof.llm.model import Model
from edgeproof.market.clock import iso, parse_time
from edgeproof.market.symbols import matching_symbols
from edgeproof.market.tables.opening import Source
from edgeproof.notices import Notice, abridged
from edgeproof.results.run import Run
from edgeproof.strategies.backtest import Backtest
from edgeproof.strategies.base import Setup, Strategy, flattened
from edgeproof.strategies.freqtrade.config import ConfigLike
from edgeproof.strategies.loading import StrategyLike, load_strategy
from edgeproof.trials.ledger import Folder, TrialLedger
from edgeproof.trials.record import TrialRecord, digest
from edgeproof.validation.baselines import read_baseline
from edgeproof.validation.comparison import Comparison, check_counts, decide
from edgeproof.validation.curves import CASH, HOLD, Curve, read_curve
from edgeproof.validation.gate.judging import Fix, vetted
from edgeproof.validation.statistics.pairing import pair
from edgeproof.validation.verdict.assessment import settled_by_ruin
from edgeproof.validation.verdict.terms import funding_fault

_SEAL_IT = "To keep dates for this, run `edgeproof holdout seal` before you search."
_ON_NEWER_DATA = (
    "When you have newer data, run `edgeproof holdout open`. Then `confirm` uses the dates after your last trial."
)
_FIX_WAS_TRIED = Notice(
    "fix_already_tried",
    f"This fix has already been backtested on the sealed dates, so they cannot confirm it. {_ON_NEWER_DATA}",
)
# A fix can be put together from those of n trials that did well: a choice among 2**n. Past this, the dates are spent.
_MOST_TOUCHES = 10


def confirm(
    current: StrategyLike,
    fix: StrategyLike | None,
    data: Any,
    *,
    home: Folder,
    params: Mapping[str, Any] | None = None,
    config: ConfigLike | None = None,
    symbol: str | None = None,
    funding: Source | None = None,
    model: Model | str | None = None,
    new_symbols: bool = False,
    prior_trials: int = 0,
    on_progress: Callable[[float], object] = lambda done_pct: None,
    **settings: Any,
) -> Comparison:
    """Judges `fix` against `current` on the sealed dates of the workspace `home`, or else those after its last trial.

    `params` are set on the fix, which is `current` itself if `fix` is None. `current` may also be "hold" or "cash".
    Earlier data serves as warm-up. Each new question is one more look at those dates, and must pass a higher bar, so
    that all of them together keep to 5%.

    With `new_symbols`, or where the data has no such dates, it uses the symbols that no trial has touched. That is
    weaker evidence, and never leads to `adopt`. `on_progress` is told the percentage done. The other keywords are
    settings, such as `cash` and `fee_bps`.
    """
    if chosen := [name for name in ("start", "end", "days") if name in settings]:
        raise InputError(f"confirm: {chosen[0]} cannot be set, since it uses all the unseen dates.")
    check_counts(prior_trials)
    sides = sides_of(current, fix, params or {}, config)
    rules = sides[0]
    data, last = rules.freeze(Setup.of(data, symbol=symbol, funding=funding, **settings), sides[1:])
    settings["model"] = Model(model) if isinstance(model, str) else model

    with TrialLedger(home, create=False) as ledger:
        simulated = _is_simulated(rules, data, settings)
        seal, seen = ledger.seal, ledger.last_trial_end(rules.kind, simulated)
        if (start := seen if seal is None else seal) is None:
            raise InputError(
                f"{home} has no seal, and no trial of this kind on {'simulated' if simulated else 'real'} "
                f"data, so there is no telling which dates are unseen. {_SEAL_IT}"
            )
        period: dict[str, Any] = {"start": iso(start)}
        if new_symbols := new_symbols or last <= start:
            data = _untouched(data, ledger.counted(rules.kind, 0, max(start, last), simulated).symbols)
            if not data:
                raise NotEnoughDataError(_nothing_unseen(start, last, sealed=seal is not None))
            period = {"end": None if seal is None else iso(seal)}
        runs: list[Run] = []
        for each in sides:
            job = Backtest(each, data, **period, **settings)
            runs.append(job.run(lambda done_pct: on_progress((100 * len(runs) + done_pct) / len(sides))))
        baseline, candidate = _comparable(str(current), runs)
        # From the first unseen moment, so that a file which starts later is no fresh set of dates.
        first = parse_time(runs[0].start, "start") if new_symbols else start
        end = max(parse_time(run.end, "end") for run in runs)
        look = ledger.look(digest([baseline.trial_key or baseline.kind, candidate.trial_key]), first, end, simulated)
        trials = ledger.counted(rules.kind, first, end, simulated)

    notices = []
    touches = prior_trials + sum(trial.count for trial in trials.records if trial.key != baseline.trial_key)
    if new_symbols:
        notices.append(_weaker(list(data)))
    elif any(_is_of_the_fix(trial, baseline, candidate) for trial in trials.records):
        notices.append(_FIX_WAS_TRIED)
    elif touches > _MOST_TOUCHES:
        notices.append(_searched(touches))
    were_seen = bool(notices)
    [result] = decide(
        baseline,
        [candidate],
        home=home,
        prior_trials=prior_trials,
        look=look,
        same_dates=were_seen,
        least_cost=1 if were_seen else 2**touches,
    )
    if touches and not were_seen:
        notices.append(_touched(touches))
    # On dates that were seen, the same command would only give the same answer.
    return replace(result, warnings=(*notices, *result.warnings), confirm_command=None)


def sides_of(
    current: StrategyLike, fix: StrategyLike | None, params: Mapping[str, Any], config: ConfigLike | None
) -> list[Strategy]:
    """The strategies to run, the fix last."""
    if isinstance(current, str) and current.lower() in (HOLD, CASH):
        if fix is None:
            raise InputError(f"There is no strategy to judge against {current}. Name its file.")
        return [load_strategy(fix, config).with_params(params)]
    rules = load_strategy(current, config)
    if fix is None and not params:
        raise InputError("There is no fix to confirm. Name its file, or change a parameter with --set NAME=VALUE.")
    checked = vetted(
        Fix("the fix", (rules if fix is None else load_strategy(fix, config)).with_params(params)), rules, ()
    )
    if checked.strategy is None:
        raise InputError(f"The fix cannot be judged. {checked.fault}")
    return [rules, checked.strategy]


def _is_simulated(rules: Strategy, data: Any, settings: Mapping[str, Any]) -> bool:
    """Asks a run that takes no step, since each kind keeps its data in its own way."""
    job = Backtest(rules, data, days=1, check_look_ahead=False, **settings)
    job.cancel()
    return job.run().simulated


def _untouched(data: Any, touched: frozenset[str]) -> dict[str, Any]:
    """Only candles come by symbol. Another file or tool may spell the same coin another way."""
    candles = data if isinstance(data, Mapping) else {}
    return {name: each for name, each in candles.items() if not matching_symbols(name, touched)}


def _nothing_unseen(start: int, last: int, *, sealed: bool) -> str:
    if last > start:
        return "There are no new symbols: the data has no candles of one that no trial has touched."
    said = f"There is no unseen data: it ends at {iso(last)}, and "
    if sealed:
        return f"{said}the sealed dates start at {iso(start)}. Give data that reaches past the seal."
    return f"{said}trials have run up to {iso(start)}. Wait for more data, or give other symbols. {_SEAL_IT}"


def _comparable(current: str, runs: Sequence[Run]) -> tuple[Curve, Curve]:
    """Checked before the look is recorded, so that a question with no answer costs nothing."""
    if fault := funding_fault(runs[0], runs[-1]):
        raise InputError(f"The fix cannot be judged. {fault}")
    candidate = read_curve(runs[-1], "the fix")
    baseline = read_baseline(runs[0] if len(runs) > 1 else current, candidate)
    settled_by_ruin(baseline, candidate, pair(baseline, candidate), None)
    return baseline, candidate


def _is_of_the_fix(trial: TrialRecord, baseline: Curve, fix: Curve) -> bool:
    """The ledger keeps names and parameters. Where the code differs, a trial that fits both may be the fix's."""
    sides = [(curve.strategy, _values(curve.recipe.params if curve.recipe else {})) for curve in (baseline, fix)]
    tried = _values(trial.params)

    def likeness(name: str, values: Mapping[str, str]) -> int:
        shared = tried.keys() & values.keys()
        if any(tried[key] != values[key] for key in shared):
            return 0
        return len(shared) + (trial.strategy == name) + (bool(tried) and tried == values)

    current, changed = (likeness(*side) for side in sides)
    is_other_code = baseline.recipe and fix.recipe and baseline.recipe.code_hash != fix.recipe.code_hash
    return changed > current or (changed == current > 0 and bool(is_other_code or sides[0] == sides[1]))


def _values(params: Mapping[str, Any]) -> dict[str, str]:
    return {name: digest(value) for name, value in flattened(params).items()}


def _weaker(symbols: list[str]) -> Notice:
    return Notice(
        "new_symbols",
        f"This is a test on other symbols ({abridged(symbols)}), and not on later dates. That is weaker evidence, "
        "since coins move together, so the trials on the same dates still count.",
    )


def _searched(count: int) -> Notice:
    return Notice(
        "unseen_dates_searched",
        f"{count:,} trials have run on these dates, and a fix can be put together from their results. So the dates "
        f"cannot confirm it. {_ON_NEWER_DATA}",
    )


def _touched(count: int) -> Notice:
    return Notice(
        "unseen_dates_touched",
        f"These dates are not wholly unseen. Trials that ran on them: {count:,}. Each doubles the allowance for luck.",
    )
