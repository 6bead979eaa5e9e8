"""A fix cannot gain by escaping funding, and doubled costs respect isolated margin."""

from pathlib import Path

import pytest

import edgeproof as ep
from edgeproof.market.simulation.history import as_files
from edgeproof.storage.atomic import write_together
from edgeproof.strategies.loading import load_strategy
from edgeproof.validation.gate.evidence import return_at_doubled_costs
from edgeproof.validation.gate.judging import changes_between
from tests.strategies.engines.helpers import history
from tests.strategies.signals import helpers as signals
from tests.validation.gate_cases import written


@ep.array_strategy(minutes=600)
def always_long(candles):
    return candles.close > 0


@pytest.fixture
def perps(tmp_path):
    """A flat market, in which only funding can tell two longs apart."""
    rates = dict.fromkeys(range(1, 101), 0.001)
    write_together(tmp_path, as_files(history(perp={"X": [100] * 100}, funding={"X": rates})))
    return tmp_path / "perp"


def judged(current, fix, data, **options):
    rules = [always_long.with_params(params) for params in (current, fix)]
    return ep.gate(rules[0], rules[1:], data, window_days=1, **signals.FREE | options).fixes[0]


@pytest.mark.parametrize(("current", "fix"), [({"leverage": 1}, {}), ({}, {"leverage": 1})])
def test_a_fix_that_only_changes_who_pays_funding_is_not_valid(perps, current, fix):
    valid = judged(current, fix, perps).checks["valid"]
    assert not valid.passed
    assert "--funding" in valid.value

    both_pay = judged(current, fix, perps, funding=Path(perps).with_name("funding.parquet"))
    assert both_pay.checks["valid"].passed
    assert both_pay.figures.return_pct < -5
    assert both_pay.evidence.gain_pct == pytest.approx(0, abs=1e-9)


def test_a_comparison_says_when_dropping_leverage_drops_funding(perps):
    runs = [ep.backtest(always_long, perps, params=params, **signals.FREE) for params in ({"leverage": 1}, {})]
    [result] = ep.compare(*runs)
    assert result.gain_pct > 5
    assert "costs_differ" in [warning.code for warning in result.warnings]


def test_a_fix_may_change_how_much_leverage_there_is(perps):
    fix = judged({"leverage": 2}, {"leverage": 1}, perps)
    assert fix.checks["valid"].passed
    assert fix.evidence.gain_pct > 5


def test_a_level_that_is_not_set_can_be_locked(perps):
    assert "locked" in judged({}, {"max_entries": 2}, perps, locked=["max_entries"]).checks["valid"].value


def test_a_liquidated_trade_loses_no_more_at_doubled_costs():
    signal, candles = ep.long(size=0.5, leverage=20), signals.table("100 100/100/90/100 100")
    run, doubled = (signals.play(signal, candles, fee_bps=10 * times, slippage_bps=5 * times) for times in (1, 2))
    assert run.trades["reason"].to_list() == ["liquidated"]
    assert return_at_doubled_costs(run) == pytest.approx(doubled.return_pct)


SET_LEVELS = """
import edgeproof as ep

@ep.array_strategy(size=0.1, max_entries=3, max_open=2, on_opposite="close", leverage=2)
def pyramid(candles):
    return candles.close > 0
"""


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [("max_entries", 3, 1), ("on_opposite", "close", "ignore"), ("max_open", 2, None), ("leverage", 2, None)],
)
def test_a_fix_that_switches_a_level_off_says_so_and_is_stored_so(tmp_path, name, old, new):
    current = load_strategy(written(tmp_path, "pyramid.py", SET_LEVELS))
    fix = current.with_params({name: new})
    assert changes_between(current, fix) == {name: (old, new)}
    assert fix.definition().rules["params"] == {name: new}
    assert ep.backtest(fix, signals.table("100 100")).recipe.params[name] == new
