"""The gate's answer: from all the data, with the workspace's trials, and never past its seal."""

import pytest

import edgeproof as ep
from edgeproof.market.clock import parse_time
from edgeproof.trials.ledger import TrialLedger
from tests.strategies.signals.helpers import from_closes
from tests.validation.gate_cases import GOOD_FIX, RULES, gate, holding, launches, paths, with_params, written

DATA = launches()
PICKY = """
import edgeproof as ep

@ep.strategy(every="1h")
def picky(market, floor: float = 0.0):
    if market.price < floor:
        raise RuntimeError("too cheap")
    return ep.long(take_profit_pct=1, stop_loss_pct=1)
"""


def test_a_fix_that_passes_on_the_windows_is_answered_on_all_the_data():
    data = paths(first=-96, a={}, b={-50: 0.5, 10: 0.51, 30: 0.52, 60: 0.53, 90: 0.54})
    [fix] = (result := gate(holding("a"), [holding("b")], data, must_trade=False)).fixes
    assert (fix.passed, fix.figures.return_pct) == (True, pytest.approx(8))
    assert (fix.whole_period.return_pct, result.next_step) == (pytest.approx(-46), "wait")
    assert "-46.0%" in result.answer

    [fix] = gate(holding("a"), [holding("b")], data, must_trade=False, start="2024-12-31").fixes
    assert fix.whole_period.return_pct == pytest.approx(8)


@pytest.mark.parametrize(("params", "step"), [({"filters.quality.min": 50}, "confirm"), ({"position_pct": 20}, "keep")])
def test_the_answer_is_that_of_compare(params, step):
    result = gate(RULES, [], DATA, params=params, home="home")
    runs = [ep.backtest(RULES, DATA, params=each, cash=750, gas_usd=0) for each in ({}, params)]
    [compared] = ep.compare(*runs, home="other")
    assert (result.next_step, result.answer) == (step, compared.answer)


def test_each_fix_counts_once_in_every_later_gate():
    def trials(fix):
        [judged] = gate(RULES, [fix], DATA, home="home").fixes
        assert judged.evidence.trials == judged.whole_period.trials
        return judged.evidence.trials

    assert [trials(fix) for fix in (GOOD_FIX, GOOD_FIX, RULES | {"rank_by": "noise"}, GOOD_FIX)] == [1, 1, 2, 2]


def test_what_comes_after_the_seal_changes_nothing():
    with TrialLedger("home") as ledger:
        ledger.seal_from(parse_time("2025-01-05 01:00", "seal"))
    sealed, cut = gate(RULES, [GOOD_FIX], launches(130), home="home"), gate(RULES, [GOOD_FIX], DATA)
    assert (sealed.window_edges, sealed.fixes[0].figures) == (cut.window_edges, cut.fixes[0].figures)
    assert sealed.fixes[0].whole_period.gain_pct == cut.fixes[0].whole_period.gain_pct
    assert [warning.code for warning in sealed.warnings] == ["stopped_at_seal"]


def test_a_fix_that_fails_on_earlier_data_gets_no_verdict_on_it(tmp_path):
    code, rising = written(tmp_path, "picky.py", PICKY), from_closes([100 + hour for hour in range(200)], step=60)
    [fix] = gate(code, [with_params(code, floor=150)], rising, window_days=1).fixes
    assert (fix.checks["valid"].passed, fix.whole_period, fix.next_step) == (True, None, "wait")
    assert "too cheap" in fix.answer
