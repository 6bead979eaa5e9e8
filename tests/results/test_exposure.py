import pickle

import numpy as np
import polars as pl
import pytest

import edgeproof as ep
from edgeproof.market.clock import DAY, HOUR, MINUTE
from edgeproof.results.exposure import MOST_STEPS, coarse_times, totals
from tests.strategies.engines import helpers as engines
from tests.strategies.signals.helpers import FREE, from_closes, from_rows
from tests.strategies.tokens import helpers as tokens


def once(candles, **options):
    """A run that enters at the open of its second candle."""
    side = options.pop("side", 1)
    settings = options.pop("settings", FREE)
    return ep.backtest(ep.array_strategy(lambda c: side * (np.arange(len(c)) == 0), **options), candles, **settings)


def test_totals_are_those_of_a_count_of_every_millisecond():
    random, clock = np.random.default_rng(0), np.array([10, 11, 40, 45, 90])
    starts = random.integers(0, 100, 30)
    ends, rates = starts + random.integers(0, 40, 30), random.normal(size=30)
    each = [rates[(starts <= time) & (time < ends)].sum() for time in range(10, 90)]
    assert totals(starts, ends, rates, clock) == pytest.approx(np.add.reduceat(each, clock[:-1] - 10))


def test_the_clock_is_bounded_and_those_of_two_runs_line_up():
    times = 1_750_000_020_000 + MINUTE * np.arange(400 * DAY // MINUTE)
    long, short = coarse_times(times), coarse_times(times[5000:100_000])
    assert MOST_STEPS / 3 < min(len(long), len(short)) <= max(len(long), len(short)) <= MOST_STEPS
    assert set(long[(long > short[0]) & (long < short[-1])]) < set(short)
    assert (long[0], long[-1]) == (times[0], times[-1])


@pytest.mark.parametrize(
    ("options", "closes", "net"),
    [
        ({"size": 0.5}, [100, 100, 110, 120], [500, 500, 550]),
        ({"size": 0.5, "side": -1}, [100, 100, 110, 120], [-500, -500, -550]),
        ({"size": 0.5, "leverage": 3}, [100, 100, 110, 120], [1500, 1500, 1650]),
        ({"size": 0.5, "scale_out_pct": {10: 0.4}}, [100, 100, 111, 120], [500, 300, 333]),
        ({"size": 0.5, "scale_in_pct": {20: 0.4}}, [100, 100, 79, 79], [500, 1000, 790]),
    ],
)
def test_a_position_is_valued_at_the_start_of_each_step(options, closes, net):
    exposure = once(from_closes(closes), **options).exposure
    assert exposure["net_usd"].to_list() == pytest.approx(net)
    assert exposure["gross_usd"].to_list() == pytest.approx(np.abs(net))
    assert exposure["move_pct"][1] == pytest.approx(closes[2] - 100)


def test_a_trade_that_is_stopped_inside_a_candle_is_held_for_half_of_it():
    candles = from_rows([(0, *[100] * 4), (1, *[100] * 4), (2, 100, 100, 80, 100), (3, *[100] * 4)])
    assert once(candles, stop_loss_pct=5).exposure["net_usd"].to_list() == pytest.approx([1000, 500, 0])


def test_costs_are_those_of_the_trades_with_their_funding():
    candles = ep.simulate_candles(20, interval="1h")
    funding = pl.DataFrame({"time": candles.time, "symbol": candles.symbol, "rate": 1e-4})
    rises = ep.array_strategy(lambda c: c.close > c.open, minutes=300, stop_loss_pct=0.5)
    run = ep.backtest(rises, candles, funding=funding)
    assert run.trades["funding_usd"].sum() > 1
    assert run.exposure["costs_usd"].sum() == pytest.approx(run.statistics.costs_usd + run.trades["funding_usd"].sum())


def test_a_symbol_has_rows_only_while_it_is_listed():
    run = once([from_closes([100] * 50), from_closes([100] * 4, first=20, symbol="B")], minutes=1)
    assert dict(run.exposure["symbol"].value_counts().rows()) == {"A": 49, "B": 3}


def test_a_token_filters_market_is_the_average_of_the_tokens_that_could_be_bought():
    rows = [
        *tokens.series("held", "price_usd", [1, 1.1, 1.1], score=9),
        *tokens.series("other", "price_usd", [1, 0.7]),
        *tokens.series("honeypot", "price_usd", [1, 50, 500], sellable=False),
    ]
    exposure = tokens.backtest(rows, {"position_pct": 50, "take_profit_pct": 90}).exposure
    assert exposure["move_pct"].to_list() == pytest.approx([-10, 0])
    assert exposure["net_usd"].to_list() == pytest.approx([500, 550])


def test_a_hedge_is_large_and_has_no_net_position():
    data = engines.history({"BTC": [100] * 9}, {"BTC": [100] * 9}, {"BTC": dict.fromkeys(range(1, 10), 1e-3)})
    run = engines.follow({1: [ep.spot("BTC", 40), ep.perp("BTC", "short", 40)]}, data, fee_bps=10)
    last = run.exposure.filter(pl.col("end") == run.end)
    assert (last["net_usd"].sum(), last["gross_usd"].sum()) == pytest.approx((0, 800), abs=1)
    assert run.exposure["costs_usd"].sum() == pytest.approx(run.cash - run.final_equity)


@pytest.mark.parametrize("kind", ["basket", "carry", "dca", "lp", "trend", "yield"])
def test_an_engines_costs_are_all_there_and_its_run_can_be_pickled(kind):
    run = pickle.loads(pickle.dumps(ep.backtest({"kind": kind}, ep.simulate_history(100, coins=3, perps=2, pools=6))))
    paid = -sum(engines.usd(run, part) for part in ("funding", "fees", "gas", "bridging"))
    assert paid
    assert run.exposure["costs_usd"].sum() == pytest.approx(paid)
    assert (run.exposure["end"] - run.exposure["start"]).dt.total_milliseconds().max() == 2 * HOUR
