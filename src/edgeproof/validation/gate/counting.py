"""Puts what a gate or a review tries into the ledger, so that each set of rules counts once."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from edgeproof.errors import ExitCalledError, InputError, NotEnoughDataError, StrategyError
from edgeproof.notices import Notice
from edgeproof.results.run import Run
from edgeproof.strategies.base import Strategy
from edgeproof.trials.ledger import TrialLedger
from edgeproof.trials.record import TrialRecord, digest, trial_key
from edgeproof.validation.comparison import Comparison, decide
from edgeproof.validation.curves import Curve, read_curve
from edgeproof.validation.gate.runner import GateRunner

Judged = Comparison | Notice  # a comparison, or the reason that none could be made


class _Tried(NamedTuple):
    on_windows: Curve
    whole: Curve | Notice


@dataclass(frozen=True)
class GateTrials:
    runner: GateRunner
    ledger: TrialLedger
    origin: str = "gate"
    agent: str = ""  # to list them under, in place of the strategy's name
    prior: int = 0  # trials that the ledger lacks

    def scored(self, candidates: Iterable[Mapping[str, Any]], start: int, end: int) -> None:
        """Changes that a search scored on past trades, with no backtest."""
        baseline = self.runner.baseline
        record = TrialRecord(
            key="",
            origin=self.origin,
            kind=baseline.kind,
            strategy=baseline.strategy,
            start=min(start, self.runner.start),
            end=max(end, self.runner.end),
            simulated=baseline.simulated,
        )
        self._record(*(replace(record, key=self._key(each), params=each) for each in candidates))

    def on_windows(self, changes: Mapping[str, Any], run: Run) -> None:
        """A change that a search backtested."""
        self._record(replace(TrialRecord.of_run(run, self.origin), key=self._key(changes)))

    def verdicts(self, fixes: Sequence[tuple[Strategy, Run]]) -> list[tuple[Judged, Judged]]:
        """Records each fix, given with its run on the windows, and judges it on them and on all the data."""
        if not fixes:
            return []
        current = self._in_full(self.runner.current, self.runner.baseline, "backtest")
        tried = [self._in_full(strategy, run, self.origin) for strategy, run in fixes]
        on_windows = self._compared(current.on_windows, [each.on_windows for each in tried])
        wholes = [each.whole for each in tried if not isinstance(each.whole, str)]
        if isinstance(current.whole, str):
            return [(judged, current.whole) for judged in on_windows]
        in_full = iter(self._compared(current.whole, wholes))
        return [
            (judged, each.whole if isinstance(each.whole, str) else next(in_full))
            for judged, each in zip(on_windows, tried, strict=True)
        ]

    def _in_full(self, strategy: Strategy, run: Run, origin: str) -> _Tried:
        """Its run on all the data takes the place of any earlier note of the same rules."""
        try:
            longest = self.runner.whole(strategy, run)
            whole: Curve | Notice = read_curve(longest, "")
        except ExitCalledError:
            raise
        except (InputError, StrategyError) as error:
            text = f"{strategy.name} fails before the windows: {error} Mend that, or give a later --start."
            longest, whole = run, Notice("fails_before_windows", text)
        record = TrialRecord.of_run(longest, origin)
        self._record(replace(record, replaces=(*record.replaces, self._key(strategy.fields()))))
        return _Tried(replace(read_curve(run, ""), trial_key=record.key), whole)

    def _compared(self, baseline: Curve, curves: Sequence[Curve]) -> Sequence[Judged]:
        return compared(baseline, curves, home=self.ledger, prior_trials=self.prior)

    def _record(self, *records: TrialRecord) -> None:
        self.ledger.record_all([replace(each, strategy=self.agent or each.strategy) for each in records])

    def _key(self, changes: Mapping[str, Any]) -> str:
        return digest([trial_key(self.runner.baseline), {**self.runner.current.fields(), **changes}])


def compared(baseline: Curve | Run, others: Sequence[Curve | Run], **options: Any) -> Sequence[Judged]:
    try:
        return decide(baseline, others, **options) if others else []
    except (InputError, NotEnoughDataError) as error:
        return [Notice("not_comparable", str(error))] * len(others)
