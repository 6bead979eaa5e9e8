"""A strategy's parameters, and a backtest's settings."""

from typing import Annotated, Literal

import numpy as np
import pytest
from pydantic import Field

import edgeproof as ep
from tests.strategies.signals.helpers import FREE, ending, from_closes, only_trade, table

DATA = table("100 101 102 103")


def received(params):
    seen = []

    @ep.strategy
    def tuned(
        market,
        lookback: int = Field(24, ge=2, le=100),
        share: Annotated[float, Field(gt=0, lt=1)] = 0.5,
        mode: Literal["fast", "slow"] = "fast",
        shorts=True,
        level=2,
    ):
        seen.append({"lookback": lookback, "share": share, "mode": mode, "shorts": shorts, "level": level})

    assert ep.backtest(tuned, DATA, params=params).recipe.params == seen[0]
    return seen[0]


def test_parameters_have_their_defaults():
    assert received({}) == {"lookback": 24, "share": 0.5, "mode": "fast", "shorts": True, "level": 2}


@pytest.mark.parametrize(
    ("name", "given", "value"),
    [
        ("lookback", 2, 2),
        ("lookback", "100", 100),
        ("lookback", np.int64(7), 7),
        ("share", "0.25", 0.25),
        ("shorts", "false", False),
        ("level", "3", 3),
        ("level", "2.5", 2.5),
    ],
)
def test_a_value_arrives_as_the_parameters_type(name, given, value):
    arrived = received({name: given})[name]
    assert (arrived, type(arrived)) == (value, type(value))


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"lookback": 1}, "'lookback': 1 is not allowed.*2"),
        ({"lookback": 101}, "'lookback'.*100"),
        ({"lookback": 2.5}, "'lookback'"),
        ({"share": 1}, "'share'"),
        ({"level": float("nan")}, "'level"),
        ({"mode": "quick"}, "'fast' or 'slow'"),
        ({"lookbak": 5}, "unknown parameter 'lookbak'. Did you mean 'lookback'"),
    ],
)
def test_a_wrong_parameter_is_refused_by_name(params, message):
    with pytest.raises(ep.InputError, match=message):
        received(params)


def test_a_parameter_without_a_default_needs_a_value():
    with pytest.raises(ep.InputError, match="'level' needs a value"):
        ep.backtest(ep.strategy(lambda market, level: None), DATA)


def test_manage_has_parameters_too():
    def leave(market, position, patience: int = 9):
        return ep.close() if position.minutes_open >= patience else None

    @ep.strategy(manage=leave)
    def enter(market):
        return ep.long(take_profit=200, stop_loss=50) if market.price == 100 else None

    assert ending(ep.backtest(enter, DATA, params={"patience": 3}, **FREE)) == ("exit", 102, 2)


@ep.array_strategy(take_profit_pct=20, stop_loss_pct=10)
def always(candles):
    return np.ones(len(candles))


def test_the_array_forms_levels_are_set_like_parameters_for_one_run_only():
    changed = ep.backtest(always, DATA, params={"stop_loss_pct": "4", "size": 0.5}, **FREE)
    assert changed.trades["stop_loss_price", "quantity"].rows() == [(96, 5)]
    assert only_trade(ep.backtest(always, DATA, **FREE))["stop_loss_price"] == 90


@pytest.mark.parametrize("params", [{"stop_loss_pct": 0}, {"take_profit_pct": -1}, {"leverage": 0.5}, {"size": 2}])
def test_the_array_forms_levels_have_bounds(params):
    with pytest.raises(ep.InputError, match=next(iter(params))):
        ep.backtest(always, DATA, params=params)


def test_a_parameter_cannot_silently_double_as_a_level():
    def momentum(candles, minutes: int = 30):
        return np.zeros(len(candles))

    with pytest.raises(ep.InputError, match="minutes"):
        ep.backtest(ep.array_strategy(take_profit_pct=2, stop_loss_pct=1)(momentum), DATA)


@pytest.mark.parametrize(
    "settings",
    [
        {"cash": 0},
        {"cash": float("nan")},
        {"fee_bps": -1},
        {"slippage_bps": -1},
        {"price_step": 0},
        {"order_timeout_minutes": 0},
        {"on_error": "ignore"},
        {"fees": 1},
    ],
)
def test_a_wrong_setting_is_refused_by_name(settings):
    with pytest.raises(ep.InputError, match=next(iter(settings))):
        ep.backtest(always, DATA, **settings)


def test_an_undecorated_function_is_refused_with_the_mend():
    with pytest.raises(ep.InputError, match=r"@ep\.strategy"):
        ep.backtest(lambda market: None, DATA)


def test_the_recipe_tells_runs_apart_by_their_data_and_settings():
    first, same, other = (ep.backtest(always, from_closes([100, last]), fee_bps=7) for last in (99, 99, 98))
    assert first.recipe == same.recipe
    assert first.recipe.data_hashes != other.recipe.data_hashes
    assert first.recipe.settings["fee_bps"] == 7
