"""The backtest that each version of an agent's rules is held to."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from edgeproof.agents.agent import Agent
from edgeproof.agents.reconciling.cost_load import CostLoad
from edgeproof.agents.store import AgentStore
from edgeproof.execution.forward import dump, load
from edgeproof.execution.settings import Settings
from edgeproof.market.clock import DAY, Floats, Times, floor_time, parse_time, times_of
from edgeproof.results.run import Run
from edgeproof.validation.statistics.drift import LikelyRange

_COSTS = ("fee_bps", "slippage_bps", "gas_usd", "bridge_bps")
_RARER_COSTS: dict[str, Any] = {"maker_fee_bps": None, "instruments": {}}  # a recipe leaves out their defaults
RUIN = 1e-9  # stands for no equity at all, which has no logarithm


@dataclass(frozen=True)
class Promise:
    """What a watch keeps of its backtest."""

    start: int
    end: int
    # The range of equity, and of closed trades at the usual size. Each is None if there was too little to tell.
    paper: LikelyRange | None
    real: LikelyRange | None
    usual_size: float  # the value of a position, as a share of equity
    simulated: bool
    costs: CostLoad
    settings: dict[str, Any]  # its costs

    def has_costs(self, settings: Mapping[str, Any]) -> bool:
        given, own = Settings(**settings), Settings(**self.settings)
        return all(getattr(given, name) == getattr(own, name) for name in self.settings)


def record_backtest(store: AgentStore, agent: Agent, run: Run, *, replace: bool = True) -> None:
    """Replacing the one on record with another starts the watch anew. One that was too short always gives way."""
    if not replace and (known := promise_of(store, agent)) and known.paper:
        return
    equity, closed = map(LikelyRange.of, daily_returns(run))
    period = parse_time(run.start, "start"), parse_time(run.end, "end")
    settings = {name: value for name, value in run.recipe.settings.items() if name in _COSTS}
    if run.kind in ("signal", "llm_signal"):
        settings |= {name: run.recipe.settings.get(name, usual) for name, usual in _RARER_COSTS.items()}
    promise = Promise(*period, equity, closed, _usual_size(run), run.simulated, CostLoad.of(run), settings)
    sql = (
        "INSERT INTO watches (agent, version, promise) VALUES (?, ?, ?) "
        "ON CONFLICT DO UPDATE SET promise = excluded.promise, announced = 0 WHERE promise != excluded.promise"
    )
    store.db.run(sql, agent.name, agent.version, dump(promise))


def promise_of(store: AgentStore, agent: Agent) -> Promise | None:
    row = store.db.one("SELECT promise FROM watches WHERE agent = ? AND version = ?", agent.name, agent.version)
    return load(Promise, row["promise"]) if row else None


def daily_returns(run: Run) -> tuple[Floats, Floats]:
    """The log return of each whole UTC day: of equity, and of the closed trades, booked as a real record is."""
    first = floor_time(parse_time(run.start, "start") + DAY - 1, DAY)
    midnights = np.arange(first, parse_time(run.end, "end") + 1, DAY)
    closed = run.trades.drop_nulls("exit_time").filter(pl.col("quantity") > 0)
    gains = _usual_size(run) * (closed["pnl"] / closed["quantity"] / closed["entry_price"]).to_numpy()
    return np.diff(np.log(_equity_at(run, midnights))), by_day(midnights[:-1], times_of(closed["exit_time"]), gains)


def by_day(days: Times, exits: Times, gains: Floats) -> Floats:
    """The log return of the trades that closed on each of these days."""
    ends = floor_time(exits, DAY)
    kept = np.isin(ends, days)
    sums = np.bincount(np.searchsorted(days, ends[kept]), gains[kept], len(days))
    return np.asarray(np.log(np.maximum(1 + sums, RUIN)))


def _usual_size(run: Run) -> float:
    values = (run.trades["quantity"] * run.trades["entry_price"]).to_numpy()
    return float((values / _equity_at(run, times_of(run.trades["entry_time"]))).mean()) if len(values) else 0.0


def _equity_at(run: Run, times: Times) -> Floats:
    rows = np.searchsorted(times_of(run.equity["time"]), times, side="right")
    return np.asarray(np.maximum(np.append(run.cash, run.equity["equity"])[rows], RUIN))
