"""The backtest that each version of an agent's rules is held to."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from edgeproof.agents.agent import Agent
from edgeproof.agents.live.feeds import family_of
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
_RECENT_TRADES = 50


class PositionSizes(NamedTuple):
    """The values of a backtest's positions, as shares of its equity."""

    least: float
    usual: float
    most: float

    @classmethod
    def of(cls, shares: Floats) -> Self:
        return cls(float(shares.min()), float(shares.mean()), float(shares.max())) if len(shares) else cls(0, 0, 0)

    def of_real(self, values: Floats) -> Floats:
        """The same for real positions, oldest first, whose account's equity is unknown.

        The recent ones are taken to be of the usual size on average, and each keeps its size beside them, since a
        ladder's losers are its largest. The backtest's limits stop a deposit from looking like a wild bet.
        """
        return np.asarray(np.clip(self._beside_recent(values), self.least, self.most))

    def unlike(self, values: Floats) -> int:
        """How many of them those limits change by more than half."""
        ratios = self._beside_recent(values)
        return int(((ratios > 1.5 * self.most) | (ratios < self.least / 1.5)).sum())

    def _beside_recent(self, values: Floats) -> Floats:
        sums, count = np.append(0, values.cumsum()), min(len(values), _RECENT_TRADES)
        ends = np.maximum(np.arange(1, len(values) + 1), count)
        return np.asarray(self.usual * values * count / (sums[ends] - sums[ends - count]))


@dataclass(frozen=True)
class Promise:
    """What a watch keeps of its backtest."""

    start: int
    end: int
    # The range of equity, and of closed trades. Each is None if there was too little to tell.
    paper: LikelyRange | None
    real: LikelyRange | None
    sizes: PositionSizes
    symbols: list[str]  # of a signal strategy. The other kinds choose theirs as they go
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
    if on_candles := family_of(run.kind) == "candles":
        settings |= {name: run.recipe.settings.get(name, usual) for name, usual in _RARER_COSTS.items()}
    sizes, symbols = PositionSizes.of(_shares(run)), sorted(run.prices) if on_candles else []
    promise = Promise(*period, equity, closed, sizes, symbols, run.simulated, CostLoad.of(run), settings)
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
    closed = run.trades.drop_nulls("exit_time")
    gains = closed["pnl"].to_numpy() / _equity_at(run, times_of(closed["entry_time"]))
    return np.diff(np.log(_equity_at(run, midnights))), by_day(midnights[:-1], times_of(closed["exit_time"]), gains)


def by_day(days: Times, exits: Times, gains: Floats) -> Floats:
    """The log return of the trades that closed on each of these days."""
    ends = floor_time(exits, DAY)
    kept = np.isin(ends, days)
    sums = np.bincount(np.searchsorted(days, ends[kept]), gains[kept], len(days))
    return np.asarray(np.log(np.maximum(1 + sums, RUIN)))


def _shares(run: Run) -> Floats:
    trades = run.trades.filter(pl.col("quantity") > 0)
    values = (trades["quantity"] * trades["entry_price"]).to_numpy()
    return np.asarray(values / _equity_at(run, times_of(trades["entry_time"])))


def _equity_at(run: Run, times: Times) -> Floats:
    rows = np.searchsorted(times_of(run.equity["time"]), times, side="right")
    return np.asarray(np.maximum(np.append(run.cash, run.equity["equity"])[rows], RUIN))
