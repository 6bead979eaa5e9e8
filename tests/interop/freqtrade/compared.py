"""Strategies that between them use every supported setting and callback. None is meant to make money.

Each has, in `changes`, what its config differs in, and says in `futures` which market it trades.
"""

# ruff: noqa: RUF012

from datetime import timedelta

import talib
from freqtrade.persistence import Trade
from freqtrade.strategy import (
    IStrategy,
    informative,
    merge_informative_pair,
    stoploss_from_absolute,
    stoploss_from_open,
)


class Dips(IStrategy):
    """A table of targets with a time limit, tags, and more signals than slots."""

    changes = {"max_open_trades": 2}
    futures = False
    timeframe = "1h"
    startup_candle_count = 50
    minimal_roi = {"0": 0.03, "180": 0.015, "450": 0.004, "1440": -1}
    stoploss = -0.025

    def populate_indicators(self, frame, metadata):
        frame["rsi"] = talib.RSI(frame["close"], 7)
        frame["mean"] = talib.SMA(frame["close"], 20)
        frame["atr"] = talib.ATR(frame["high"], frame["low"], frame["close"], 14)
        return frame

    def populate_entry_trend(self, frame, metadata):
        frame.loc[frame["rsi"] < 35, ["enter_long", "enter_tag"]] = 1, "dip"
        frame.loc[frame["rsi"] < 22, ["enter_long", "enter_tag"]] = 1, "deep"
        frame.loc[frame["rsi"].between(62, 66), "enter_long"] = 1
        return frame

    def populate_exit_trend(self, frame, metadata):
        frame.loc[frame["rsi"] > 64, "exit_long"] = 1
        frame.loc[frame["rsi"] > 72, "exit_tag"] = "hot"
        return frame

    def last_candle(self, pair):
        return self.dp.get_analyzed_dataframe(pair, self.timeframe)[0].iloc[-1]


class Trails(Dips):
    """A trail from the start that tightens later, and a fixed stake that the wallet cannot always pay."""

    changes = {"stake_amount": 300, "max_open_trades": -1, "amend_last_stake_amount": True, "tradable_balance_ratio": 1}
    minimal_roi = {"0": 0.04}
    trailing_stop = True
    trailing_stop_positive = 0.006
    trailing_stop_positive_offset = 0.012
    exit_profit_only = True
    exit_profit_offset = 0.004
    ignore_roi_if_entry_signal = True


class LateTrails(Dips):
    """A trail that waits for its offset, no exit signals, and a part of the wallet."""

    changes = {"available_capital": 600}
    minimal_roi = {"120": 0.02, "600": 0}
    use_exit_signal = False
    trailing_stop = True
    trailing_stop_positive = 0.004
    trailing_stop_positive_offset = 0.01
    trailing_only_offset_is_reached = True


class Informed(Dips):
    """Informative pairs, by decorator and through `self.dp`."""

    changes = {"stake_amount": 250}
    minimal_roi = {}
    trailing_stop = True

    @informative("4h")
    def populate_indicators_4h(self, frame, metadata):
        frame["mean"] = talib.SMA(frame["close"], 6)
        return frame

    def informative_pairs(self):
        return [("BTC/USDT", "4h")]

    def populate_indicators(self, frame, metadata):
        leader = self.dp.get_pair_dataframe("BTC/USDT", "4h")
        leader["lead"] = leader["close"].pct_change(3)
        frame = super().populate_indicators(frame, metadata)
        return merge_informative_pair(frame, leader[["date", "lead"]], "1h", "4h", append_timeframe=False, suffix="btc")

    def populate_entry_trend(self, frame, metadata):
        frame.loc[(frame["rsi"] < 48) & (frame["close"] > frame["mean_4h"]) & (frame["lead_btc"] > 0), "enter_long"] = 1
        return frame


