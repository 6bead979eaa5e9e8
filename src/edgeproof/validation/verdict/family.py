"""The trials that count against a verdict, and what they cost."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from edgeproof.market.clock import Floats, Times
from edgeproof.trials.counting import TrialSet
from edgeproof.trials.ledger import TrialLedger
from edgeproof.trials.record import TrialRecord
from edgeproof.validation.curves import CASH, HOLD, Curve
from edgeproof.validation.statistics.multiplicity import effective_trials
from edgeproof.validation.statistics.pairing import Pair
from edgeproof.validation.statistics.significance import BLOCKS, NOISE, share_of_look


@dataclass(frozen=True)
class TrialCost:
    """How many trials there are, and what they cost each test, as a number of independent ones."""

    count: int
    whole: float
    skill: float
    asking_again: float = 1  # how many times as much the next look will cost


class Family:
    """The candidates of one call, the ledger's trials on their dates, and those that the user declared."""

    def __init__(
        self,
        ledger: TrialLedger,
        candidates: Sequence[Curve],
        prior_trials: int,
        look: int | None,
        seed: int,
        least_cost: int = 1,
    ) -> None:
        self.ledger, self.look = ledger, look
        self._given = [trial_of(curve) for curve in candidates]
        self._prior_trials, self._seed, self._least_cost = prior_trials, seed, least_cost
        self._costs: dict[object, TrialCost] = {}

    def record(self, baseline: Curve) -> None:
        tried = [] if baseline.kind in (HOLD, CASH) else [trial_of(baseline)]
        self.ledger.record_all([*tried, *self._given])

    def cost(self, baseline: Curve, candidate: Curve, shared: Pair) -> TrialCost:
        kind = candidate.kind or baseline.kind
        benchmark = candidate.benchmark or baseline.benchmark
        curves = np.array([shared.baseline, *([benchmark.at(shared.times)] if benchmark else [])])
        simulated = baseline.simulated or candidate.simulated
        # The candidates of one call mostly share all of this.
        terms = kind, simulated, hash(shared.times.tobytes()), hash(curves.tobytes())
        if terms not in self._costs:
            known = {_key_of(baseline), *(trial.key for trial in self._given)}
            counted = self.ledger.counted(kind, shared.start, int(shared.times[-1]), simulated).records
            trials = [*self._given, *(trial for trial in counted if trial.key not in known)]
            self._costs[terms] = self._cost_of(trials, shared.times, np.log(np.maximum(curves, NOISE)))
        return self._costs[terms]

    def _cost_of(self, trials: Sequence[TrialRecord], times: Times, curves: Floats) -> TrialCost:
        """Trials whose gains over the baseline resemble each other cost less than one each.

        Trials that differ only in size or in their share of the market have like gains, though their skill is
        unrelated. So for the test of skill, `curves` are taken out first: the baseline, and then buy-and-hold.
        """
        count = self._prior_trials + sum(trial.count for trial in trials)
        whole = skill = float(count)
        # The likeness is measured at 5%, and helps less at the far lower level of a later look.
        for group, rows in _groups(trials, times) if self.look in (None, 1) else ():
            known = np.diff(curves[:, rows])
            gains = TrialSet(group).returns_on(times[rows]) - known[0]
            cost = effective_trials(gains, self._seed)
            whole -= len(group) - cost
            skill -= len(group) - max(cost, effective_trials(gains, self._seed, known))
        share, later = (1, 1) if self.look is None else map(share_of_look, (self.look, self.look + 1))
        whole, skill = (max(math.ceil(each), self._least_cost) / share for each in (whole, skill))
        return TrialCost(count, whole, skill, share / later)


def _key_of(curve: Curve) -> str:
    """A bare curve is known by its points."""
    return curve.trial_key or hashlib.sha256(curve.times.tobytes() + curve.equity.tobytes()).hexdigest()[:24]


def trial_of(curve: Curve) -> TrialRecord:
    record = TrialRecord(
        key=_key_of(curve),
        origin="compare",
        kind=curve.kind or "imported",
        strategy=curve.strategy or curve.name,
        start=curve.start,
        end=max(int(curve.times[-1]), curve.start + 1),
        simulated=curve.simulated,
        params=curve.recipe.params if curve.recipe else {},
        symbols=curve.recipe.symbols if curve.recipe else (),
        return_pct=100 * float(curve.equity[-1] / curve.equity[0] - 1),
    )
    return record.with_equity(curve.times, curve.equity, float(curve.equity[0]))


def _groups(trials: Iterable[TrialRecord], times: Times) -> Iterator[tuple[list[TrialRecord], Times]]:
    """Trials that cover the same part of `times`, with the rows that cut that part into blocks.

    A trial is in no group if it has no returns, or too few to fill the blocks. It would seem like every other.
    """
    first, last = int(times[0]), int(times[-1])
    groups = defaultdict(list)
    for trial in trials:
        start, end = max(trial.start, first), min(trial.end, last)
        if trial.step and end - start >= (BLOCKS + 2) * trial.step:
            part = tuple(round(BLOCKS * (time - first) / (last - first)) for time in (start, end))
            groups[part].append(trial)
    for group in groups.values():
        step = max(trial.step or 0 for trial in group)
        start, end = max(first, *(trial.start for trial in group)), min(last, *(trial.end for trial in group))
        # On the trials' own clock, since any error in lining them up would be one more thing that they share.
        marks = step * np.linspace(-(-start // step), end // step, BLOCKS + 1).round().astype(np.int64)
        rows = np.searchsorted(times, marks, side="right") - 1
        if len(group) > 1 and (np.diff(rows) > 0).all():
            yield group, rows
