"""How much of the best of many results is luck. Returns are a row for each period, and Sharpe ratios are per period."""

import math
from itertools import combinations
from statistics import NormalDist

import numpy as np

from edgeproof.market.clock import Floats

BLOCKS = 16
_RATIOS_AT_ONCE = 16_000  # few enough to stay in the processor's cache
# Rounding noise on a flat curve is not risk to divide by.
_FLAT = 1e-12


def returns_of(equity: Floats, cash: float) -> Floats:
    before = np.append(cash, equity[:-1])
    returns: Floats = np.divide(equity - before, before, out=np.zeros(len(equity)), where=before > 0)
    return returns


def sharpe_of(returns: Floats) -> float | None:
    spread = float(returns.std(ddof=1))
    return float(returns.mean()) / spread if spread > _FLAT else None


def luck_sharpe(sharpes: Floats, trials: int, periods: int) -> float:
    """The best Sharpe ratio to expect of `trials` tries with no edge, which vary as `sharpes` do.

    They are taken to vary at least as chance does over `periods`, or near copies of a winner would lower its hurdle.
    """
    if trials < 2:
        return 0.0
    spread = max(float(sharpes.std(ddof=1)) if len(sharpes) > 1 else 0.0, 1 / math.sqrt(periods))
    quantile, gamma = NormalDist().inv_cdf, np.euler_gamma
    return spread * ((1 - gamma) * quantile(1 - 1 / trials) + gamma * quantile(1 - 1 / (trials * math.e)))


def chance_above(returns: Floats, hurdle: float) -> float:
    """The probabilistic Sharpe ratio. With `luck_sharpe` as the hurdle, it is the deflated one.

    Bailey and Lopez de Prado (2014), "The Deflated Sharpe Ratio".
    """
    if (sharpe := sharpe_of(returns)) is None:
        return 0.0
    scores = (returns - returns.mean()) / returns.std()
    skew, kurtosis = float((scores**3).mean()), float((scores**4).mean())
    variance = max(1 - skew * sharpe + (kurtosis - 1) / 4 * sharpe**2, _FLAT) / (len(returns) - 1)
    return NormalDist().cdf((sharpe - hurdle) / math.sqrt(variance))


def overfitting_probability(returns: Floats, blocks: int = BLOCKS) -> float | None:
    """How often the column that is best on half of the blocks is no better than the median on the other half.

    Bailey, Borwein, Lopez de Prado and Zhu (2017), "The Probability of Backtest Overfitting".
    """
    if (count := returns.shape[1]) < 2:
        return None
    parts = np.array_split(returns, blocks)
    sizes = np.array([[len(part)] for part in parts], dtype=np.float64)
    sums, squares = (np.array([(part**power).sum(axis=0) for part in parts]) for power in (1, 2))

    def sharpes(chosen: Floats) -> Floats:
        size, total = chosen @ sizes, chosen @ sums
        spread = np.sqrt(np.maximum(chosen @ squares - total**2 / size, 0) / (size - 1))
        ratios: Floats = np.divide(total / size, spread, out=np.zeros_like(total), where=spread > _FLAT)
        return ratios.round(12)  # so that identical columns tie

    def overfit_count(own: Floats, others: Floats) -> int:
        picked = np.take_along_axis(others, own.argmax(axis=1)[:, None], axis=1)
        ranks = (others < picked).sum(axis=1) + ((others == picked).sum(axis=1) + 1) / 2
        return int((2 * ranks <= count + 1).sum())

    # Each split is judged both ways, so only the halves with the first block are listed. `blocks` is even.
    halves = np.array([(0, *rest) for rest in combinations(range(1, blocks), blocks // 2 - 1)])
    splits = np.zeros((len(halves), blocks))
    np.put_along_axis(splits, halves, 1, axis=1)
    overfit, at_once = 0, _RATIOS_AT_ONCE // count + 1
    for first in range(0, len(splits), at_once):
        chosen = splits[first : first + at_once]
        one, other = sharpes(chosen), sharpes(1 - chosen)
        overfit += overfit_count(one, other) + overfit_count(other, one)
    return overfit / (2 * len(splits))