class Careful(Dips):
    """Custom stops, exits and stakes, both confirmations, the wallet, past trades, and state of its own."""

    changes = {}
    minimal_roi = {"0": 0.02}
    stoploss = -0.05
    use_custom_stoploss = True

    def bot_start(self, **kwargs):
        self.refused = {}

    def custom_stake_amount(self, pair, proposed_stake, max_stake, entry_tag, **kwargs):
        return self.wallets.get_total_stake_amount() * 0.6 if entry_tag == "deep" else proposed_stake / 2

    def confirm_trade_entry(self, pair, current_time, rate, **kwargs):
        recent = Trade.get_trades_proxy(pair=pair, is_open=False, close_date=current_time - timedelta(hours=6))
        crowded = Trade.get_open_trade_count() == 2 and self.wallets.get_free("USDT") < 500
        return not crowded and all(trade.close_profit > 0 for trade in recent)

    def custom_stoploss(self, pair, trade, current_time, current_rate, current_profit, **kwargs):
        if current_profit > 0.012:
            return stoploss_from_open(0.004, current_profit)
        candle = self.last_candle(pair)
        return stoploss_from_absolute(candle["close"] - 3 * candle["atr"], current_rate)

    def custom_exit(self, pair, trade, current_time, current_rate, current_profit, **kwargs):
        if current_time - trade.open_date_utc > timedelta(hours=20):
            return True
        if trade.max_rate > trade.open_rate * 1.01 and current_profit < 0:
            return f"faded_{trade.enter_tag}"
        return None

    def confirm_trade_exit(self, pair, trade, rate, exit_reason, **kwargs):
        if exit_reason in ("roi", "stop_loss") and self.refused.get(pair) != trade.open_date_utc:
            self.refused[pair] = trade.open_date_utc
            return False
        return exit_reason != "exit_signal" or trade.calc_profit_ratio(rate) > -0.004


class Watchful(Dips):
    """Reads other pairs' candles in its callbacks, and at the start of each loop."""

    def rose(self, frame):
        return len(frame) > 0 and frame["close"].iloc[-1] > frame["open"].iloc[-1]

    def bot_loop_start(self, current_time, **kwargs):
        frames = self.dp.get_analyzed_dataframe("SOL/USDT", "1h")[0], self.dp.get_pair_dataframe("ETH/USDT", "1h")
        # In its very first loop, freqtrade shows all the later candles too.
        self.is_calm = any(map(self.rose, frames)) or current_time.day < 4

    def confirm_trade_entry(self, **kwargs):
        return self.is_calm

    def custom_exit(self, **kwargs):
        return "leader" if self.rose(self.dp.get_analyzed_dataframe("BTC/USDT", "1h")[0]) else None


class Averages(Dips):
    """Adds to a position and sells parts of it, and moves its stop after each fill."""

    changes = {}
    minimal_roi = {"0": 0.03, "2000": 0}
    stoploss = -0.08
    position_adjustment_enable = True
    max_entry_position_adjustment = 2
    use_custom_stoploss = True
    exit_profit_only = True

    def bot_loop_start(self, current_time, **kwargs):
        self.is_weekend = current_time.weekday() > 4

    def custom_stake_amount(self, proposed_stake, **kwargs):
        return proposed_stake / (4 if self.is_weekend else 2)

    def order_filled(self, pair, trade, order, current_time, **kwargs):
        if order.ft_order_side == trade.entry_side:
            trade.set_custom_data("last_price", order.safe_price)

    def custom_stoploss(self, pair, trade, current_time, current_rate, current_profit, after_fill, **kwargs):
        return -0.05 * trade.leverage if after_fill else None

    def adjust_trade_position(self, trade, current_time, current_rate, current_profit, **kwargs):
        if current_profit > 0.01 and not trade.nr_of_successful_exits:
            return -trade.stake_amount / 2, "half"
        if trade.realized_profit > 0 > current_profit:
            return -trade.stake_amount
        change = (current_rate / trade.get_custom_data("last_price") - 1) * (-1 if trade.is_short else 1)
        if change < -0.012 and current_time > trade.date_last_filled_utc + timedelta(hours=1):
            return trade.select_filled_orders(trade.entry_side)[0].stake_amount_filled * trade.nr_of_successful_entries
        return None


