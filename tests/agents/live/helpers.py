"""What the worker's tests share: strategies of each kind, their data, and a live workspace to drive by hand."""

import json
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

import polars as pl

import edgeproof as ep
from edgeproof import cli
from edgeproof.agents.agent import LiveTerms
from edgeproof.agents.live.background_jobs import BackgroundJobs
from edgeproof.agents.live.messages import LOG
from edgeproof.agents.live.paper.accounts import find_account
from edgeproof.agents.live.paper.record import paper_run
from edgeproof.agents.live.parity import parity
from edgeproof.agents.live.worker import open_worker
from edgeproof.agents.store import AgentStore
from edgeproof.agents.workspace import WorkerSettings, Workspace
from edgeproof.market.candles.series import CandleColumns
from edgeproof.market.candles.store import CandleStore
from edgeproof.market.clock import HOUR, MINUTE, SECOND, parse_time
from edgeproof.market.simulation.history import as_files
from edgeproof.market.snapshots.store import SnapshotStore
from edgeproof.storage.atomic import write_together
from edgeproof.strategies.loading import load_strategy
from tests.agents.helpers import Clock

HOME = Path("home")
START = parse_time("2025-03-04T23:00", "start")
STEP = 5 * MINUTE
FREE = {"depth_usd": 1e15, "fee_bps": 0, "tax_bps": 0, "sellable": True}
COSTS = {"gas_usd": 0, "slippage_bps": 0, "chain_gas_usd": {"base": 0.01}}
TOKENS = {"kind": "token_filter", "rank_by": "score", "position_pct": 50, "stop_loss_pct": 20, "take_profit_pct": 30}

CALLBACK = """
import edgeproof as ep

def manage(market, position):
    if position.minutes_open > 300:
        return ep.close()
    if position.return_pct > 0.2:
        return ep.move_stop(position.entry_price)

@ep.strategy(every="30m", manage=manage, risk=[ep.max_daily_loss(pct=1)])
def turns(market):
    market.state["asked"] = asked = market.state.get("asked", 0) + 1
    side, sign = (ep.long, 1) if asked % 2 else (ep.short, -1)
    entry = None if asked % 3 else market.price * (1 - sign * 0.002)
    exits = {"trail_pct": 0.8, "scale_out_pct": {0.4: 0.5}, "features": {"asked": asked}}
    return side(entry=entry, take_profit_pct=1.5, stop_loss_pct=1, **exits)
"""
ARRAY = """
import numpy as np
import edgeproof as ep

def manage(market, position):
    return ep.close() if position.minutes_open > 60 else None

@ep.array_strategy(take_profit_pct=1.5, stop_loss_pct=1, trail_pct=0.7, scale_out_pct={0.4: 0.5}, manage=manage)
def jumps(candles):
    change = candles.close / candles.open - 1
    return np.sign(change) * (abs(change) > 0.002)
"""
ALWAYS = """
import edgeproof as ep

@ep.strategy()
def always(market, stop_pct: float = 5.0):
    return ep.long(take_profit_pct=50, stop_loss_pct=stop_pct)
"""
ENGINES = {
    "carry": {},
    "yield": {},
    "lp": {},
    "trend": {"fast_hours": 6, "slow_hours": 24, "stop_loss_pct": 2},
    "basket": {"lookback_days": 3, "rebalance_days": 2, "count": 2},
    "dca": {"period_days": 2, "dip_lookback_days": 3},
}
KINDS = ("callback", "array", "tokens", *ENGINES)


def coded(text, name="code"):
    Path(f"{name}.py").write_text(text)
    return load_strategy(f"{name}.py")


def strategy_of(kind):
    if kind in ENGINES:
        return load_strategy({"kind": kind, **ENGINES[kind]})
    if kind == "tokens":
        return load_strategy(Path(cli.__file__).with_name("starters") / "rules.toml").with_params(
            {"cooldown_minutes": 60}
        )
    return coded(CALLBACK if kind == "callback" else ARRAY, kind)


@cache
def _simulated():
    candles = ep.simulate_candles(4, interval="5m").to_frame()
    history = ep.simulate_history(14)
    pools = history.pools.with_columns(pl.col("time") + 23 * HOUR + MINUTE)  # as their source stamps them
    return candles, ep.simulate_launches(1.2, launches_per_hour=20), replace(history, pools=pools)


