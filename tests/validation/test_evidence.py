"""The figures beside a fix's checks, against longhand and against reruns."""

import math

import polars as pl
import pytest

import edgeproof as ep
from edgeproof.market.clock import DAY, times_of
from edgeproof.strategies.loading import load_strategy
from edgeproof.validation.gate.evidence import evidence_of, return_at_doubled_costs
from tests.strategies.signals import helpers as signals
from tests.validation.gate_cases import DIP, GOOD_FIX, RULES, gate, launches, with_params, written

DOUBLED = {"fee_bps": 20, "slippage_bps": 10, "bridge_bps": 10}


def test_the_verdict_is_the_comparisons_with_every_trial_counted():
    result = gate(RULES, [GOOD_FIX, RULES, RULES | {"rank_by": "noise"}], launches(), prior_trials=40)
    fixes = result.fixes[::2]
    for fix, alone in zip(fixes, ep.compare(result.current_run, [fix.run for fix in fixes], 40), strict=True):
        for name in ("verdict", "p_value", "interval_low_pct", "interval_high_pct", "gain_pct", "more_days"):
            assert getattr(fix.evidence, name) == pytest.approx(getattr(alone, name))
        assert (fix.evidence.trials, fix.evidence.in_sample) == (42, True)


def test_too_few_steps_to_compare_is_undecided():
    (fix,) = gate(RULES, [GOOD_FIX], launches(), window_days=2 / 24, policy="strict").fixes
    assert (fix.evidence.verdict, fix.evidence.p_value, fix.passed) == ("undecided", None, False)


@pytest.fixture(scope="module")
def stopped_out():
    """Six trades that are stopped out at 1% to 6%, and a fix that never trades."""
    candles = signals.table("100 100/100/90/100 100 100 " * 6)
    script = {4 * number: ep.long(take_profit_pct=50, stop_loss_pct=number + 1, size=1) for number in range(6)}
    return signals.play(script, candles), signals.play({}, candles)


def spans(run):
    return list(zip(*(times_of(run.trades[name]).tolist() for name in ("entry_time", "exit_time")), strict=True))


@pytest.mark.parametrize(
    ("named", "stops_left"), [([5], [1, 2, 3, 4, 5]), ([0, 2], [2, 4, 5, 6]), (range(6), []), ([], [1])]
)
def test_the_gain_without_the_trades_that_inspired_it_or_else_the_five_worst(stopped_out, named, stops_left):
    current, fix = stopped_out
    evidence = evidence_of(current, fix, "", 1, [spans(current)[at] for at in named], True)
    left = 100 * (1 - math.prod(1 - stop / 100 for stop in stops_left))
    assert evidence.gain_without_inspiring_trades_pct == pytest.approx(left, abs=1e-9)
    assert evidence.inspiring_trades == 6 - len(stops_left)


def test_trades_from_outside_the_run_do_not_pass_for_a_test(stopped_out):
    current, fix = stopped_out
    long_ago = [(start - DAY, end - DAY) for start, end in spans(current)[:2]]
    assert evidence_of(current, fix, "", 1, long_ago, True).gain_without_inspiring_trades_pct == pytest.approx(1)
    assert evidence_of(current, fix, "", 1, [*long_ago, spans(current)[0]], True).inspiring_trades == 1


def assert_like_a_rerun(run, rerun):
    """The figure is an estimate: it charges all of a trade's costs at its end."""
    extra = run.return_pct - rerun.return_pct
    assert extra > 0
    assert run.return_pct - return_at_doubled_costs(run) == pytest.approx(extra, rel=0.15)


def test_doubled_costs_for_tokens():
    def run(times):
        data = launches().with_columns(fee_bps=pl.lit(10.0 * times), depth_usd=pl.lit(2e6 / times))
        return ep.backtest(GOOD_FIX, data, gas_usd=0.1 * times)

    assert_like_a_rerun(run(1), run(2))


@pytest.mark.parametrize(
    "rules",
    [{"kind": "dca", "period_days": 2}, {"kind": "basket"}, {"kind": "trend", "leverage": 2}, {"kind": "carry"}],
    ids=lambda rules: rules["kind"],
)
def test_doubled_costs_for_engines(rules):
    history = ep.simulate_history(60, coins=4, perps=3, pools=2)
    assert_like_a_rerun(ep.backtest(rules, history), ep.backtest(rules, history, **DOUBLED))


def test_the_gain_at_doubled_costs_is_that_of_a_gate_at_doubled_fees(tmp_path):
    path, candles = written(tmp_path, "dip.py", DIP), ep.simulate_candles(12, interval="15m")
    fixes = [load_strategy(with_params(path, target_pct=3, stop_pct=3))]
    usual, doubled = (
        gate(path, fixes, candles, window_days=3, fee_bps=fee, slippage_bps=0).fixes[0].evidence for fee in (10, 20)
    )
    assert abs(doubled.gain_pct - usual.gain_pct) > 5
    assert usual.gain_at_doubled_costs_pct == pytest.approx(doubled.gain_pct, abs=0.1)
