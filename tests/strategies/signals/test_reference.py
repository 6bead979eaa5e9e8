"""The kernel against the plain reference, on seeded markets. Raise `SEEDS` after a change to the kernel."""

from functools import cache
from random import Random
from types import SimpleNamespace

import numpy as np
import pytest

import edgeproof as ep
from tests.strategies.signals.helpers import counts, minute
from tests.strategies.signals.mixed import RUINED, Mixed
from tests.strategies.signals.reference import Reference, average_price
from tests.strategies.signals.scenarios import as_candles, plain_signal, random_markets

SEEDS = 60
MIXED = [Mixed(form, seed) for form in ("call", "array") for seed in range(SEEDS)]
MIXED += [Mixed("call", seed) for seed in RUINED]
reference_of = cache(Mixed.reference)


def assert_agree(run, reference):
    trades = run.trades.to_dicts()
    for found, trade in zip(trades, reference.trades, strict=False):
        expected = {
            "symbol": trade.symbol,
            "side": trade.signal.side,
            "entry_time": trade.time,
            "exit_time": trade.exit_time,
            "reason": trade.reason,
            "entry_price": average_price(trade.bought),
            "exit_price": None if trade.held else average_price(trade.sold),
            "quantity": sum(fill.quantity for fill in trade.bought),
            "entries": len(trade.bought),
            "pnl": reference.pnl(trade),
            "funding_usd": trade.funding,
            "leverage": trade.signal.leverage,
            "tag": trade.signal.tag or None,
            "ambiguous": trade.ambiguous,
        }
        found |= {name: minute(found[name]) for name in ("entry_time", "exit_time")}
        assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-8)
    assert len(trades) == len(reference.trades)
    np.testing.assert_allclose(run.equity["equity"], reference.curve, rtol=1e-10)
    assert {name: count for name, count in counts(run).items() if name != "asked"} == +reference.funnel


@pytest.mark.parametrize("mixed", MIXED, ids=str)
def test_every_feature_agrees_with_the_reference(mixed):
    assert_agree(mixed.run(), reference_of(mixed))


@pytest.mark.parametrize("form", ["call", "array"])
def test_the_scenarios_reach_every_feature(form):
    references = [reference_of(mixed) for mixed in MIXED if mixed.form == form]
    trades = [trade for reference in references for trade in reference.trades]
    reasons = {"stop_loss", "take_profit", "scale_out", "time_expired", "exit", "tired", "liquidated", "open"}
    for side in ("long", "short"):
        assert reasons <= {trade.reason for trade in trades if trade.signal.side == side}
    assert any(reference.wiped_out for reference in references)

    outcomes = {"waited", "invalid", "cancelled", "traded", "added", "scaled_in", "cut", "pending"}
    unused = {"note", "features"}
    if form == "array":
        outcomes |= {"no_slot", "ignored", "ignored_opposite"}
        unused |= {"entry", "scale_out"}
    else:
        assert any(trade.reason == "wiped_out" for trade in trades)
    assert {name for reference in references for name in +reference.funnel} == outcomes
    used = {name for trade in trades for name, value in trade.signal._asdict().items() if value}
    assert used == {*ep.Signal._fields} - unused
    assert any(not (trade.stop or trade.target) for trade in trades)
    assert any(trade.ambiguous for trade in trades)
    assert any(trade.funding and len(trade.bought) > 2 and len(trade.sold) > 1 for trade in trades)


def assert_plain_agrees(strategy, plain, seed):
    random, markets = Random(seed), random_markets(seed)
    settings = {
        "fee_bps": random.choice([0, 10]),
        "slippage_bps": random.choice([0, 5, 40]),
        "order_timeout_minutes": random.choice([2, 15]),
    }
    run = ep.backtest(strategy, as_candles(markets), **settings)
    assert len(run.trades) > 3
    assert_agree(run, Reference(markets, plain, settings))


@pytest.mark.parametrize("seed", range(60))
def test_a_plain_called_strategy_agrees_with_the_reference(seed):
    def decide(symbol, time, price):
        return plain_signal(Random(f"{seed} {symbol} {time}"), price)

    every = (1, 1, 2, 5)[seed % 4]
    strategy = ep.strategy(every=f"{every}m")(lambda m: decide(m.symbol, int(minute(m.time)), m.price))
    assert_plain_agrees(strategy, SimpleNamespace(form="call", every=every, decide=decide, manage=lambda *_: []), seed)


@pytest.mark.parametrize("seed", range(15))
def test_a_plain_array_strategy_agrees_with_the_reference(seed):
    levels = {"take_profit_pct": 3, "stop_loss_pct": 2, "minutes": 20}

    def row(symbol, time, price):
        return {"enter_long": price % 2 == 0, "enter_short": price % 2 == 0.75}

    @ep.array_strategy(**levels)
    def strategy(candles):
        return 1 * (candles.close % 2 == 0) - (candles.close % 2 == 0.75)

    defaults = {"every": 1, "on_opposite": "ignore", "max_entries": 1, "max_open": None}
    assert_plain_agrees(strategy, SimpleNamespace(form="array", row=row, levels=levels, **defaults), seed)
