"""Runs the strategies of `compared.py` in edgeproof and in real freqtrade, and counts the trades that are equal."""

from pathlib import Path
from typing import NamedTuple

import edgeproof as ep
from tests.interop.freqtrade import compared, real

STRATEGIES = {name: kind for name, kind in vars(compared).items() if hasattr(kind, "changes")}


class Agreement(NamedTuple):
    trades: int  # the more numerous of the two
    equal: int  # in pair, side, entry time, exit time, reason and tag
    equity: float
    real_equity: float
    reasons: set[str]


def write_data(folder, coins):
    for ending in ("/USDT", "/USDT:USDT"):
        real.write_data(folder, {coin + ending: candles for coin, candles in coins.items()}, ["4h"])
    return folder


def job(name, coins, folder):
    """The strategy and its config."""
    kind = STRATEGIES[name]
    pairs = [f"{coin}/USDT:USDT" if kind.futures else f"{coin}/USDT" for coin in coins]
    return f"{compared.__file__}:{name}", real.write_config(Path(folder, f"{name}.json"), pairs, **kind.changes)


def agreements(names, coins, folder):
    data = write_data(Path(folder, "data"), coins)
    jobs = [job(name, coins, folder) for name in names]
    for (strategy, config), result in zip(jobs, real.backtests(*((*each, data) for each in jobs)), strict=True):
        yield agreement(ep.backtest(strategy, data, config=config, fills="freqtrade", check_look_ahead=False), result)


def agreement(run, result):
    columns = ("symbol", "side", "entry_time", "exit_time", "reason", "tag")
    ours = {
        (pair, side == "short", round(1000 * entered.timestamp()), round(1000 * left.timestamp()), reason, tag or "")
        for pair, side, entered, left, reason, tag in run.trades.select(columns).rows()
    }
    keys = ("pair", "is_short", "open_timestamp", "close_timestamp", "exit_reason")
    theirs = {(*(trade[key] for key in keys), trade["enter_tag"] or "") for trade in result["trades"]}
    counts = max(len(ours), len(theirs)), len(ours & theirs)
    return Agreement(*counts, run.final_equity, result["final_balance"], set(run.trades["reason"]))
