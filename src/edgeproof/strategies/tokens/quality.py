"""Signal quality: do the tokens that pass the filters do better in the next hour than all tokens?"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from edgeproof.market.clock import HOUR, MINUTE, Floats, Times
from edgeproof.market.snapshots.series import Indexes, Mask, Snapshots
from edgeproof.results.bootstrap import studentized_means
from edgeproof.results.run import RunTable
from edgeproof.strategies.tokens.rules import TokenRules
from edgeproof.strategies.tokens.trader import pool_at

# Samples overlap and share tokens, so they are resampled in blocks of two hours or more.
_SHORTEST_BLOCK, _FEWEST_BLOCKS, _MOST_BLOCKS = 4, 6, 12
FEWEST_SAMPLES = _SHORTEST_BLOCK * _FEWEST_BLOCKS
_RESAMPLES = 4000
_HALF_HOUR, _MOST_LEEWAY = 30 * MINUTE, 4 * MINUTE


class Advantage(NamedTuple):
    samples: int
    passing_pct: float | None = None
    all_pct: float | None = None
    difference_pct: float | None = None
    interval_low_pct: float | None = None
    interval_high_pct: float | None = None


def signal_quality(
    rules: TokenRules, snapshots: Snapshots, masks: dict[str, Mask], steps: int, spend: float, gas: float
) -> tuple[dict[str, Any], RunTable]:
    """The figures over the first `steps` snapshots, and each filter's own part. `masks` is what each lets through."""
    # For each sample: the mean of all tokens, of those that pass, then of each filter alone, then without each.
    means = np.full((steps, 2 + 2 * len(masks)), np.nan)
    stale = passed = 0
    for step, rows, returns, vanished in _samples(snapshots, steps, spend, gas, 1 - rules.stale_haircut_pct / 100):
        each = np.array([mask[rows] for mask in masks.values()], dtype=bool).reshape(len(masks), len(rows))
        failures = len(masks) - each.sum(axis=0)
        groups = np.vstack([failures >= 0, failures == 0, each, failures == ~each])
        counts = groups.sum(axis=1)
        stale, passed = stale + int((vanished & groups[1]).sum()), passed + int(counts[1])
        np.divide(np.einsum("gr,r->g", groups, returns), counts, out=means[step], where=counts > 0)

    overall = _compare(means[:, 1], means[:, 0])
    parts = []
    for at, (name, rule) in enumerate(rules.filters.items()):
        alone, added = _compare(means[:, 2 + at], means[:, 0]), _compare(means[:, 1], means[:, 2 + len(masks) + at])
        parts.append((name, str(rule), *alone[3:], added.difference_pct))
    schema: dict[str, Any] = {"filter": pl.String, "condition": pl.String}
    schema |= dict.fromkeys(("alone_pct", "interval_low_pct", "interval_high_pct", "added_pct"), pl.Float64)
    note = (
        "Alone: the next hour's return of tokens that pass this filter, less that of all, with its 95% interval. "
        "Added: what it gains on top of the other filters. Among many filters, some will look good by luck."
    )
    any_sample = bool(np.isfinite(means[:, 0]).any())
    figures = {
        **overall._asdict(),
        "stale_exits_pct": 100 * stale / passed if passed else None,
        "verdict": _verdict(overall, bool(masks), any_sample),
    }
    return figures, RunTable(pl.DataFrame(parts if any_sample else [], schema, orient="row"), note)


def _samples(
    snapshots: Snapshots, steps: int, spend: float, gas: float, kept_if_stale: float
) -> Iterator[tuple[int, Indexes, Floats, Mask]]:
    """At each half hour: the rows for sale, the percentage that each made in an hour, and which had vanished."""
    times, firsts, table = snapshots.times[:steps], snapshots.firsts.tolist(), snapshots.rows
    latest_row, seen = np.zeros(len(table.names), np.intp), 0
    for start, end in _hours(times):
        for step in range(max(seen, start), end + 1):
            latest_row[table.token[firsts[step] : firsts[step + 1]]] = np.arange(firsts[step], firsts[step + 1])
        seen = end + 1
        here = slice(firsts[start], firsts[start + 1])
        rows = firsts[start] + np.flatnonzero(table.active[here] & table.tradable[here])
        later = latest_row[table.token[rows]]
        with np.errstate(all="ignore"):
            bought = pool_at(table, rows).buy(spend, snapshots.gas_at(start, gas))
            proceeds = pool_at(table, later).sell(bought, snapshots.gas_at(end, gas))
        vanished = later < firsts[end]
        proceeds = np.where(table.tradable[later], proceeds, 0) * np.where(vanished, kept_if_stale, 1)
        yield start, rows, 100 * (proceeds / spend - 1), vanished


def _hours(times: Times) -> list[tuple[int, int]]:
    """The steps at each half hour and an hour later. A collector that drifts has one only near those times."""
    if len(times) < 2:
        return []
    leeway = min(float(np.median(np.diff(times))) / 2, _MOST_LEEWAY)
    marks = (times + _HALF_HOUR // 2) // _HALF_HOUR * _HALF_HOUR
    near = np.flatnonzero(np.abs(times - marks) <= leeway)
    nearest_last = near[np.argsort(-np.abs(times - marks)[near], kind="stable")]
    steps = dict(zip(marks[nearest_last].tolist(), nearest_last.tolist(), strict=True))
    return [(steps[mark], steps[mark + HOUR]) for mark in sorted(steps) if mark + HOUR in steps]


def _compare(chosen: Floats, others: Floats) -> Advantage:
    both = ~np.isnan(chosen)
    if not both.any():
        return Advantage(0)
    gains = chosen[both] - others[both]
    means = float(chosen[both].mean()), float(others[both].mean()), float(gains.mean())
    return Advantage(len(gains), *means, *_interval(gains))


def _interval(gains: Floats) -> tuple[float | None, float | None]:
    """A 95% studentized bootstrap interval over block means (Hall, 1988).

    It is never narrower on either side than the symmetric one, since a few tokens' jumps skew these returns.
    """
    count = min(len(gains) // _SHORTEST_BLOCK, _MOST_BLOCKS)
    if count < _FEWEST_BLOCKS:
        return None, None
    blocks = np.array([block.mean() for block in np.array_split(gains, count)])
    mean, spread = float(gains.mean()), float(blocks.std())
    if spread < 1e-9:
        return mean, mean
    scores = studentized_means(blocks, resamples=_RESAMPLES, seed=0, least_spread=1e-3 * spread)
    low, high = np.quantile(scores, [0.025, 0.975])
    either = np.quantile(np.abs(scores), 0.95)
    return mean - float(max(high, either)) * spread, mean + float(max(-low, either)) * spread


def _verdict(result: Advantage, has_filters: bool, any_sample: bool) -> str:
    low, high = result.interval_low_pct, result.interval_high_pct
    if not any_sample:
        return "Not measured: it needs snapshots near a UTC half hour and one hour later, and this data has none."
    if not has_filters:
        return "There are no filters, so they add no information."
    if result.passing_pct is None:
        return "Not measured: no tradable token passed the filters at any half hour."
    if low is None or high is None:
        return f"Not enough evidence to say whether the filter adds information: that takes {FEWEST_SAMPLES} samples."
    if low > 1e-9:
        still = ", though they still lost money after costs" if result.passing_pct < 0 else ""
        return f"The filter adds information: tokens that passed did better in the next hour than all tokens{still}."
    if high < -1e-9:
        return "The filter adds no useful information: tokens that passed did worse in the next hour than all tokens."
    return "The filter adds no information that can be told from luck: tokens that passed did about as well as all."
