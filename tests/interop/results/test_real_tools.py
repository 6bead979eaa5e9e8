"""Files that the tools themselves make, on simulated candles."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import edgeproof as ep
from tests.interop.freqtrade import real
from tests.interop.results.files import at, codes, listed

needs_freqtrade = pytest.mark.skipif(not find_spec("freqtrade"), reason="freqtrade is not installed")

STRATEGY = """
from freqtrade.strategy import IStrategy

class Adds(IStrategy):
    timeframe, stoploss, minimal_roi, position_adjustment_enable = "1h", -0.3, {"0": 0.04, "900": -1}, True

    def populate_indicators(self, frame, metadata):
        return frame

    def populate_entry_trend(self, frame, metadata):
        frame["enter_long"], frame["enter_short"] = frame.index % 40 == 3, frame.index % 40 == 23
        return frame

    def populate_exit_trend(self, frame, metadata):
        return frame

    def leverage(self, **_):
        return 2

    def adjust_trade_position(self, trade, current_time, **_):
        hours = (current_time - trade.open_date_utc).total_seconds() / 3600
        return {2: 100, 5: -trade.stake_amount / 3}.get(hours)

class Shorts(Adds):
    can_short = True
"""

BOT = """
from datetime import UTC, datetime
from freqtrade.persistence import Order, Trade, init_db

init_db("sqlite:///bot.sqlite")

def trade(strategy, is_short, *orders):
    made = Trade(pair="BTC/USDT:USDT", exchange="binance", strategy=strategy, is_short=is_short, is_open=True,
        fee_open=0.001, fee_close=0.001, open_rate=100, amount=1, stake_amount=100, stake_currency="USDT",
        leverage=1, trading_mode="futures", open_date=datetime(2025, 1, 13, orders[0][0], tzinfo=UTC))
    for hour, side, price, filled in orders:
        time = datetime(2025, 1, 13, hour, tzinfo=UTC)
        made.orders.append(Order(order_id=str(hour), ft_pair=made.pair, ft_order_side=side, ft_amount=1, ft_price=price,
            ft_is_open=False, status="closed" if filled else "canceled", price=price, average=price, amount=filled or 1,
            filled=filled, order_date=time, order_filled_date=time if filled else None))
    made.recalc_trade_from_orders()
    Trade.session.add(made)
    return made

for made, price in [
    (trade("Old", False, (0, "buy", 100, 1), (1, "buy", 90, 1), (2, "sell", 99, 0), (3, "stoploss", 80, 2)), 80),
    (trade("New", True, (4, "sell", 100, 1), (5, "buy", 90, 1)), 90),
]:
    made.close(price)
trade("New", False, (6, "buy", 100, 1))
trade("New", False, (7, "buy", 100, 0))
Trade.commit()
"""


@needs_freqtrade
def test_freqtrades_adds_part_exits_shorts_and_leverage():
    candles = ep.simulate_candles(days=15, interval="1h", seed=1)
    Path("Adds.py").write_text(STRATEGY)
    jobs = []
    for name, pair in (("Adds", "BTC/USDT"), ("Shorts", "BTC/USDT:USDT")):
        config = real.write_config(f"{name}_config.json", [pair], stake_amount=300)
        jobs.append((f"Adds.py:{name}", config, real.write_data(name, {pair: candles})))
    results = real.backtests(*jobs, keep="kept")
    files = [next(Path(f"kept/{number}/backtest_results").glob("*.zip")) for number in range(2)]
    spot, futures = (ep.read_run(file, data={"BTC": candles}) for file in files)
    for run, result in zip((spot, futures), results, strict=True):
        assert (len(run.trades), run.final_equity) == (result["total_trades"], pytest.approx(result["final_balance"]))
        assert run.trades["entries"].max() == 2
        assert not codes(run) & {"fills_outside_candles", "equity_at_exits", "curves_differ"}
        # The fills account for each profit, so nothing has to be settled at the exit.
        trades = run.trades
        move = (
            trades["quantity"]
            * (trades["exit_price"] - trades["entry_price"])
            * np.where(trades["side"] == "long", 1, -1)
        )
        assert (move - trades["costs_usd"] - trades["funding_usd"]).to_list() == pytest.approx(
            trades["pnl"].to_list(), abs=1e-3
        )
    assert spot.figures["largest_gap_to_own_curve_pct"] < 0.1
    assert (set(futures.trades["side"]), set(futures.trades["leverage"])) == ({"long", "short"}, {2})
    assert [ep.read_run(file).figures["equity_from"] for file in files] == ["its own curve", "exits"]


@needs_freqtrade
def test_the_database_of_a_freqtrade_bot():
    subprocess.run([sys.executable, "-c", BOT], env=os.environ | {"PYTHONPATH": str(real.OFFLINE)}, check=True)
    assert listed(ep.read_run("bot.sqlite"), "side", "entry_time", "entry_price", "entries", "costs_usd", "pnl") == [
        ("long", at(0), 95, 2, 0.35, -30.35),
        ("short", at(4), 100, 1, 0.19, 9.81),
        ("long", at(6), 100, 1, 0.1, None),
    ]
    assert len(ep.read_run("bot.sqlite", strategy="Old").trades) == 1


@pytest.mark.filterwarnings("ignore")
def test_backtesting_pys_own_curve():
    backtesting = pytest.importorskip("backtesting")

    class Swings(backtesting.Strategy):
        def init(self):
            pass

        def next(self):
            step = len(self.data) % 30
            if step in (3, 18):
                (self.buy if step == 3 else self.sell)(size=0.5)
            elif step in (8, 12, 25):
                self.position.close(0.5 if step == 8 else 1)

    candles = ep.simulate_candles(days=15, interval="1h", seed=1)
    frame = candles.to_frame().to_pandas().set_index("time").rename(columns=str.title)
    stats = backtesting.Backtest(frame, Swings, cash=10**8, commission=0.001).run()
    own = stats["_equity_curve"]["Equity"].to_numpy()
    rebuilt = ep.read_run(stats["_trades"], data=candles, cash=10**8, end=frame.index[-1]).equity["equity"].to_numpy()
    assert rebuilt == pytest.approx(own[:-1], rel=1e-9)
    assert ep.read_run(stats).equity["equity"].to_list() == own.tolist()
    assert ep.read_run(stats, data=candles).figures["largest_gap_to_own_curve_pct"] < 1e-7
