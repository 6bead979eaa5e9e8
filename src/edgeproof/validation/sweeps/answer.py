"""The one verdict, on a sweep's winner against the strategy as it stands."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edgeproof.errors import ExitCalledError, InputError, NotEnoughDataError, StrategyError, exit_as_error
from edgeproof.notices import Notice
from edgeproof.results.run import Run
from edgeproof.strategies.base import Strategy
from edgeproof.trials.ledger import TrialLedger
from edgeproof.validation.baselines import cash_for
from edgeproof.validation.comparison import Comparison, decide
from edgeproof.validation.curves import Curve, read_curve
from edgeproof.validation.doubts import doubts_about
from edgeproof.validation.sweeps.grid import key_of
from edgeproof.validation.sweeps.ranking import Tried
from edgeproof.validation.sweeps.trials import Clock, SweepTerms


def against_current(
    current: Strategy,
    winner: Tried,
    run: Run | None,
    tried: Sequence[Tried],
    terms: SweepTerms,
    clock: Clock,
    ledger: TrialLedger,
) -> Comparison | str:
    """`run` is the winner's. A sweep that asks a model has none, and makes do with the curves that it has paid for.

    Cash stands in for current values that give no result, such as a parameter with no default. Where the two
    cannot be compared, as on a very short period, it gives the reason.
    """
    candidate = read_curve(run, "") if run else _coarse(winner, terms, clock)
    baseline, warnings = cash_for(candidate), []
    try:
        with exit_as_error():
            key = key_of(current)
            if key == winner.combination.key:
                baseline = candidate
            elif run:
                baseline = read_curve(terms.run(current), "")
            elif twin := next((each for each in tried if each.combination.key == key), None):
                baseline = _coarse(twin, terms, clock)
    except ExitCalledError:
        raise
    except InputError:
        pass
    except StrategyError as error:
        text = f"The current values fail, so the winner is compared with cash. {str(error).splitlines()[-1]}"
        warnings.append(Notice("current_values_fail", text))
    try:
        [result] = decide(baseline, [replace(candidate, name=f"{candidate.name}'s winner")], home=ledger)
        return replace(result, warnings=(*warnings, *result.warnings))
    except NotEnoughDataError as error:
        return f"Wait: this data cannot tell whether the winner is better. {error}"


def _coarse(tried: Tried, terms: SweepTerms, clock: Clock) -> Curve:
    strategy, trial = tried.combination.strategy, tried.trial
    times = np.append(clock.first, np.minimum(clock.marks, clock.last))
    equity = np.append(terms.setup().settings.cash, trial.equity)
    curve = Curve(strategy.name, clock.first, times, equity, simulated=trial.simulated, kind=strategy.kind)
    doubts, unreliable = doubts_about(trial.warnings or (), 100, {})
    return replace(curve, doubts=doubts, unreliable=unreliable, trial_key=trial.trial_key)
