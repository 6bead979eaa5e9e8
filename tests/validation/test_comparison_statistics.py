import math

import numpy as np
import pytest

from benchmarks.comparison import SHAPES, autoregressive, better_pct, rare_losses, student
from edgeproof.validation.statistics.significance import estimate, student_quantile, student_tail


@pytest.mark.parametrize(
    ("tail", "freedom", "t"), [(0.05, 23, 1.714), (0.005, 23, 2.807), (0.0005, 23, 3.768), (0.025, 4, 2.776)]
)
def test_students_t_matches_the_printed_tables(tail, freedom, t):
    assert student_quantile(tail, freedom) == pytest.approx(t, abs=5e-4)
    assert student_tail(-t, freedom) == pytest.approx(1 - tail, abs=1e-4)


def test_the_far_tail_keeps_its_precision():
    assert student_tail(1e9, 1) == pytest.approx(1 / (math.pi * 1e9), rel=1e-9, abs=0)
    assert student_tail(student_quantile(1e-14, 23), 23) == pytest.approx(1e-14, rel=1e-9, abs=0)


def test_the_errors_match_a_longhand_calculation():
    rng = np.random.default_rng(3)
    [differences] = autoregressive(0.8, rng, (1, 960)) + rare_losses(rng, (1, 960))
    sums = differences.reshape(24, 40).sum(axis=1)

    parts = (differences - differences.mean()).reshape(96, 10).sum(axis=1)
    rho = sum(parts[at] * parts[at - 1] for at in range(1, 96)) / sum(parts**2)
    rho += (1 + 3 * rho) / 96
    seen_in_a_block = sum(rho ** abs(i - j) for i in range(4) for j in range(4)) / 4
    error = math.sqrt(24 * sums.var(ddof=1) * (1 + rho) / (1 - rho) / seen_in_a_block)

    resamples = sums[np.random.default_rng(7).integers(24, size=(10_000, 24))]
    t = (resamples.mean(axis=1) - sums.mean()) / (resamples.std(axis=1, ddof=1) / math.sqrt(24))
    by_steps = math.sqrt(960) * differences.std(ddof=1)
    up, down = (max(error * max(1, np.quantile(side, 0.995) / 2.807336), by_steps) for side in (t, -t))

    found = estimate(differences, seed=7)
    assert rho > 0
    assert up > error > by_steps
    assert (found.total, found.up, found.down) == pytest.approx((differences.sum(), up, down))


def test_calm_blocks_do_not_hide_the_risk_taken_inside_them():
    swings = np.tile([-0.01, 0.01], 576)
    assert estimate(swings + 1e-4, seed=0).p_value(1) > 0.3


def test_a_gap_that_drifts_slowly_counts_as_few_observations():
    found = estimate(1e-4 * (1 + np.sin(np.linspace(0, 6, 1152))), seed=0)
    assert found.freedom <= 2
    assert found.p_value(1) > 0.05


@pytest.mark.parametrize("name", SHAPES)
def test_candidates_with_no_edge_are_seldom_called_better(name):
    assert better_pct(SHAPES[name][0], 60, candidates=6) <= 10


def test_an_edge_is_usually_found_even_after_a_search():
    assert better_pct(student, 60, edge=4, prior_trials=5) >= 75
    assert better_pct(student, 60, edge=7, prior_trials=200) >= 85
