"""Engines keep their positions by the same rules as signal strategies, and across a restart."""

import json
import random
import subprocess
import sys

import pytest

import edgeproof as ep
from edgeproof.execution.account import Trade
from edgeproof.execution.forward import Inputs, load
from edgeproof.market.clock import HOUR
from edgeproof.strategies.base import Setup
from edgeproof.strategies.loading import load_strategy
from tests.strategies.engines.helpers import FREE, T0, at, follow, held, history
from tests.validation.gate_cases import RULES, launches

# Short 10 at 100, cover 5 at 100, add 5 at 200, and cover all at 200.
PRICES = history(perp={"X": [100, 100, 100, 200, 200, 200]})
SCRIPT = {
    at(1): [ep.perp("X", "short", 20, leverage=0.5)],
    at(2): [ep.perp("X", "short", 10, leverage=0.5)],
    at(3): [ep.perp("X", "short", 100 * 4000 / 9500, leverage=0.5)],
    at(4): [],
}


@ep.engine(needs="perp")
def averaging(markets, portfolio):
    markets.state["equity"] = portfolio.equity
    return SCRIPT.get(markets.time)


def replay_until(hour):
    replay = averaging.replay(Setup.of(PRICES, cash=10_000, **FREE))
    for time in range(replay.first, T0 + hour * HOUR + 1, HOUR):
        replay.step_forward(time, Inputs())
    return replay


def test_a_short_that_is_trimmed_and_added_to_loses_what_its_fills_say():
    run = ep.backtest(averaging, PRICES, cash=10_000, **FREE)
    trade = run.trades.select("pnl", "quantity", "entry_price", "exit_price").row(0)
    assert trade == pytest.approx((-500, 15, 2000 / 15, 2500 / 15))
    assert run.final_equity == pytest.approx(9500)


def test_a_sale_leaves_the_average_cost_alone():
    replay = replay_until(4)
    trade = replay.account.positions["X-PERP"]
    assert (trade.held, trade.average) == pytest.approx((10, 150))
    assert json.loads(replay.save())["state"]["equity"] == pytest.approx(9500)


@pytest.mark.parametrize("seed", range(20))
def test_an_engine_and_a_signal_are_stopped_or_liquidated_alike(seed):
    chance = random.Random(seed)
    side, leverage, stop = chance.choice(["long", "short"]), chance.choice([2, 5, 10]), chance.choice([None, 8, 30])
    rows, price = [100, 100, 100], 100
    for _ in range(30):
        open_ = price * chance.uniform(0.9, 1.1)
        price = open_ * chance.uniform(0.9, 1.1)
        rows.append((open_, max(open_, price) * 1.02, min(open_, price) * 0.98, price))
    data = history(perp={"X": rows})

    @ep.strategy
    def once(market):
        if market.time == at(1):
            return getattr(ep, side)(size=0.5, leverage=leverage, stop_loss_pct=stop)
        return None

    ours = follow({1: [ep.perp("X", side, 50, leverage=leverage, stop_loss_pct=stop)]}, data).trades
    theirs = ep.backtest(once, ep.Candles(data.perp["X"]), **FREE).trades
    assert ours.select("reason", "exit_time").rows() == theirs.select("reason", "exit_time").rows()
    assert ours.select("exit_price", "pnl").row(0) == pytest.approx(theirs.select("exit_price", "pnl").row(0))


@pytest.mark.parametrize("target", [lambda weight: ep.spot("X", weight), lambda weight: ep.perp("X", "short", weight)])
def test_a_weight_that_is_only_float_noise_closes_the_holding(target):
    run = follow({1: [target(50)], 2: [target(1e-16)], 4: []}, history({"X": [3] * 6}, {"X": [3] * 6}))
    assert ([times for _, *times in held(run)], run.final_equity) == ([[1, 2]], pytest.approx(1000))


def test_a_trade_stored_without_an_average_cost_has_its_entry_price():
    amounts = {"entry_price": 20, "quantity": 5, "held": 4, "stake": 100, "costs": 0}
    trade = load(Trade, json.dumps({"symbol": "X", "side": 1, "entry_time": 0, **amounts}))
    assert (trade.average, trade.margin, trade.funding) == (20, 80, 0)


def test_a_state_from_a_later_release_is_refused():
    tokens = load_strategy(RULES).replay(Setup.of(launches()))
    for replay, version in ((replay_until(0), 2), (tokens, 1)):
        saved = json.loads(replay.save())
        assert saved["format_version"] == version
        with pytest.raises(ep.InputError, match="later release"):
            replay.restore(json.dumps(saved | {"format_version": version + 1}))


def test_engines_and_token_filters_do_not_import_numba():
    program = (
        "import sys, edgeproof as ep\n"
        "ep.backtest({'kind': 'carry'}, ep.simulate_history(14))\n"
        "rules = {'kind': 'token_filter', 'rank_by': 'volume_1h_usd', 'position_pct': 10}\n"
        "ep.backtest(rules, ep.simulate_launches(0.2))\n"
        "assert 'numba' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
