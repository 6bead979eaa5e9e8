"""How far luck could move a sum of dependent, skewed and heavy-tailed differences.

Student's t on block sums is the base (Ibragimov and Müller 2010, "t-statistic based correlation and heterogeneity
robust inference"). Each correction to it can only widen the error.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from edgeproof.market.clock import Floats

LEVEL = 0.05
BLOCKS = 24
LEAST_STEPS = 2 * BLOCKS
NOISE = 1e-12  # a smaller difference between two returns is rounding

_RESAMPLES = 10_000
_TAIL = 0.005  # as far out as that many resamples can see
_PARTS = 4
_MOST_PERSISTENCE = 0.99
# An error that rests on every step is nearly normal, so it needs less room than Student's t gives the blocks.
_STEP_WEIGHT = 0.9


@dataclass(frozen=True)
class Estimate:
    """A sum, and its standard errors: `up` is how luck could have raised it, and `down` lowered it."""

    total: float
    up: float
    down: float

    def p_value(self, trials: int) -> float:
        """One-sided, and multiplied by the trials (Dunn 1961, "Multiple comparisons among means")."""
        return min(1.0, trials * student_tail(self.total / self.up))

    def interval(self, trials: int) -> tuple[float, float]:
        """Its low end is above zero exactly when `p_value` is under `LEVEL`."""
        reach = student_quantile(LEVEL / trials)
        return self.total - reach * self.up, self.total + reach * self.down


def estimate(differences: Floats, seed: int) -> Estimate:
    sums = block_sums(differences)
    by_blocks = math.sqrt(BLOCKS * sums.var(ddof=1) * _persistence(differences))
    # Taking small profits and sitting out losses makes blocks look calm. The steps inside them still show the risk.
    by_steps = _STEP_WEIGHT * math.sqrt(len(differences) * differences.var(ddof=1))
    up, down = (max(by_blocks * stretch, by_steps, NOISE) for stretch in _stretches(sums, seed))
    return Estimate(float(sums.sum()), up, down)


def block_sums(values: Floats, blocks: int = BLOCKS) -> Floats:
    return np.add.reduceat(values, np.arange(blocks) * len(values) // blocks)


def _persistence(differences: Floats) -> float:
    """The true variance over the one that blocks show, if the parts of blocks follow an AR(1).

    The plug-in is that of Andrews (1991), "Heteroskedasticity and autocorrelation consistent covariance matrix
    estimation". Parts are used because 24 blocks are too few to measure a correlation.
    """
    parts = min(_PARTS, len(differences) // BLOCKS)
    sums = block_sums(differences - differences.mean(), parts * BLOCKS)
    rho = min(max(float(sums[1:] @ sums[:-1] / (sums @ sums + NOISE**2)), 0), _MOST_PERSISTENCE)
    return 1 / (1 - 2 * rho * (1 - rho**parts) / (parts * (1 - rho**2)))


def _stretches(sums: Floats, seed: int) -> tuple[float, float]:
    """How much further than Student's each tail of t reaches, by the studentized bootstrap.

    See Hall (1988), "Theoretical comparison of bootstrap confidence intervals". Rare large losses lengthen the upper
    tail: a sample that is short of them has both a high mean and a low variance.
    """
    centred, weights = sums - sums.mean(), _resamples(seed)
    means, squares = (np.einsum("rb,b->r", weights, values) for values in (centred, centred**2))
    t = means / np.sqrt(np.maximum(squares - means**2, NOISE**2) / (BLOCKS - 1))
    low, high = np.quantile(t, [_TAIL, 1 - _TAIL]) / student_quantile(_TAIL)
    return max(1.0, float(high)), max(1.0, float(-low))


@lru_cache(maxsize=1)
def _resamples(seed: int) -> Floats:
    """Each block's share of each resample."""
    picks = np.random.default_rng(seed).integers(BLOCKS, size=(_RESAMPLES, BLOCKS))
    cells = picks + BLOCKS * np.arange(_RESAMPLES)[:, None]
    return np.bincount(cells.ravel(), minlength=picks.size).reshape(picks.shape) / BLOCKS


def student_tail(t: float) -> float:
    """The chance that Student's t on the blocks exceeds `t`. It keeps its precision however small that is."""

    def area(angle: float) -> float:
        # With t = sqrt(df) * cot(angle), the density is a power of the sine.
        nodes, weights = _quadrature()
        return angle * float(weights @ np.sin(angle * (nodes + 1) / 2) ** (BLOCKS - 2))

    return area(math.atan2(math.sqrt(BLOCKS - 1), t)) / area(math.pi)


@lru_cache(maxsize=256)
def student_quantile(tail: float) -> float:
    low, high = 0.0, 1e6
    for _ in range(70):
        middle = (low + high) / 2
        low, high = (middle, high) if student_tail(middle) > tail else (low, middle)
    return high


@lru_cache(maxsize=1)
def _quadrature() -> tuple[Floats, Floats]:
    return np.polynomial.legendre.leggauss(40)
