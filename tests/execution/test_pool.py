from math import nan

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeproof.execution.pool import Pool

charges = st.floats(0, 12_000) | st.just(nan)
pools = st.builds(Pool, st.floats(1e-12, 1e6), st.floats(1, 1e9) | st.just(nan), charges, charges)
spends = st.floats(1, 1e6)


@pytest.mark.parametrize(("pool", "left"), [(Pool(1.0, 10_000, 100, 0), 818.11), (Pool(1.0, nan, nan, nan), 888.98)])
def test_a_round_trip_of_a_thousand_dollars(pool, left):
    assert pool.sell(pool.buy(1000, 0), 0) == pytest.approx(left, abs=0.005)
    assert pool.round_trip_pct(1000, 0) == pytest.approx(100 - left / 10, abs=0.0005)


def test_a_drained_pool_pays_little_whatever_its_quote():
    assert Pool(0.001, 5, 0, 0).sell(100_000, 0) == pytest.approx(4.76, abs=0.005)


def test_fee_tax_and_gas_are_paid_both_ways():
    pool = Pool(2e-6, 8000, 100, 200)
    assert pool.buy(250, 0.002) == pytest.approx(117_681_828.12, abs=0.005)
    assert pool.sell(117_681_828.12, 0.002) == pytest.approx(221.78, abs=0.005)


@pytest.mark.parametrize(("tax_bps", "gas"), [(10_000, 0), (30_000, 0), (0, 50)])
def test_costs_take_at_most_everything(tax_bps, gas):
    pool = Pool(1.0, 1000, 100, tax_bps)
    assert (pool.buy(10, gas), pool.sell(10, gas), pool.round_trip_pct(10, gas)) == (0, 0, 100)


@given(pools, spends)
def test_a_round_trip_never_gains(pool, spend):
    assert 0 < pool.round_trip_pct(spend, 0.002) <= 100


@given(pools, st.floats(0, 1e20))
def test_a_sale_never_takes_more_than_the_pool_holds(pool, quantity):
    assert not pool.sell(quantity, 0) > pool.depth * (1 + 1e-12)


@given(st.lists(pools, min_size=1, max_size=5), spends)
def test_arrays_are_priced_like_single_fills(each, spend):
    together = Pool(*np.array(each).T)
    assert together.round_trip_pct(spend, 0.002).tolist() == [pool.round_trip_pct(spend, 0.002) for pool in each]
