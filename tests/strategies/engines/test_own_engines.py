"""Engines that users write: when they are asked, and how their mistakes are reported."""

import pytest

import edgeproof as ep
from tests.strategies.engines.helpers import at, follow, history, points, warned

DATA = history({"X": range(1, 73)}, pools=points("odd", [5] * 3, symbol="PEPE-USDC"))


def test_an_engine_is_asked_on_its_schedule_and_sees_only_closed_hours():
    seen = []

    @ep.engine(every="1d")
    def look(markets, portfolio):
        seen.append((markets.time, markets.closes("x", 2).tolist()))

    run = ep.backtest(look, DATA, end=at(72))
    assert seen == [(at(24), [23, 24]), (at(48), [47, 48])]
    assert (run.funnel["asked"], run.funnel["warming_up"]) == (3, 1)


def test_the_benchmark_says_that_it_holds_more_than_the_engine_trades():
    @ep.engine(every="1d")
    def one_coin(markets, portfolio):
        return [ep.spot("X", 50)] if "X" in markets.coins() else None

    assert ep.backtest(one_coin, history({"X": [1] * 72, "Y": [2] * 72})).benchmark.name == "Buy and hold, all 2 coins"
    assert ep.backtest(one_coin, DATA).benchmark.name == "Buy and hold"


def test_an_engine_that_never_gets_its_data_is_refused():
    @ep.engine(every="1d")
    def misspelt(markets, portfolio):
        markets.price("XX")

    with pytest.raises(ep.InputError, match=r"XX.*there were 0"):
        ep.backtest(misspelt, DATA)


@pytest.mark.parametrize(
    ("targets", "message"),
    [
        ([ep.spot("X", 101)], "add up to 101%"),
        ([ep.spot("X", 10), ep.spot("x", 10)], "wants X 2 times"),
        ([ep.spot("Z", 10)], "no spot price for 'Z'"),
        ([ep.perp("X", "long", 10)], "no perp price for 'X'"),
        ([ep.pool("none", 10)], "no usable point"),
        ([ep.pool("odd", 10)], "PEPE, which has no spot price"),
        ({"X": 10}, "a list of ep.spot"),
    ],
)
def test_an_impossible_target_is_refused_with_its_time(targets, message):
    with pytest.raises(ep.EdgeproofError, match=rf"(?s)2025-01-01T02.*{message}"):
        follow({2: targets}, DATA)


def test_reading_a_part_that_was_not_declared_names_the_mend():
    @ep.engine(needs=["spot"])
    def greedy(markets, portfolio):
        markets.pools("lp")

    with pytest.raises(ep.InputError, match="add 'lp' to its `needs`"):
        ep.backtest(greedy, DATA)


def test_errors_can_be_counted_instead_of_ending_the_run():
    run = follow({1: [ep.spot("X", 100)], 2: "nonsense"}, DATA, on_error="continue")
    assert run.trades["reason"].to_list() == ["open"]
    assert warned(run, "Errors in the engine: 1")
