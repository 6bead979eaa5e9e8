"""The freqtrade strategy that `freqtrade_speed` times. It is not meant to make money."""

import talib.abstract as ta
from freqtrade.strategy import IntParameter, IStrategy


class BandDip(IStrategy):
    timeframe = "1h"
    startup_candle_count = 150
    minimal_roi = {"0": 0.06, "1440": 0.02}  # noqa: RUF012
    stoploss = -0.05
    trailing_stop = True
    buy_rsi = IntParameter(25, 50, default=42)
    sell_rsi = IntParameter(55, 85, default=68)

    def populate_indicators(self, dataframe, metadata):
        dataframe["rsi"] = ta.RSI(dataframe)
        dataframe["trend"] = ta.EMA(dataframe, timeperiod=150)
        dataframe["middle"] = ta.BBANDS(dataframe, timeperiod=20)["middleband"]
        return dataframe

    def populate_entry_trend(self, dataframe, metadata):
        is_between = dataframe["close"].between(dataframe["trend"], dataframe["middle"])
        dataframe.loc[is_between & (dataframe["rsi"] < self.buy_rsi.value), "enter_long"] = 1
        return dataframe

    def populate_exit_trend(self, dataframe, metadata):
        dataframe.loc[dataframe["rsi"] > self.sell_rsi.value, "exit_long"] = 1
        return dataframe
