"""Each check, on both sides of its bar."""

from dataclasses import replace

import pytest

from edgeproof.validation.gate.checks import CHECKS, GateFigures, run_checks


def compounded(windows, drawdown, trades):
    growth = 1.0
    for window in windows:
        growth *= 1 + window / 100
    return GateFigures(100 * (growth - 1), windows, drawdown, trades)


CURRENT = compounded((1, -2, 1, 0), 3, 11)
FIX = compounded((2, -1, 1, 1), 4, 4)


def checks(current=None, fix=None, margin_pct=1, must_trade=True):
    pair = replace(CURRENT, **current or {}), replace(FIX, **fix or {})
    return run_checks(*pair, margin_pct=margin_pct, must_trade=must_trade)


@pytest.mark.parametrize(
    ("change", "failed"),
    [({}, []), ({"closed_trades": 3}, ["still_trading"]), ({"max_drawdown_pct": 4.01}, ["drawdown"])],
)
def test_the_worked_case(change, failed):
    assert [name for name, check in checks(fix=change).items() if not check.passed] == failed


def test_each_check_shows_its_figure_and_its_bar():
    found = checks()
    assert ("valid", *found) == CHECKS
    assert [check.value for check in found.values()] == pytest.approx([3.009698, 4, 3, 3.039898, 4, 0.7524245])
    assert [check.bar for check in found.values()] == pytest.approx([0, 4, 3, 1, 4, -0.0302 / 3])


@pytest.mark.parametrize(
    ("name", "current", "field", "passes", "fails"),
    [
        ("profitable", {}, "return_pct", 0.0001, 0),
        ("still_trading", {"closed_trades": 0}, "closed_trades", 3, 2),
        ("still_trading", {"closed_trades": 10}, "closed_trades", 3, 2),
        ("still_trading", {"closed_trades": 11}, "closed_trades", 4, 3),
        ("still_trading", {"closed_trades": 100}, "closed_trades", 30, 29),
        ("windows", {}, "window_returns_pct", (1.001, -1.999, -50, 0.001), (50, 50, 1, 0)),
        ("windows", {}, "window_returns_pct", (2, 2, 2, 2), (2, 2, 1 + 1e-13, 1e-13)),
        ("margin", {"return_pct": 0.4}, "return_pct", 1.4, 1.399),  # as floats, 1.4 - 0.4 is under 1
        ("margin", {"return_pct": -5}, "return_pct", -4, -4.001),
        ("drawdown", {"max_drawdown_pct": 0}, "max_drawdown_pct", 1, 1.001),
        ("drawdown", {"max_drawdown_pct": 5}, "max_drawdown_pct", 6, 6.001),
        ("drawdown", {"max_drawdown_pct": 20}, "max_drawdown_pct", 24, 24.001),
        ("return_per_drawdown", {"return_pct": 6}, "return_pct", 8, 7.999),
        ("return_per_drawdown", {"return_pct": 0.2, "max_drawdown_pct": 0}, "return_pct", 8, 7.999),
        ("return_per_drawdown", {"return_pct": 0.2, "max_drawdown_pct": 0.05}, "return_pct", 8, 7.999),
    ],
)
def test_a_check_turns_at_its_bar(name, current, field, passes, fails):
    assert checks(current, {field: passes})[name].passed
    assert not checks(current, {field: fails})[name].passed


def test_a_kind_that_need_not_trade_passes_with_no_closed_trade():
    assert checks(fix={"closed_trades": 0}, must_trade=False)["still_trading"].passed
