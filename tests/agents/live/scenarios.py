"""Seeded markets, and strategies of both forms that mix every feature of the kernel."""

import random
from pathlib import Path

import numpy as np
import polars as pl

import edgeproof as ep
from edgeproof.market.clock import HOUR, times_of

SYMBOLS = ("A", "B", "C")
INSTRUMENTS = {"A": {"price_step": 0.01, "maker_fee_bps": 1}, "B": {"quantity_step": 0.5, "min_order_usd": 30}}

ARRAY = """
import numpy as np
import edgeproof as ep

@ep.array_strategy(**TERMS)
def mixed(candles):
    close, dice, other = candles.close, candles["dice"], candles.of("A")
    up = other.close > other.open
    long, short = (dice < 0.3) & up, (dice < 0.3) & ~up
    away = np.where(up, -0.08, 0.08) * close
    levels = {"stop_loss": close + away, "take_profit": close - away / 2, "trail_stop": close * 0.93}
    return ep.Signals(
        enter_long=long,
        enter_short=short & ("trail_stop" not in LEVELS),
        exit_long=dice > 0.93,
        exit_short=(dice > 0.8) & (dice < 0.87),
        rank=dice,
        tag=np.where(up, "up", "down"),
        exit_reason="tired",
        **{name: levels[name] for name in LEVELS},
    )
"""
CALLBACK = """
import edgeproof as ep

def manage(market, position):
    dice, sign = market.candles("1h", 1)["dice"][-1], 1 if position.side == "long" else -1
    moves = [
        ep.close("tired"),
        ep.close("part", share=0.4),
        ep.add(),
        ep.add(stake_usd=40, take_profit=market.price * (1 + sign * 0.05)),
        ep.move_stop(market.price * (1 - sign * 0.03)),
        ep.move_target(market.price * (1 + sign * (0.01 + position.funding_usd / 1000))),
        (ep.short if sign > 0 else ep.long)(**TERMS),
    ]
    return moves[int(dice * 15)] if dice * 15 < len(moves) else None

@ep.strategy(manage=manage, risk=[ep.max_open_positions(2), ep.max_daily_loss(pct=8)])
def mixed(market):
    market.state["asked"] = asked = market.state.get("asked", 0) + 1
    other = market.candles("1h", 1, symbol="A")
    side, sign = (ep.long, 1) if other.close[-1] > other.open[-1] else (ep.short, -1)
    entry = None if asked % 3 else market.price * (1 + sign * (0.004 if asked % 2 else -0.004))
    return side(entry=entry, tag="asked", features={"asked": asked}, **TERMS)
"""


def code_of(form, seed):
    chance = random.Random(seed)
    terms = {"leverage": (None, 3, 25)[seed % 3]}
    terms |= chance.choice([{"size": 0.3}, {"stake_usd": 150}, {"risk_pct": 1, "stop_loss_pct": 6}])
    options = [
        {"take_profit_pct": {0: 8, 180: 4, 420: 2}},
        {"trail_pct": 3, "trail_after_pct": 1},
        {"scale_in_pct": {1: 0.1, 2: 0.02}},
        {"scale_out_pct": {1.5: 0.3}},
        {"breakeven_at_pct": 2, "minutes": 900},
    ]
    for option in chance.sample(options, 3):
        terms |= option
    if form == "callback":
        return f"TERMS = {terms}\n{CALLBACK}"
    terms |= {"on_opposite": chance.choice(["reverse", "reverse", "close", "ignore"]), "max_entries": 3, "max_open": 2}
    return f"TERMS = {terms}\nLEVELS = {chance.sample(['stop_loss', 'take_profit', 'trail_stop'], seed % 2)}\n{ARRAY}"


def write_market(seed, days=4):
    """Gives the paths of the candles and of their funding. One symbol lacks some candles."""
    chance, frames, payments = np.random.default_rng(seed), [], []
    for number, symbol in enumerate(SYMBOLS):
        candles = ep.simulate_candles(days, interval="1h", seed=10 * seed + number, volatility_pct=150).to_frame()
        candles = candles.with_columns(symbol=pl.lit(symbol), dice=chance.random(len(candles)))
        due = candles.filter(times_of(candles["time"]) % (2 * HOUR) == 0)
        payments.append(due.select("time", "symbol", rate=chance.normal(0.0005, 0.001, len(due))))
        frames.append(candles.filter(chance.random(len(candles)) > (0.1 if symbol == "C" else -1)))
    pl.concat(frames).write_parquet(data := Path("market.parquet"))
    pl.concat(payments).write_parquet(funding := Path("rates.parquet"))
    return data, funding
