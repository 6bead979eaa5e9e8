"""The reviewer that needs no model: a search over single fields."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from edgeproof.agents.review.reviewer import MOST_FIXES, Advice, Case, Suggestion
from edgeproof.errors import ExitCalledError, InputError, NotEnoughDataError, StrategyError
from edgeproof.strategies.signals.arrays.strategy import remembering
from edgeproof.validation.gate.evidence import MOST_INSPIRING
from edgeproof.validation.gate.judging import checked, is_locked
from edgeproof.validation.gate.results import GateResult

_QUANTILES = (0.15, 0.3, 0.5, 0.7, 0.85)
_FEWEST_EACH_SIDE = 5
_FACTORS = (0.5, 2.0, 0.75, 1.5)
_MOST_BACKTESTS = 48


class Scored(NamedTuple):
    score: float  # above 0 if it is worth proposing
    field: str
    suggestion: Suggestion
    failed_checks: int = 0  # known only after a backtest


class Search:
    name = "the built-in search"

    def __init__(self) -> None:
        self._ranked: list[Suggestion] = []

    def advise(self, case: Case, first_round: GateResult | None) -> Advice:
        if first_round:
            rest = self._ranked[MOST_FIXES : 2 * MOST_FIXES]
            return Advice("The next best candidates of the same search." if rest else "", rest)
        if scored := list(_thresholds(case)):
            trades = case.batch.recent
            span = min(each.entry_time or each.exit_time for each in trades), max(each.exit_time for each in trades)
            case.trials.scored([each.suggestion.changes for each in scored], *span)
        else:
            scored = list(_nudges(case))
        best_of_field: dict[str, Suggestion] = {}
        for score, field, suggestion, _ in sorted(scored, key=lambda each: (each.failed_checks, -each.score)):
            if score > 0:
                best_of_field.setdefault(field, suggestion)
        self._ranked = list(best_of_field.values())
        return Advice(_diagnosis(case, len(scored), self._ranked), self._ranked[:MOST_FIXES])


def _diagnosis(case: Case, scored: int, ranked: list[Suggestion]) -> str:
    batch = case.batch
    size = "{:.1f}%" if batch.in_percent else "${:,.2f}"
    mean, worst = -np.mean([loss.result for loss in batch.losses]), -batch.losses[0].result
    what = "losing days" if batch.table == "days" else "losing trades"
    found = (
        f"The strongest: {ranked[0].summary}" if ranked else "None that still trades did better than the current rules."
    )
    return (
        f"New {what}: {len(batch.losses):,}, losing {size.format(mean)} on average and {size.format(worst)} at worst. "
        f"The search scored {scored:,} changes to single fields. {found}"
    )


def _thresholds(case: Case) -> Iterator[Scored]:
    """Bounds on what was known at entry, scored by how far they separate the results (Welch's t)."""
    trades, current = case.batch.recent, case.runner.current
    for name in case.runner.filterable():
        known = [(trade.features[name], trade) for trade in trades if _is_number(trade.features.get(name))]
        if len(known) < 2 * _FEWEST_EACH_SIDE:
            continue
        values, results = np.array([value for value, _ in known]), np.array([trade.result for _, trade in known])
        for bound in dict.fromkeys(float(f"{value:.2g}") for value in np.quantile(values, _QUANTILES)):
            for end, kept in (("min", values >= bound), ("max", values <= bound)):
                field, ours, others = f"filters.{name}.{end}", results[kept], results[~kept]
                if min(len(ours), len(others)) < _FEWEST_EACH_SIDE or is_locked(field, case.locked):
                    continue
                noise = np.sqrt(ours.var(ddof=1) / len(ours) + others.var(ddof=1) / len(others))
                avoided = sorted(
                    (trade for (_, trade), keep in zip(known, kept, strict=True) if not keep),
                    key=lambda trade: trade.result,
                )
                mean = "{:+.1f}%" if case.batch.in_percent else "{:+,.2f} dollars"
                summary = (
                    f"Require {name} {'at least' if end == 'min' else 'at most'} {bound:,.10g}: those trades averaged "
                    f"{mean.format(ours.mean())}, and the others {mean.format(others.mean())}."
                )
                suggestion = Suggestion(summary, {field: bound}, [t for t in avoided[:MOST_INSPIRING] if t.is_loss])
                if current.fields().get(field) != bound:
                    yield Scored(float((ours.mean() - others.mean()) / max(noise, 1e-12)), name, suggestion)


def _nudges(case: Case) -> Iterator[Scored]:
    """Each number halved, doubled and so on, and each flag flipped, scored by a backtest."""
    runner, fields = case.runner, case.runner.current.fields()
    options: list[tuple[str, Any]] = [(name, not value) for name, value in fields.items() if isinstance(value, bool)]
    for factor in _FACTORS:
        for name, value in fields.items():
            if _is_number(value):
                options.append(
                    (name, round(value * factor) if isinstance(value, int) else float(f"{value * factor:.3g}"))
                )
    allowed = [
        (name, value)
        for name, value in dict.fromkeys(options)
        if value != fields[name] and not is_locked(name, case.locked)
    ]
    # The gate checks the few that are proposed for look-ahead in full.
    current = remembering(runner.current, light=True)
    for name, value in allowed[:_MOST_BACKTESTS]:
        try:
            run = runner.run(current.with_params({name: value}))
            case.trials.on_windows({name: value}, run)
            gain, checks = run.return_pct - runner.baseline.return_pct, checked(runner, runner.figures(run))
            # Doing nothing beats any losing strategy, and mends none. It still counts as a trial.
            score = gain if len(run.trades) and checks["still_trading"].passed else 0.0
            summary = f"Change {name} from {fields[name]} to {value}: it gained {gain:.2f} points on this data."
            failed = sum(not check.passed for check in checks.values())
            yield Scored(score, name, Suggestion(summary, {name: value}, case.batch.losses[:MOST_INSPIRING]), failed)
        except ExitCalledError:
            raise
        except (InputError, StrategyError, NotEnoughDataError):
            continue


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)
