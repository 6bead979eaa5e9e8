import numpy as np
import pytest

from edgeproof.validation.statistics.drift import YEAR, LikelyRange


def days(seed, shape, mean=0.003):
    return mean + 0.01 * np.random.default_rng(seed).standard_t(4, shape) / 2**0.5


def alarms(mean):
    ranges = [LikelyRange.of(days(seed, 200)) for seed in range(25)]
    records = days(99, (25, 20, YEAR), mean).cumsum(axis=2)
    found = [each.first_day_below(record) for each, own in zip(ranges, records, strict=True) for record in own]
    return np.mean([day is not None for day in found])


def test_looking_every_day_seldom_alarms_unless_the_edge_is_lost():
    assert alarms(0.003) <= 0.05 < 0.8 < alarms(-0.003)


@pytest.mark.parametrize("returns", [days(0, 59), np.append(days(0, 19), np.zeros(300)), np.empty(0)])
def test_a_backtest_with_too_little_in_it_gives_no_range(returns):
    assert LikelyRange.of(returns) is None


def test_days_that_follow_one_another_widen_the_range():
    runs = np.repeat(days(0, 60), 5)
    assert LikelyRange.of(runs).width > 2 * LikelyRange.of(np.random.default_rng(0).permutation(runs)).width


def test_a_good_year_does_not_hide_a_bad_one():
    likely = LikelyRange(daily_mean=0.003, width=0.02, backtest_days=2 * YEAR)
    record = np.append(np.full(YEAR, 0.02), np.zeros(YEAR)).cumsum()
    assert likely.first_day_below(record) == YEAR + likely.days_to_notice() - 1


def test_a_bad_year_lowers_neither_what_is_expected_nor_the_ceiling():
    likely = LikelyRange(daily_mean=0.001, width=0.02, backtest_days=YEAR)
    _, middle, ceiling = likely.lines(-0.001 * np.arange(1, YEAR + 30))
    assert middle == pytest.approx(0.001 * np.arange(1, YEAR + 30))
    assert (ceiling > middle).all()
