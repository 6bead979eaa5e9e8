"""The studentized bootstrap. See Hall (1988), "Theoretical comparison of bootstrap confidence intervals"."""

from functools import lru_cache

import numpy as np

from edgeproof.market.clock import Floats


def studentized_means(values: Floats, *, resamples: int, seed: int, least_spread: float) -> Floats:
    """How far each resample's mean is from that of `values`, in that resample's own standard deviations.

    `least_spread` stands in for a smaller deviation, as when a resample repeats one value.
    """
    centred, weights = values - values.mean(), _weights(len(values), resamples, seed)
    means, squares = (np.einsum("rv,v->r", weights, powers) for powers in (centred, centred**2))
    scores: Floats = means / np.sqrt(np.maximum(squares - means**2, least_spread**2))
    return scores


@lru_cache(maxsize=8)
def _weights(count: int, resamples: int, seed: int) -> Floats:
    """Each value's share of each resample."""
    picks = np.random.default_rng(seed).integers(count, size=(resamples, count))
    cells = picks + count * np.arange(resamples)[:, None]
    return np.bincount(cells.ravel(), minlength=picks.size).reshape(picks.shape) / count
