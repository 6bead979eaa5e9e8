"""The one verdict: is a candidate really better than the baseline, and what should be done about it?"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from edgeproof.errors import InputError
from edgeproof.interop.results.reading import reader_with
from edgeproof.market.clock import Floats, iso, to_datetime
from edgeproof.notices import Notice
from edgeproof.trials.ledger import Folder, TrialLedger
from edgeproof.validation.baselines import cash_for, read_baseline
from edgeproof.validation.curves import CASH, CRUMBS, HOLD, Curve, CurveSource, read_curve
from edgeproof.validation.parts.breakdown import breakdown
from edgeproof.validation.parts.split import GainSplit, split
from edgeproof.validation.statistics.pairing import Pair, differing_trades, pair
from edgeproof.validation.verdict.advice import Grounds, advised
from edgeproof.validation.verdict.assessment import (
    Assessment,
    allowing_for_hidden_losses,
    assess,
    fell,
    hidden_by_open_trades,
    log_gains,
    moves_only_at_exits,
    settled_by_ruin,
)
from edgeproof.validation.verdict.commands import command_for
from edgeproof.validation.verdict.family import Family
from edgeproof.validation.verdict.result import Comparison, Comparisons
from edgeproof.validation.verdict.terms import other_terms, unfairness

__all__ = ["Comparison", "compare", "decide"]

_MOST_TRIALS = 10**12
_SLIGHT = 0.1
_YARDSTICKS: dict[str | None, str] = {HOLD: "buy-and-hold", CASH: "cash"}


def compare(
    baseline: CurveSource,
    candidates: CurveSource | Sequence[CurveSource],
    prior_trials: int = 0,
    seed: int = 0,
    *,
    home: Folder | None = None,
    **options: Any,
) -> Comparisons:
    """Judges each candidate against the baseline. With no edge, at most 5% of calls find any of them better.

    Each is a run, or anything that `read_run` reads, and `options` are those of `read_run`. The baseline may also be
    "hold" or "cash". With `home`, a workspace folder, they are recorded as trials, and its other trials on these dates
    count too. `prior_trials` counts any others that were tried on this data, however briefly.
    """
    if isinstance(candidates, str) or not isinstance(candidates, Sequence):
        candidates = [candidates]
    if not candidates:
        raise InputError("There is no candidate to compare. Give at least one.")
    read = partial(read_curve, reader=reader_with(options), home=home)
    return Comparisons(
        decide(baseline, candidates, home=home, prior_trials=prior_trials, seed=seed, record=True, read=read)
    )


def decide(
    baseline: Curve | CurveSource,
    candidates: Sequence[Curve | CurveSource],
    *,
    home: Folder | TrialLedger | None = None,
    prior_trials: int = 0,
    look: int | None = None,
    same_dates: bool = False,
    least_cost: int = 1,
    confirm_commands: Sequence[str] = (),
    record: bool = False,
    read: Callable[[CurveSource, str], Curve] = read_curve,
    seed: int = 0,
) -> list[Comparison]:
    """What every command that judges a change asks.

    Args:
        home: Its trials count, and a candidate that is among them counts once.
        look: None if the candidates may have been chosen on this data. Otherwise it numbers this look at the unseen
            data, from 1, and only then can the next step be `adopt`.
        same_dates: The look is at dates that were seen, if only for other symbols. That cannot lead to `adopt`.
        least_cost: The trials cost at least this many independent ones.
        confirm_commands: What to print for each candidate, if unseen data could settle it.
        record: Adds the baseline and the candidates to the ledger.
        read: Makes a curve of each source that is not one.
    """
    check_counts(prior_trials, seed)
    curves = [
        source if isinstance(source, Curve) else read(source, f"candidate {number}")
        for number, source in enumerate(candidates, 1)
    ]
    bases = []
    for curve in curves:
        bases.append(base := read_baseline(baseline, curve, read))
        # A file is read once, while `hold` and `cash` are made for each candidate.
        baseline = baseline if base.kind in _YARDSTICKS else base
    with nullcontext(home) if isinstance(home, TrialLedger) else TrialLedger(home, create=record) as ledger:
        family = Family(ledger, curves, int(prior_trials), look, int(seed), least_cost)
        results = []
        commands = confirm_commands or map(command_for, bases, curves)
        for base, curve, command in zip(bases, curves, commands, strict=True):
            result, grounds = _compare(base, curve, family, int(seed))
            results.append(advised(result, replace(grounds, same_dates=same_dates), command))
        if record and home is not None:
            family.record(bases[0])
    return [replace(result, warnings=(*result.warnings, *ledger.warnings)) for result in results]


def check_counts(prior_trials: int, seed: int = 0) -> None:
    if not (isinstance(prior_trials, Integral) and 0 <= prior_trials <= _MOST_TRIALS):
        raise InputError(f"prior_trials: {prior_trials!r} is not allowed. Give a whole number from 0 to a trillion.")
    if not (isinstance(seed, Integral) and seed >= 0):
        raise InputError(f"seed: {seed!r} is not allowed. Give a whole number, 0 or more.")


def _compare(baseline: Curve, candidate: Curve, family: Family, seed: int) -> tuple[Comparison, Grounds]:
    shared = pair(baseline, candidate)
    trades = differing_trades(baseline, candidate, shared.times)
    ruin = settled_by_ruin(baseline, candidate, shared, trades)
    cost, parts = family.cost(baseline, candidate, shared), split(baseline, candidate, shared)
    test = partial(assess, shared=shared, trades=trades, seed=seed, asking_again=cost.asking_again)
    whole = ruin or hidden_by_open_trades(baseline, candidate, shared) or test(log_gains(shared), trials=cost.whole)
    whole = allowing_for_hidden_losses(whole, baseline, candidate)
    # A result that is booked at the exit does not move with the market, so what the market gave would pass for skill.
    is_untestable = ruin or moves_only_at_exits(baseline) or moves_only_at_exits(candidate)
    skill = None if is_untestable or parts.skill is None else test(parts.skill, trials=cost.skill)
    beside = breakdown(baseline, candidate, shared)
    names = (
        ("The current version", "The new version")
        if baseline.name == candidate.name
        else (baseline.name, candidate.name)
    )
    both = [doubt for doubt in candidate.doubts if doubt in baseline.doubts]
    warnings = [doubt.about("Both") for doubt in both]
    for curve, name in zip((baseline, candidate), names, strict=True):
        warnings += (doubt.about(name) for doubt in curve.doubts if doubt not in both)
        warnings += _cut_short(curve, name, shared)
    if baseline.currency and candidate.currency and baseline.currency != candidate.currency:
        text = f"{baseline.name} counts in {baseline.currency} and {candidate.name} in {candidate.currency}."
        warnings.append(Notice("currencies_differ", f"{text} Their returns leave out the rate between the two."))
    if unfair := unfairness(baseline, candidate, shared):
        warnings.append(unfair)
    warnings += other_terms(baseline, candidate)
    result = Comparison(
        name=candidate.name,
        baseline=baseline.name,
        verdict=whole.verdict,
        reason=whole.reason,
        return_pct=100 * float(shared.candidate[-1] - 1),
        baseline_return_pct=100 * float(shared.baseline[-1] - 1),
        hold_return_pct=beside.hold.return_pct if beside.hold else None,
        gain_pct=100 * float(shared.candidate[-1] - shared.baseline[-1]),
        gain_parts_pct=parts.parts_pct,
        interval_low_pct=whole.interval[0],
        interval_high_pct=whole.interval[1],
        p_value=whole.p_value,
        skill_verdict=skill.verdict if skill else None,
        skill_p_value=skill.p_value if skill else None,
        more_days=whole.more_days,
        needed_gain_pct=whole.needed_pct,
        trials=cost.count,
        trials_counted=family.ledger.is_saved,
        look=family.look,
        effective_trials=cost.whole,
        trades=_trades_held(candidate, shared),
        baseline_trades=_trades_held(baseline, shared),
        differing_trades=None if trades is None else len(trades),
        exposure_pct=parts.exposure_pct,
        baseline_exposure_pct=parts.baseline_exposure_pct,
        breakdown=beside,
        curves=shared,
        market=candidate.market,
        baseline_market=baseline.market,
        steps=len(shared.times) - 1,
        start=to_datetime(shared.start),
        end=to_datetime(shared.times[-1]),
        simulated=baseline.simulated or candidate.simulated,
        # That the parts are estimates is news of a run, and goes without saying for a bare curve.
        warnings=(*warnings, *(() if trades is None else parts.warnings)),
    )
    grounds = Grounds(
        whole=whole,
        skill=skill,
        saves_on_an_edge=whole.verdict == "better"
        and _saves_on_an_edge(candidate, shared, parts, partial(test, trials=cost.skill)),
        only_resized=skill is not None and _only_resized(shared, parts),
        size_ratio=parts.scale,
        doubts=candidate.unreliable,
        baseline_doubts=baseline.unreliable,
        unfairness=unfair,
        yardstick=_YARDSTICKS.get(baseline.kind),
    )
    return result, grounds


def _only_resized(shared: Pair, parts: GainSplit) -> bool:
    """Whether the candidate is the baseline at another size. More data would then show nothing new."""
    if parts.scale is None or parts.skill is None or abs(parts.scale - 1) < _SLIGHT:
        return False
    rest = np.linalg.norm(parts.skill + (0 if parts.costs is None else parts.costs))
    gap = float(np.linalg.norm(log_gains(shared)))
    own = float(np.linalg.norm(np.diff(np.log(np.maximum(shared.candidate, CRUMBS)))))
    # Beside the gap to a far larger baseline, all that a small candidate does would seem slight.
    return bool(rest < min(_SLIGHT * max(gap, own), own / 2))


def _saves_on_an_edge(candidate: Curve, shared: Pair, parts: GainSplit, test: Callable[[Floats], Assessment]) -> bool:
    """Any strategy can save costs by trading less. That is worth adopting only if its skill pays for what remains."""

    def pays(parts: GainSplit) -> bool:
        if parts.skill is None or parts.costs is None:
            return False
        return test(parts.skill + parts.costs).verdict == "better"

    from_cash = replace(shared, baseline=np.ones(len(shared.times)))
    return (parts.costs_pct or 0) > 0 and pays(parts) and pays(split(cash_for(candidate), candidate, from_cash))


def _trades_held(curve: Curve, shared: Pair) -> int | None:
    if curve.trades is None:
        return None
    entry, exit_ = (pl.col(name).to_physical() for name in ("entry_time", "exit_time"))
    outside = (entry > int(shared.times[-1])) | (exit_ <= int(shared.times[0]))
    return len(curve.trades.filter(~outside.fill_null(False)))


def _cut_short(curve: Curve, name: str, shared: Pair) -> Iterator[Notice]:
    if not curve.complete:
        yield Notice("unfinished_run", f"{name} is an unfinished run.")
    first, last = shared.times[[0, -1]]
    if curve.wiped_out and not fell(curve, shared):
        yield Notice("wiped_out_later", f"{name} was wiped out after the period compared.")
    elif np.count_nonzero((curve.times < first) | (curve.times > last)) > 1:
        yield Notice(
            "partly_shared_period",
            f"{name} runs from {iso(curve.start)} to {iso(curve.times[-1])}, "
            f"but only {iso(shared.start)} to {iso(last)} is shared and compared.",
        )
