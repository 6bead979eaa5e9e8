"""How far luck could move a sum of dependent, skewed and heavy-tailed differences.

Student's t on block sums is the base (Ibragimov and Müller 2010, "t-statistic based correlation and heterogeneity
robust inference"). Each correction to it can only widen the error.
"""

import math
from dataclasses import dataclass

import numpy as np

from edgeproof.market.clock import Floats
from edgeproof.results.bootstrap import studentized_means

LEVEL = 0.05
BLOCKS = 24
LEAST_STEPS = 2 * BLOCKS
NOISE = 1e-12  # a smaller difference between two returns is rounding

_RESAMPLES = 10_000
_TAIL = 0.005  # as far out as that many resamples can see
# Resamples that miss a lone outlier have no variance. This still allows for eight or more like it, unseen.
_MOST_STRETCH = 5
_PARTS = 4
_MOST_PERSISTENCE = 0.99
_FIRST_LOOK = 0.8


@dataclass(frozen=True)
class Estimate:
    """A sum, and its standard errors: `up` is how luck could have raised it, and `down` lowered it."""

    total: float
    up: float
    down: float
    freedom: int

    def p_value(self, trials: float) -> float:
        """One-sided, and multiplied by the trials (Dunn 1961, "Multiple comparisons among means")."""
        return min(1.0, trials * student_tail(self.total / self.up, self.freedom))

    def interval(self, trials: float) -> tuple[float, float]:
        """Its low end is above zero exactly when `p_value` is under `LEVEL`."""
        reach = student_quantile(LEVEL / trials, self.freedom)
        return self.total - reach * self.up, self.total + reach * self.down


def estimate(differences: Floats, seed: int) -> Estimate:
    # Centred first, or blocks that differ in length by a step would differ by the mean.
    centred = differences - differences.mean()
    sums = block_sums(centred)
    inflation, freedom = _persistence(centred)
    by_blocks = math.sqrt(BLOCKS * sums.var(ddof=1) * inflation)
    # Taking small profits and sitting out losses makes blocks look calm. The steps inside them still show the risk.
    by_steps = math.sqrt(len(differences) * differences.var(ddof=1))
    up, down = (max(by_blocks * stretch, by_steps, NOISE) for stretch in _stretches(sums, seed))
    return Estimate(float(differences.sum()), up, down, freedom)


def share_of_look(number: int) -> float:
    """The share of `LEVEL` that a look at the same data may spend. The shares of all looks, from 1, add up to 1.

    See Lan and DeMets (1983), "Discrete sequential boundaries for clinical trials".
    """
    return _FIRST_LOOK if number == 1 else (1 - _FIRST_LOOK) / (number * (number - 1))


def block_sums(values: Floats, blocks: int = BLOCKS) -> Floats:
    return np.add.reduceat(values, np.arange(blocks) * len(values) // blocks)


def _persistence(centred: Floats) -> tuple[float, int]:
    """The true variance over the one that blocks show, and the degrees of freedom, if parts of blocks are AR(1).

    The plug-in follows Andrews (1991), "Heteroskedasticity and autocorrelation consistent covariance matrix
    estimation". Parts are used because 24 blocks are too few to measure a correlation.
    """
    parts = min(_PARTS, len(centred) // BLOCKS)
    sums = block_sums(centred, parts * BLOCKS)
    rho = float(sums[1:] @ sums[:-1] / (sums @ sums + NOISE**2))
    # Kendall (1954), "Note on bias in the estimation of autocorrelation".
    rho = min(max(rho + (1 + 3 * rho) / len(sums), 0), _MOST_PERSISTENCE)
    inflation = 1 / (1 - 2 * rho * (1 - rho**parts) / (parts * (1 - rho**2)))
    independent = len(sums) * (1 - rho) / (1 + rho)
    return inflation, min(math.ceil(independent), BLOCKS - 1)


def _stretches(sums: Floats, seed: int) -> tuple[float, float]:
    """How much further than Student's each tail of t reaches, by the studentized bootstrap.

    Rare large losses lengthen the upper tail: a sample that is short of them has both a high mean and a low variance.
    """
    t = math.sqrt(BLOCKS - 1) * studentized_means(sums, resamples=_RESAMPLES, seed=seed, least_spread=NOISE)
    low, high = np.quantile(t, [_TAIL, 1 - _TAIL]) / student_quantile(_TAIL, BLOCKS - 1)
    up, down = np.clip([high, -low], 1, _MOST_STRETCH)
    return float(up), float(down)


def student_tail(t: float, freedom: int) -> float:
    """The chance that Student's t exceeds `t`. It keeps its precision however small that is."""
    from scipy.special import stdtr

    return float(stdtr(freedom, -t))


def student_quantile(tail: float, freedom: int) -> float:
    """The t that is exceeded with this chance."""
    from scipy.special import stdtrit

    return -float(stdtrit(freedom, tail))
