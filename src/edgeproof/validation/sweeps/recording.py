"""Writes a sweep's combinations to the ledger of trials."""

from collections.abc import Mapping, Sequence

from edgeproof.trials.earlier import keyless_trial_key
from edgeproof.trials.ledger import TrialLedger
from edgeproof.trials.record import TrialRecord
from edgeproof.validation.sweeps.grid import Combination
from edgeproof.validation.sweeps.trials import Clock, SweepTerms, Trial


class TrialRecorder:
    """`keyless` has the final equity of each combination that was saved before there was a ledger."""

    def __init__(
        self,
        ledger: TrialLedger,
        combinations: Sequence[Combination],
        keyless: Mapping[str, float],
        terms: SweepTerms,
        clock: Clock,
    ) -> None:
        self._ledger, self._keyless, self._clock = ledger, keyless, clock
        self._combinations = {each.key: each for each in combinations}
        self._marks, self._cash = clock.marks, terms.setup().settings.cash

    def record(self, trials: Mapping[str, Trial]) -> None:
        """`trials` is by the combinations' keys."""
        self._ledger.record_all([self._record(self._combinations[key], trial) for key, trial in trials.items()])

    def _record(self, combination: Combination, trial: Trial) -> TrialRecord:
        # The ledger may have it from an older saved sweep, whose result may since have been corrected.
        earlier = keyless_trial_key(combination.key, *self._clock, self._keyless.get(combination.key, trial.equity[-1]))
        record = TrialRecord(
            key=trial.trial_key or earlier,
            origin="sweep",
            kind=combination.strategy.kind,
            strategy=combination.strategy.name,
            start=self._clock.first,
            end=self._clock.last,
            simulated=trial.simulated,
            params=combination.params,
            symbols=tuple(trial.symbols),
            return_pct=trial.return_pct,
            replaces=(earlier,) if trial.trial_key else (),
        )
        return record.with_equity(self._marks, trial.equity, self._cash, self._clock.step)
