"""A small user_data folder, on simulated candles."""

from functools import cache
from pathlib import Path
from textwrap import dedent, indent

import edgeproof as ep
from tests.interop.freqtrade import real

PAIRS = ("ETH/USDT", "BTC/USDT")
DIP = """
import talib.abstract as ta
from freqtrade.persistence import Trade
from freqtrade.strategy import *


class Base(IStrategy):
    timeframe = "1h"
    startup_candle_count = 30
    minimal_roi = {"0": 0.03}
    stoploss = -0.05
    buy_rsi = IntParameter(30, 45, default=35)
    length = IntParameter(10, 12, default=12, space="buy")

    def populate_indicators(self, dataframe, metadata):
        dataframe["rsi"] = ta.RSI(dataframe, timeperiod=self.length.value)
        return self.more(dataframe, metadata)

    def more(self, dataframe, metadata):
        return dataframe

    def allowed(self, dataframe, metadata):
        return True

    def populate_entry_trend(self, dataframe, metadata):
        is_low = (dataframe["rsi"] < self.buy_rsi.value) & self.allowed(dataframe, metadata)
        dataframe.loc[is_low, ["enter_long", "enter_tag"]] = (1, "dip")
        return dataframe

    def populate_exit_trend(self, dataframe, metadata):
        dataframe.loc[dataframe["rsi"] > 60, "exit_long"] = 1
        return dataframe
"""


@cache
def candles(days=40):
    return {pair: ep.simulate_candles(days, seed=at, interval="1h", symbol=pair) for at, pair in enumerate(PAIRS)}


def strategy(body="pass", name="Dip"):
    """Writes a subclass of the strategy above, which it imports from a file beside it."""
    Path("strategies").mkdir(exist_ok=True)
    Path("strategies/base.py").write_text(DIP)
    Path(f"strategies/{name}.py").write_text(
        f"from base import *\n\n\nclass {name}(Base):\n{indent(dedent(body), ' ' * 4)}\n"
    )
    return f"strategies/{name}.py:{name}"


def config(**changes):
    return real.write_config("config.json", PAIRS, **changes)


def backtest(body="pass", data=None, settings=None, **options):
    """Without the look-ahead check, unless it is asked for."""
    options = {"config": config(**settings or {}), "check_look_ahead": False} | options
    return ep.backtest(strategy(body), data or candles(), **options)


def entries(run):
    return run.trades.select("symbol", "entry_time").rows()
