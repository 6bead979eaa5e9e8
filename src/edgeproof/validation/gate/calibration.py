"""How often the gate passes a fix that has no insight, on the user's own rules and data."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from edgeproof.errors import InputError
from edgeproof.execution.entry_filter import Entry
from edgeproof.notices import Notice
from edgeproof.results.run import FEW_TRADES
from edgeproof.strategies.loading import StrategyLike, load_strategy
from edgeproof.strategies.signals.arrays.strategy import remembering
from edgeproof.trials.ledger import Folder, seal_of
from edgeproof.validation.gate.counting import compared
from edgeproof.validation.gate.judging import checked
from edgeproof.validation.gate.runner import GateRunner

_SPELLS = 200
_MOST_RUNS = 20_000


@dataclass(frozen=True)
class Placebo:
    """Drops every entry in a random share of short spells."""

    seed: str
    share: float
    spell: int

    def veto(self, entry: Entry) -> str | None:
        return "placebo" if random.Random(f"{self.seed} {entry.time // self.spell}").random() < self.share else None

    def warnings(self) -> list[Notice]:
        return []


@dataclass(frozen=True)
class Calibration:
    trials: int  # repetitions
    fixes_per_trial: int
    standard_pass_pct: float  # repetitions in which the policy passed any placebo
    strict_pass_pct: float
    placebo_pass_pct: float  # single placebos that passed the checks
    current_return_pct: float
    simulated: bool
    verdict: str


def calibrate(
    rules: StrategyLike,
    data: Any,
    *,
    trials: int = 20,
    fixes: int = 6,
    seed: int = 0,
    home: Folder | None = None,
    on_progress: Callable[[float], object] | None = None,
    **options: Any,
) -> Calibration:
    """Each of `trials` repetitions gates `fixes` placebos, as a review would. The options are those of `gate`."""
    if min(trials, fixes) < 1 or trials * fixes > _MOST_RUNS:
        raise InputError(f"trials and fixes must be 1 or more, and make at most {_MOST_RUNS:,} runs together.")
    runner = GateRunner(remembering(load_strategy(rules)), data, seal=seal_of(home), **options)
    chance, spell = random.Random(seed), (runner.end - runner.start) // _SPELLS
    standard = strict = placebos = 0
    for repetition in range(trials):
        filters = [Placebo(f"{seed} {repetition} {number}", chance.uniform(0.1, 0.5), spell) for number in range(fixes)]
        runs = [runner.run(runner.current, placebo) for placebo in filters]
        passed = [all(check.passed for check in checked(runner, runner.figures(run)).values()) for run in runs]
        better = [not isinstance(each, str) and each.verdict == "better" for each in compared(runner.baseline, runs)]
        standard, placebos = standard + any(passed), placebos + sum(passed)
        strict += any(map(all, zip(passed, better, strict=True)))
        if on_progress:
            on_progress(100 * (repetition + 1) / trials)
    verdict = (
        f"A placebo passed the standard policy in {standard} of {trials} trials, and the strict one in {strict}. "
        "A real fix that passes says little unless that is rare."
    )
    if runner.baseline.return_pct < -runner.margin_pct and not standard:
        verdict += " These rules lose, so placebos fail for being unprofitable, which says little about luck."
    if (entries := len(runner.baseline.trades)) < FEW_TRADES:
        verdict += f" Entries that a placebo could drop: {entries}. With so few, a low rate does not show a tight gate."
    rates = 100 * standard / trials, 100 * strict / trials, 100 * placebos / (trials * fixes)
    return Calibration(trials, fixes, *rates, runner.baseline.return_pct, runner.baseline.simulated, verdict)
