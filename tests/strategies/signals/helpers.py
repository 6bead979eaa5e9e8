"""Small candle tables, and strategies that follow a script."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import edgeproof as ep

MIDNIGHT = datetime(2025, 1, 6, tzinfo=UTC)  # a Monday
FREE = {"fee_bps": 0, "slippage_bps": 0}
QUIET = "100/101/99/100"


def at(minutes):
    return MIDNIGHT + timedelta(minutes=minutes)


def minute(time):
    return None if time is None else (time - MIDNIGHT) / timedelta(minutes=1)


def from_rows(rows, symbol="A"):
    """Candles from rows of minute, open, high, low and close."""
    minutes, *prices = zip(*rows, strict=True)
    names = ("open", "high", "low", "close")
    columns = {name: list(map(float, values)) for name, values in zip(names, prices, strict=True)}
    frame = pl.DataFrame({"time": list(map(at, minutes)), **columns, "volume": [1.0] * len(minutes)})
    return ep.read_candles(frame, symbol)


def from_closes(closes, *, first=0, step=1, symbol="A"):
    """Candles with one price each, `step` minutes apart. None is a missing one."""
    rows = [(first + step * row, *[price] * 4) for row, price in enumerate(closes) if price is not None]
    return from_rows(rows, symbol)


@dataclass(frozen=True)
class Side:
    """Cases are written for a long. For a short, every price is reflected about 100."""

    name: str
    sign: int

    def price(self, price):
        return price if self.sign > 0 or price is None else 200 - price

    @property
    def other(self):
        return SHORT if self.sign > 0 else LONG

    def enter(self, **values):
        """A row of arrays with this side's entry."""
        return {f"enter_{self.name}": True, **values}

    def exit(self, **values):
        return {f"exit_{self.name}": True, **values}

    def signal(self, **terms):
        for name in terms.keys() & {"entry", "take_profit", "stop_loss"}:
            terms[name] = self.price(terms[name])
        if "scale_out" in terms:
            terms["scale_out"] = {self.price(level): share for level, share in terms["scale_out"].items()}
        return getattr(ep, self.name)(**terms)

    def candles(self, table, symbol="A"):
        """Two candles at 100, then `table` from minute 0: open/high/low/close, one price, or - for a gap."""
        rows = []
        for time, text in enumerate(["100", "100", *table.split()], start=-2):
            if text != "-":
                prices = [self.price(float(price)) for price in text.split("/")]
                open_, high, low, close = prices * (4 // len(prices))
                rows.append((time, open_, max(high, low), min(high, low), close))
        return from_rows(rows, symbol)

    def play(self, terms, table, **options):
        """One signal, given at a close of 100 at minute 0."""
        return play(self.signal(**terms), self.candles(table), **options)


LONG, SHORT = Side("long", 1), Side("short", -1)
both_sides = pytest.mark.parametrize("side", [LONG, SHORT], ids=["long", "short"])
table = LONG.candles


def scripted(script, **options):
    """Gives the signals of `script`, which are keyed by minute, or by symbol and minute."""

    @ep.strategy(**options)
    def follow(market):
        now = minute(market.time)
        return script.get((market.symbol, now), script.get(now))

    return follow


def play(script, data, *, risk=(), manage=None, every=None, **settings):
    """Runs a script, or one signal at minute 0, with no costs unless they are given."""
    script = script if isinstance(script, dict) else {0: script}
    return ep.backtest(scripted(script, risk=risk, manage=manage, every=every), data, **FREE | settings)


def only_trade(run):
    (trade,) = run.trades.to_dicts()
    return trade


def ending(run):
    """The only trade's reason, exit price and exit minute."""
    trade = only_trade(run)
    price = trade["exit_price"]
    return trade["reason"], price and round(price, 9), minute(trade["exit_time"])


def story(run):
    """Each trade's side, entry minute, exit minute and reason."""
    rows = run.trades["side", "entry_time", "exit_time", "reason"].rows()
    return [(side, minute(entry), minute(exit_), reason) for side, entry, exit_, reason in rows]


def codes(run):
    return {warning.code for warning in run.warnings}


def counts(run):
    return {name: count for name, count in run.funnel.items() if count}


def from_arrays(script, **levels):
    """An array strategy with the values of `script`, which is keyed as for `scripted`. The rest are missing."""

    @ep.array_strategy(**levels)
    def follow(candles):
        minutes = (candles.time - np.datetime64(MIDNIGHT.replace(tzinfo=None))) // np.timedelta64(1, "m") + 1
        rows = [script.get((candles.symbol, now), script.get(now, {})) for now in minutes.tolist()]
        names = {name for row in script.values() for name in row}
        return ep.Signals(**{name: [row.get(name) for row in rows] for name in names})

    return follow


def play_arrays(script, data, levels=None, **settings):
    return ep.backtest(from_arrays(script, **levels or {}), data, **FREE | {"check_look_ahead": False} | settings)


def managed(script):
    """A `manage` function that gives the answers of `script`, which are keyed by minute."""
    return lambda market, position: script.get(minute(market.time))
