"""What a verdict holds."""

from collections.abc import Mapping
from dataclasses import InitVar, dataclass, field
from datetime import datetime
from typing import Literal

from edgeproof.notices import Notice
from edgeproof.results.showing import Showable
from edgeproof.validation.parts.breakdown import Breakdown
from edgeproof.validation.statistics.pairing import Pair

Verdict = Literal["better", "worse", "undecided"]
NextStep = Literal["adopt", "confirm", "wait", "keep"]

PARTS = ("size", "costs", "market", "skill")


@dataclass(frozen=True, kw_only=True)
class Comparison(Showable):
    """One candidate against the baseline, over the period that they share. Gains are in percentage points.

    `gain_parts_pct` splits the gain into `size`, `costs`, `market` and `skill`.
    """

    name: str
    baseline: str
    next_step: NextStep = "wait"  # "adopt", "confirm", "wait" or "keep". This is the one to act on
    answer: str = ""  # two or three plain sentences
    confirm_command: str | None = None  # the command to run, if unseen data could settle it
    verdict: Verdict  # "better", "worse" or "undecided", of the whole gain
    reason: Notice  # why, as a string with a `.code`
    return_pct: float
    baseline_return_pct: float
    hold_return_pct: float | None = None
    gain_pct: float  # `return_pct` less `baseline_return_pct`
    gain_parts_pct: Mapping[str, float | None] = field(default_factory=lambda: dict.fromkeys(PARTS), hash=False)
    interval_low_pct: float | None
    interval_high_pct: float | None
    p_value: float  # how often luck gives such a gain, allowing for the trials. 1 if nothing could be tested
    skill_verdict: Verdict | None = None  # the verdict on skill alone. None if that cannot be told from the rest
    skill_p_value: float | None = None
    more_days: float | None  # about how many more days of data would settle it
    needed_gain_pct: float | None = None  # the least gain that this data would have called better
    trials: int  # how many tries it allows for
    effective_trials: float = 1.0  # what the trials and the look cost, as a number of independent trials
    trials_counted: bool = False  # whether a workspace's ledger was read
    look: int | None = None  # which look at the unseen data this is. None if the data was seen before
    trades: int | None = None  # the number held in the period. None for a bare equity curve
    baseline_trades: int | None = None
    differing_trades: int | None
    exposure_pct: float | None = None  # the average value of its positions, as a share of equity
    baseline_exposure_pct: float | None = None
    breakdown: Breakdown | None = field(default=None, compare=False, repr=False)
    market: str = ""  # what the candidate ran on. Empty where that is unknown, as for a bare curve
    baseline_market: str = ""
    steps: int
    start: datetime
    end: datetime
    simulated: bool
    warnings: tuple[Notice, ...]
    curves: InitVar[Pair | None] = None  # for `plot`. As a field, it would get into every `asdict`

    def __post_init__(self, curves: Pair | None) -> None:
        object.__setattr__(self, "curves", curves)


class Comparisons(list[Comparison], Showable):
    """A verdict for each candidate."""
