"""Picks on each window, and trades the next."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from edgeproof.errors import EmptyPeriodError, NotEnoughDataError
from edgeproof.market.clock import Period, iso, to_datetime
from edgeproof.notices import Notice
from edgeproof.results.builder import equity_frame
from edgeproof.results.performance import worst_drawdown
from edgeproof.results.run import FEW_TRADES, Run
from edgeproof.validation.statistics.overfitting import chance_above, returns_of, sharpe_of
from edgeproof.validation.sweeps.grid import Combination
from edgeproof.validation.sweeps.ranking import SweepFinding, Tried
from edgeproof.validation.sweeps.results import CONFIDENCE_PCT, Verdict, WalkForward, Window
from edgeproof.validation.sweeps.trials import Clock, SweepTerms, equity_at
from edgeproof.validation.sweeps.winners import check_picks, in_full

FEWEST_PERIODS_A_WINDOW = 10
# A window's own warnings of this sort are left out, since trades are counted over all the windows together.
_ABOUT_TRADE_COUNTS = ("few_trades", "no_trades")


def walk(tried: Sequence[Tried], terms: SweepTerms, clock: Clock, count: int) -> SweepFinding:
    """Each window is a backtest of its own, so a change of rules pays to close and to open again.

    Splicing the trials' curves would inherit open positions for free.
    """
    marks, cash = clock.marks, terms.setup().settings.cash
    spans = [slice(rows[0], rows[-1] + 1) for rows in np.array_split(np.arange(len(marks)), count)]
    picks = [_best(tried, span, cash) for span in spans]
    doubts = check_picks(picks, terms)
    runs: list[Run] = []
    windows, marked, balance = [], [], cash
    for pick, span in zip(picks, spans[1:], strict=False):
        start = int(marks[span.start - 1])
        # The last one ends as the whole period does, which may include its last step.
        end = _end_of(terms.period) if span is spans[-1] else int(marks[span.stop - 1])
        runs.append(run := _traded(pick, terms, Period(start, end, seal=terms.period.seal), balance))
        until = to_datetime(min(int(marks[span.stop - 1]), clock.last))
        windows.append(Window(to_datetime(start), until, pick.params, run.return_pct, len(run.trades)))
        marked.append(equity_at(run, marks[span]))
        if (balance := run.final_equity) <= 0:
            break

    opening = equity_frame([int(marks[spans[0].stop - 1])], [cash])
    equity = pl.concat([opening, *(run.equity.select("time", "equity") for run in runs)])
    returns = returns_of(np.concatenate(marked), cash)
    sharpe = sharpe_of(returns)
    figures = WalkForward(
        windows=tuple(windows),
        sharpe=None if sharpe is None else clock.yearly(sharpe),
        return_pct=100 * (balance / cash - 1),
        max_drawdown_pct=worst_drawdown(equity["equity"].to_numpy(), cash).pct,
        trades=sum(window.trades for window in windows),
        probabilistic_sharpe_pct=100 * chance_above(returns, 0),
        benchmark=_benchmark(runs),
    )
    verdict, explanation = _verdict(figures, picks[-1].strategy.has_entries)
    whole = in_full(picks[-1], terms)
    return SweepFinding(picks[-1], whole, verdict, explanation, figures, equity, [*doubts, *_warnings(runs, doubts)])


def _best(tried: Sequence[Tried], span: slice, cash: float) -> Combination:
    """It reads nothing after `span`. Staying in cash counts as a Sharpe ratio of 0."""

    def score(each: Tried) -> tuple[bool, float]:
        equity = each.trial.equity[: span.stop]
        return bool(equity[-1] > 0), sharpe_of(returns_of(equity, cash)[span]) or 0.0

    return max(tried, key=score).combination


def _end_of(period: Period) -> int | None:
    return period.start + period.length if period.start is not None and period.length else period.end


def _traded(pick: Combination, terms: SweepTerms, period: Period, cash: float) -> Run:
    try:
        return replace(terms, period=period, settings={**terms.settings, "cash": cash}).run(pick.strategy)
    except EmptyPeriodError:
        raise NotEnoughDataError(
            f"Not enough data: the window from {iso(period.start or 0)} has none. Use fewer --windows, or fill the gap."
        ) from None


def _benchmark(runs: Sequence[Run]) -> tuple[str, float] | None:
    growths = [1 + pct / 100 for run in runs if (pct := run.benchmark_return_pct) is not None]
    first = runs[0].benchmark
    return (first.name, 100 * (math.prod(growths) - 1)) if first and len(growths) == len(runs) else None


def _warnings(runs: Sequence[Run], told: Sequence[Notice]) -> list[Notice]:
    places = defaultdict(list)
    for number, run in enumerate(runs, 1):
        for warning in run.warnings:
            if warning.code not in _ABOUT_TRADE_COUNTS and warning not in told:
                places[warning].append(str(number))
    return [
        warning.about(f"{'Windows' if len(numbers) > 1 else 'Window'} {', '.join(numbers)}")
        for warning, numbers in places.items()
    ]


def _verdict(figures: WalkForward, has_entries: bool) -> tuple[Verdict, str]:
    result = f"Picking on each window and trading the next returned {figures.return_pct:+.2f}%"
    if figures.return_pct <= 0:
        return "luck", f"No edge over cash was found. {result}."
    if figures.probabilistic_sharpe_pct < CONFIDENCE_PCT:
        return "luck", f"{result}, which is not clearly above zero."
    if has_entries and figures.trades < FEW_TRADES:
        return "fragile", f"{result}, which is clearly above zero, but rests on fewer than {FEW_TRADES} trades."
    return "holds", f"The edge over cash held out of sample. {result}, which is clearly above zero."