class BothWays(Dips):
    """Futures: shorts, reversals, colliding signals, leverage and funding."""

    changes = {"stake_amount": 100}
    futures = True
    can_short = True
    minimal_roi = {"0": 0.12, "300": 0.03}
    stoploss = -0.09
    trailing_stop = True
    trailing_stop_positive = 0.02
    trailing_stop_positive_offset = 0.05
    trailing_only_offset_is_reached = True

    def populate_entry_trend(self, frame, metadata):
        frame = super().populate_entry_trend(frame, metadata)
        frame.loc[frame["rsi"] > 65, ["enter_short", "enter_tag"]] = 1, "top"
        return frame

    def populate_exit_trend(self, frame, metadata):
        frame.loc[frame["rsi"] < 40, "exit_short"] = 1
        return super().populate_exit_trend(frame, metadata)

    def leverage(self, pair, side, max_leverage, **kwargs):
        return 2 if side == "short" else 3


class Reckless(BothWays):
    """Leverage so high that positions are liquidated."""

    changes = {"stake_amount": 10, "liquidation_buffer": 0.1}
    minimal_roi = {"0": 0.6}
    stoploss = -0.99
    trailing_stop = False

    def leverage(self, pair, **kwargs):
        return 25


class AveragesBothWays(Averages, BothWays):
    changes = {}
    stoploss = -0.2
    trailing_stop = False


class CarefulBothWays(Careful, BothWays):
    changes = {}
    minimal_roi = {"0": 0.05}
    stoploss = -0.1


class SellsLosers(Averages):
    """Sells parts at a loss, and adds at a profit."""

    def adjust_trade_position(self, trade, current_profit, **kwargs):
        if current_profit < -0.01 and trade.nr_of_successful_exits < 2:
            return -trade.stake_amount * 0.3
        return (40, "up") if current_profit > 0.006 * trade.nr_of_successful_entries else None


class SwingLows(Dips):
    """A stop at a past low, where rounding decides, and a trail as well."""

    stoploss = -0.1
    use_custom_stoploss = True
    trailing_stop = True

    def custom_stoploss(self, pair, trade, current_time, current_rate, current_profit, after_fill, **kwargs):
        frame, _ = self.dp.get_analyzed_dataframe(pair, self.timeframe)
        return stoploss_from_absolute(frame["low"].tail(10).min(), current_rate)


class MarketOrders(Dips):
    """Targets at zero and below, no warm-up, and the whole wallet."""

    changes = {"tradable_balance_ratio": 1}
    order_types = {"entry": "market", "exit": "market", "stoploss": "market", "stoploss_on_exchange": True}
    minimal_roi = {"0": 0.01, "60": 0, "200": -0.01}
    startup_candle_count = 0

    def confirm_trade_exit(self, trade, rate, exit_reason, **kwargs):
        return exit_reason != "roi" or trade.calc_profit_ratio(rate) >= 0


class UnfilledExits(BothWays):
    """With this leverage, a trail's exit in the entry candle may be priced outside that candle."""

    changes = {"stake_amount": 20, "unfilledtimeout": {"entry": 10, "exit": 130, "unit": "minutes"}}
    stoploss = -0.2
    trailing_stop_positive = 0.06
    trailing_stop_positive_offset = 0.065

    def leverage(self, **kwargs):
        return 10


class RefusesStops(BothWays):
    changes = {"stake_amount": 20}
    minimal_roi = {"0": 0.3}
    stoploss = -0.1

    def leverage(self, **kwargs):
        return 20

    def confirm_trade_exit(self, exit_reason, current_time, **kwargs):
        return "stop" not in exit_reason or current_time.hour % 4 == 0


class FourHours(BothWays):
    """Rows of the table that begin inside a candle."""

    changes = {}
    timeframe = "4h"
    minimal_roi = {"0": 0.2, "300": 0.1, "480": 0.05, "2000": -1}
    ignore_roi_if_entry_signal = True
