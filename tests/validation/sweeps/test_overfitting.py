import math
import statistics
from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from edgeproof.validation.statistics.overfitting import chance_above, luck_sharpe, overfitting_probability, returns_of


def sharpe(values):
    spread = statistics.stdev(values)
    return statistics.fmean(values) / spread if spread else 0.0


def test_the_deflated_sharpe_ratio_is_the_longhand_one():
    returns = np.random.default_rng(0).gamma(2, 0.01, (250, 12)) - 0.019
    sharpes = [sharpe(column.tolist()) for column in returns.T]
    best, ratio = returns[:, np.argmax(sharpes)], max(sharpes)
    gamma = 0.5772156649
    hurdle = max(statistics.stdev(sharpes), 250**-0.5) * (
        (1 - gamma) * stats.norm.ppf(1 - 1 / 12) + gamma * stats.norm.ppf(1 - 1 / (12 * math.e))
    )
    spread = math.sqrt(1 - stats.skew(best) * ratio + (stats.kurtosis(best, fisher=False) - 1) / 4 * ratio**2)

    assert luck_sharpe(np.array(sharpes), 12, 250) == pytest.approx(hurdle)
    assert chance_above(best, hurdle) == pytest.approx(stats.norm.cdf((ratio - hurdle) * math.sqrt(249) / spread))


def test_the_hurdle_is_what_the_best_of_many_draws_reaches():
    draws = np.random.default_rng(1).normal(0, 0.1, (2000, 200))
    assert luck_sharpe(draws.ravel(), 200, 1000) == pytest.approx(draws.max(axis=1).mean(), rel=0.02)


def test_near_copies_of_a_winner_do_not_lower_its_hurdle_below_chance():
    noise = np.random.default_rng(3).normal(0, 1, (400, 50, 100))
    best_by_chance = (noise.mean(axis=2) / noise.std(axis=2, ddof=1)).max(axis=1).mean()
    assert luck_sharpe(np.full(50, 0.3), 50, 100) == pytest.approx(best_by_chance, rel=0.03)


@pytest.mark.parametrize("seed", range(4))
def test_the_probability_of_overfitting_is_the_longhand_one(seed):
    returns = np.random.default_rng(seed).normal(0, 0.01, (45, 5 + seed))
    returns[:, 1] = returns[:, 0]  # a tie
    returns[:35, 2] = 0  # flat in some halves
    blocks, logits = np.array_split(np.arange(45), 6), []
    for chosen in combinations(blocks, 3):
        inside = np.isin(np.arange(45), np.concatenate(chosen))
        before, after = ([sharpe(column[rows].tolist()) for column in returns.T] for rows in (inside, ~inside))
        rank = stats.rankdata(after)[np.argmax(before)] / (len(after) + 1)
        logits.append(math.log(rank / (1 - rank)))
    assert overfitting_probability(returns, 6) == pytest.approx(np.mean(np.array(logits) <= 0))


def test_picking_among_noise_is_a_coin_toss_and_a_real_edge_is_not():
    noises = np.random.default_rng(2).normal(0, 0.01, (40, 160, 10))
    assert np.mean([overfitting_probability(noise, 8) for noise in noises]) == pytest.approx(0.5, abs=0.1)
    noises[0, :, 3] += 0.01
    assert overfitting_probability(noises[0]) < 0.01
    assert overfitting_probability(noises[0, :, :1]) is None


def test_returns_start_from_cash_and_end_at_a_wipe_out():
    assert returns_of(np.array([110.0, 0, 0]), 100).tolist() == pytest.approx([0.1, -1, 0])