def write_data(kind, share=1.0):
    """The first `share` of the data for this kind, always at the same path."""
    candles, launches, history = _simulated()
    if kind not in ENGINES:
        frame, path = (launches, Path("launches.parquet")) if kind == "tokens" else (candles, Path("candles.parquet"))
        frame.filter(pl.col("time") <= frame["time"].quantile(share, "lower")).write_parquet(path)
        return path
    if share < 1:
        closes = history.spot["BTC"].close_time
        now = int(closes[int(share * len(closes))])
        cut = {
            part: {coin: columns.closed_by(now) for coin, columns in getattr(history, part).items()}
            for part in ("spot", "perp")
        }
        cut |= {part: getattr(history, part).filter(pl.col("time") <= now) for part in ("funding", "pools")}
        history = replace(history, **cut)
    write_together(Path("history"), as_files(history))
    return Path("history")


def replay(*paths, **options):
    with open_worker(Workspace(HOME), {}, replayed=paths, **options) as worker:
        worker.tick()
        assert worker.failures == {}


def logged(*actions):
    lines = [json.loads(line) for line in (HOME / LOG).read_text().splitlines()]
    return [line for line in lines if line["action"] in actions or not actions]


def assert_as_backtest(name, strategy, data):
    with AgentStore(HOME) as store:
        paper, backtest = paper_run(store, name), ep.backtest(strategy, data)
    assert len(backtest.trades)
    assert (
        paper.trades.to_dicts() == backtest.trades.sort("entry_time", "symbol").select(paper.trades.columns).to_dicts()
    )
    assert paper.equity["time"].to_list() == backtest.equity["time"].to_list()
    assert (paper.equity["equity"] - backtest.equity["equity"]).abs().max() < 1e-6
    return paper


class Desk:
    """A live worker whose clock and data the test moves. No background job fetches anything for its agents."""

    def __init__(self, stack, **options):
        self.clock, self.workspace, self.time = Clock(START), Workspace(HOME), START - STEP
        self.store = stack.enter_context(AgentStore(HOME, self.clock))
        self._running, self.options = stack.enter_context(ExitStack()), options
        self.restart()

    def restart(self):
        self._running.close()
        opened = open_worker(self.workspace, COSTS, clock=self.clock, **self.options)
        self.worker = self._running.enter_context(opened)
        self.jobs = BackgroundJobs(self.worker, WorkerSettings(auto_review=False))

    def add(self, strategy=TOKENS, name="bot", **terms):
        self.store.add(name, load_strategy(strategy), by="ann", live=LiveTerms(**{"source": "none", **terms}))

    def add_signal(self, text=ALWAYS, name="bot", symbols=("X",), **terms):
        self.add(coded(text, name), name, symbols=symbols, interval="5m", **terms)

    def move_on(self):
        self.time += STEP
        self.clock.now = self.time + 10 * SECOND

    def snapshot(self, tick=True, **tokens):
        """The next one. A token is a price or a row, and they rank in the order given."""
        self.move_on()
        rows = [
            {"token": name, "price_usd": 1.0, "score": -place, **FREE}
            | (row if isinstance(row, dict) else {"price_usd": float(row)})
            for place, (name, row) in enumerate(tokens.items())
        ]
        SnapshotStore(self.workspace.snapshots).add(self.time, pl.DataFrame(rows))
        if tick:
            self.worker.tick()

    def candle(self, tick=True, **symbols):
        """The next one to close. A symbol is a price, or an open and a low."""
        self.move_on()
        for symbol, prices in symbols.items():
            self.store_candle(symbol, self.time, prices)
        if tick:
            self.worker.tick()

    def store_candle(self, symbol, closes, prices):
        price, low = prices if isinstance(prices, tuple) else (prices, prices)
        values = [pl.Series([value], dtype=pl.Float64).to_numpy() for value in (price, price, low, price, 1)]
        CandleStore(self.workspace.candles).add(
            CandleColumns(symbol, STEP, pl.Series([closes - STEP]).to_numpy(), *values)
        )

    def run_jobs(self):
        self.jobs.start_due()
        assert self.jobs.wait(60) == []

    def held(self, name="bot"):
        return find_account(self.store, name).saved.positions

    def trades(self, name="bot"):
        return paper_run(self.store, name).trades.with_columns(pl.col(pl.Datetime).dt.epoch("ms")).to_dicts()

    def differences(self, name="bot"):
        return parity(self.workspace, self.store, name).differences


@contextmanager
def live(**options):
    with ExitStack() as stack:
        yield Desk(stack, **options)
