"""Placebo fixes on a user's own data."""

import pytest

import edgeproof as ep
from edgeproof.validation.gate.calibration import calibrate
from tests.strategies.engines.helpers import history
from tests.validation.gate_cases import DIP, RULES, launches, written


def test_on_a_random_walk_the_checks_pass_placebos_that_the_strict_policy_refuses(tmp_path):
    path, candles = written(tmp_path, "dip.py", DIP), ep.simulate_candles(12, interval="30m", seed=5)
    options = {"trials": 6, "window_days": 3, "fee_bps": 0, "slippage_bps": 0}
    progress = []
    found = calibrate(path, candles, on_progress=progress.append, **options)
    assert found.standard_pass_pct > found.placebo_pass_pct > found.strict_pass_pct == 0
    assert (found.simulated, len(progress), progress[-1]) == (True, 6, 100)
    assert found == calibrate(path, candles, **options)


def test_a_low_rate_on_losing_rules_is_not_taken_for_a_tight_gate():
    found = calibrate(RULES, launches(), trials=1, fixes=2, gas_usd=2)
    assert (found.standard_pass_pct, found.simulated) == (0, False)
    assert "These rules lose" in found.verdict


def test_nor_is_one_on_rules_that_hardly_trade():
    found = calibrate({"kind": "dca", "coins": ["X"]}, history({"X": range(100, 196)}), trials=1, window_days=1)
    assert "could drop: 1." in found.verdict


@pytest.mark.parametrize("counts", [{"trials": 0}, {"fixes": 0}, {"trials": 10**6}])
def test_the_number_of_runs_is_bounded(counts):
    with pytest.raises(ep.InputError, match="trials and fixes"):
        calibrate(RULES, launches(), **counts)
