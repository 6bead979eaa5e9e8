import numpy as np
import pytest

from edgeproof.ai_filters.luck import shift_test, wilson_interval_pct
from edgeproof.ai_filters.train import ai_train
from tests.ai_filters.rows import by_score, graded, write

THRESHOLDS = np.arange(1, 6)[:, None]


def clustered(random, count):
    return np.convolve(random.normal(size=count + 7), np.ones(8) / 8**0.5, "valid")


def test_the_p_value_is_the_share_of_rotations_that_do_as_well():
    random = np.random.default_rng(1)
    results, approvals = random.integers(-2, 4, 37).astype(float), random.integers(1, 6, 37) >= THRESHOLDS
    sums = np.array([[results[np.roll(row, shift)].sum() for shift in range(37)] for row in approvals])
    raw, adjusted = shift_test(results, approvals)
    assert raw == pytest.approx((sums >= sums[:, :1]).mean(axis=1))
    terms = np.array([[np.roll(row - row.mean(), shift) for shift in range(37)] for row in approvals[1:]])
    terms *= results - results.mean()
    scores = terms.sum(axis=2) / np.sqrt((terms**2).sum(axis=2))
    best = np.maximum(scores.max(axis=0), 0)  # approving everything scores 0
    assert adjusted == pytest.approx(np.maximum(raw, [1, *(best >= scores[:, :1]).mean(axis=1)]))


@pytest.mark.parametrize("count", [50, 300])
@pytest.mark.parametrize("skewed", [False, True])
def test_a_random_filter_seldom_passes_even_at_its_best_threshold(count, skewed):
    random, best = np.random.default_rng(2), []
    for _ in range(1500):
        results = clustered(random, count)
        qualities = np.digitize(clustered(random, count), [-0.8, -0.25, 0.25, 0.8]) + 1
        raw, adjusted = shift_test(np.exp(1.5 * results) if skewed else results, qualities >= THRESHOLDS)
        best.append((raw.min(), adjusted.min()))
    unadjusted, allowed = (np.array(best) <= 0.05).mean(axis=0)
    assert 0.02 < allowed < 0.07 < unadjusted


def test_picking_the_wildest_trades_is_no_skill():
    random, passes = np.random.default_rng(5), []
    for _ in range(1500):
        size = random.lognormal(0, 0.6, 200)
        qualities = size.argsort().argsort() // 40 + 1
        passes.append(shift_test(size * random.normal(size=200), qualities >= THRESHOLDS)[1].min() <= 0.05)
    assert np.mean(passes) < 0.06


def test_equal_results_prove_nothing():
    raw, adjusted = shift_test(np.full(40, 0.1), np.arange(40) % 5 + 1 >= THRESHOLDS)
    assert set(raw) == set(adjusted) == {1}


@pytest.mark.parametrize(
    ("count", "skill", "drift", "words"),
    [
        (300, 0.5, -1.5, "picks better than chance. "),
        (300, 0.5, -5, "still make no money"),
        (300, 0.5, 3, "taking every trade made more"),
        (300, 0, 1, "Not enough evidence that"),
        (25, 9, -30, "Not enough evidence: it takes 30 trades"),
    ],
)
def test_the_verdict(count, skill, drift, words):
    random = np.random.default_rng(3)
    qualities = random.integers(1, 6, count)
    rows = graded(qualities, random.normal(size=count) + skill * qualities + drift)
    assert words in ai_train(write(rows), gate=by_score, recent=0).verdict


def test_approving_the_larger_stakes_is_no_skill():
    stakes = np.random.default_rng(4).choice([100.0, 1000.0], 100)
    rows = graded(np.where(stakes > 100, 5, 1), stakes / 100)
    assert ai_train(write(rows), gate=by_score).score.p_value < 0.05
    staked = [
        row | {"tradeResult": {"qty": 2, "entryPrice": stake / 2}} for row, stake in zip(rows, stakes, strict=True)
    ]
    score = ai_train(write(staked), gate=by_score).score
    assert (score.p_value, score.p_value_basis) == (1, "return")


def test_the_interval_is_wilsons():
    assert wilson_interval_pct(8, 10) == pytest.approx((49.02, 94.33), abs=0.01)
    assert wilson_interval_pct(0, 5) == pytest.approx((0, 43.45), abs=0.01)
