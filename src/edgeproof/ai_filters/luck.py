"""How often a random filter does as well."""

import numpy as np
from numpy.typing import NDArray

from edgeproof.market.clock import Floats

# Sums that differ by less than this many standard deviations differ by rounding alone.
_TIE = 1e-7


def shift_test(results: Floats, approvals: NDArray[np.bool_]) -> tuple[Floats, Floats]:
    """A p-value for each row of `approvals`, and the same allowing for all the rows having been tried.

    The random filters are the approvals themselves, rotated in time by every possible step. Each approves as many
    trades, in the same clusters. The allowance compares with the best of the rows under each rotation, which is the
    single-step max-T method of Westfall and Young (1993).
    """
    if (spread := float(results.std())) <= 1e-12 * float(np.abs(results).max()):
        return np.ones(len(approvals)), np.ones(len(approvals))
    excess, weights = (results - results.mean()) / spread, approvals - approvals.mean(axis=1, keepdims=True)
    sums = _rotated_sums(weights, excess)
    # Each sum over its own standard error. Otherwise a filter that merely picks wild trades passes too often.
    scores = sums / np.sqrt(np.maximum(_rotated_sums(weights**2, excess**2), _TIE))
    raw = (sums >= sums[:, :1] - _TIE).mean(axis=1)
    return raw, np.maximum(raw, (scores.max(axis=0) >= scores[:, :1] - _TIE).mean(axis=1))


def _rotated_sums(weights: Floats, values: Floats) -> Floats:
    """Column k holds each row of `weights`, moved on by k places, times `values`. So column 0 is the real filter."""
    return np.fft.irfft(np.conj(np.fft.rfft(weights)) * np.fft.rfft(values), len(values))


def wilson_interval_pct(wins: int, count: int) -> tuple[float, float] | tuple[None, None]:
    """The 95% interval of a share, after Wilson (1927). It takes the trades to be independent."""
    if not count:
        return None, None
    z = 1.959964
    half = z * (wins * (count - wins) / count + z**2 / 4) ** 0.5
    low, high = (100 * (wins + z**2 / 2 + sign * half) / (count + z**2) for sign in (-1, 1))
    return low if wins else 0.0, high if wins < count else 100.0
