"""The trader against a plain candle-by-candle statement of the fill rules, with longs and shorts spelt out."""

from random import Random
from types import SimpleNamespace

import numpy as np
import pytest

import edgeproof as ep
from tests.strategies.signals.helpers import minute
from tests.strategies.signals.scenarios import FIRST, LAST, as_candles, plain_signal, random_markets


def above(price, level, long):
    """Above for a long and below for a short, without float noise."""
    return round(price, 9) > round(level, 9) if long else round(price, 9) < round(level, 9)


def entry_in(candle, signal, asked_at_price):
    """The kind of order, its quote, and whether it filled inside the candle; or None."""
    (open_, high, low, _), long = candle, signal.side == "long"
    best, worst = (high, low) if long else (low, high)
    if signal.entry is None:
        return "market", open_, False
    if above(asked_at_price, signal.entry, long):
        inside = not above(signal.entry, open_, long)
        return ("limit", signal.entry, inside) if above(signal.entry, worst, long) else None
    if above(signal.entry, best, long):
        return None
    return ("breakout", signal.entry, True) if above(signal.entry, open_, long) else ("breakout", open_, False)


class Reference:
    def __init__(self, markets, decide, every, fee_bps, slippage_bps, order_timeout_minutes):
        self.fee, self.slip, self.timeout = fee_bps / 1e4, slippage_bps / 1e4, order_timeout_minutes
        self.cash, self.size = 1000.0, 1 / len(markets)
        self.orders, self.held, self.prices, self.trades, self.curve = {}, {}, {}, [], []
        by_time = {symbol: {time: prices for time, *prices in rows} for symbol, rows in markets.items()}
        fresh = set()
        for time in range(FIRST, LAST):
            candles = {symbol: rows[time] for symbol, rows in by_time.items() if time in rows}
            self.trade(time, candles)
            self.prices |= {symbol: candle[3] for symbol, candle in candles.items()}
            self.curve += [self.equity()] if candles else []
            fresh |= candles.keys()
            if (time + 1) % every == 0:
                for symbol in fresh - self.held.keys() - self.orders.keys():
                    if signal := decide(symbol, time + 1, self.prices[symbol]):
                        self.orders[symbol] = (signal, time + 1, self.prices[symbol])
                fresh.clear()

    def trade(self, time, candles):
        for symbol in self.held.keys() & candles.keys():
            self.at_open(self.held[symbol], time, candles[symbol][0])
        fills, equity = [], self.equity()
        for symbol in self.orders.keys() & candles.keys():
            signal, asked, price = self.orders[symbol]
            if signal.entry is not None and time >= asked + self.timeout:
                del self.orders[symbol]
            elif fill := entry_in(candles[symbol], signal, price):
                fills.append((fill[2], symbol, *fill[:2]))
        for inside, symbol, kind, quote in sorted(fills):
            if (trade := self.buy(symbol, time, kind, quote, equity)) and not inside:
                self.at_open(trade, time, candles[symbol][0])
        for symbol in self.held.keys() & candles.keys():
            trade, (_, high, low, close) = self.held[symbol], candles[symbol]
            best, worst = (high, low) if trade.long else (low, high)
            if not above(worst, trade.stop, trade.long):
                self.sell(trade, time, "stop_loss", trade.stop)
            elif above(close if (trade.kind, trade.time) == ("limit", time) else best, trade.target, trade.long):
                self.sell(trade, time, "take_profit", trade.target, resting=True)

    def at_open(self, trade, time, open_):
        if not above(open_, trade.stop, trade.long):
            self.sell(trade, time, "stop_loss", open_)
        elif above(open_, trade.target, trade.long):
            resting = time > trade.time
            self.sell(trade, time, "take_profit", trade.target if resting else open_, resting)
        elif trade.minutes and time - trade.time >= trade.minutes:
            self.sell(trade, time, "time_expired", open_)

    def buy(self, symbol, time, kind, quote, equity):
        signal = self.orders.pop(symbol)[0]
        long, stake = signal.side == "long", min(equity * (signal.size or self.size), self.cash)
        if stake < 1e-6:
            return None
        sign = 1 if long else -1
        fill = quote if kind == "limit" else quote * (1 + sign * self.slip)
        trade = SimpleNamespace(symbol=symbol, long=long, kind=kind, time=time, fill=fill, stake=stake)
        trade.quantity, trade.minutes = stake / (fill * (1 + self.fee)), signal.minutes
        trade.target = signal.take_profit or fill * (1 + sign * signal.take_profit_pct / 100)
        trade.stop = signal.stop_loss or fill * (1 - sign * signal.stop_loss_pct / 100)
        trade.exit_time, trade.reason = None, "open"
        self.cash -= stake
        self.held[symbol] = trade
        self.trades.append(trade)
        return trade

    def pnl(self, trade, quote, resting=False):
        price = quote if resting else quote * (1 - self.slip if trade.long else 1 + self.slip)
        gain = price - trade.fill if trade.long else trade.fill - price
        return trade.quantity * (gain - self.fee * (trade.fill + price))

    def sell(self, trade, time, reason, quote, resting=False):
        trade.exit_time, trade.reason = time, reason
        self.cash += trade.stake + self.pnl(trade, quote, resting)
        del self.held[trade.symbol]

    def equity(self):
        return self.cash + sum(t.stake + self.pnl(t, self.prices[t.symbol]) for t in self.held.values())


def assert_agree(strategy, decide, markets, every, seed):
    random = Random(seed)
    settings = {
        "fee_bps": random.choice([0, 10]),
        "slippage_bps": random.choice([0, 5, 40]),
        "order_timeout_minutes": random.choice([2, 15]),
    }
    run = ep.backtest(strategy, as_candles(markets), **settings)
    reference = Reference(markets, decide, every, **settings)
    rows = run.trades["symbol", "entry_time", "exit_time", "reason"].rows()
    assert len(rows) > 3
    assert [(symbol, minute(entry), minute(exit_), reason) for symbol, entry, exit_, reason in rows] == [
        (trade.symbol, trade.time, trade.exit_time, trade.reason) for trade in reference.trades
    ]
    np.testing.assert_allclose(run.equity["equity"], reference.curve, rtol=1e-10)


@pytest.mark.parametrize("seed", range(60))
def test_a_called_strategy_agrees_with_the_reference(seed):
    def decide(symbol, time, price):
        return plain_signal(Random(f"{seed} {symbol} {time}"), price)

    every = (1, 1, 2, 5)[seed % 4]
    strategy = ep.strategy(every=f"{every}m")(lambda m: decide(m.symbol, int(minute(m.time)), m.price))
    assert_agree(strategy, decide, random_markets(seed), every, seed)


@pytest.mark.parametrize("seed", range(15))
def test_an_array_strategy_agrees_with_the_reference(seed):
    levels = {"take_profit_pct": 3, "stop_loss_pct": 2, "minutes": 20}

    def decide(symbol, time, price):
        return {0: ep.long(**levels), 0.75: ep.short(**levels)}.get(price % 2)

    @ep.array_strategy(**levels)
    def strategy(candles):
        return 1 * (candles.close % 2 == 0) - (candles.close % 2 == 0.75)

    assert_agree(strategy, decide, random_markets(seed), 1, seed)
