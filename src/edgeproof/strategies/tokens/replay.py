"""Drives the token trader from stored snapshots."""

import json
from bisect import bisect_right
from dataclasses import dataclass

import numpy as np

from edgeproof.execution.account import Account, Fill
from edgeproof.execution.forward import Inputs, Resumable, dump, load, saved_version
from edgeproof.market.clock import NEVER, WEEK, Times
from edgeproof.market.snapshots.series import Snapshots
from edgeproof.results.run import Run
from edgeproof.strategies.base import Setup
from edgeproof.strategies.tokens.record import record_run
from edgeproof.strategies.tokens.rules import TokenRules
from edgeproof.strategies.tokens.trader import Choice, HeldToken, Plan, TokenTrader

FORMAT_VERSION = 1


@dataclass
class _SavedTokenTrader:
    holding: HeldToken | None
    plan: Plan | None
    sold_at: dict[str, int]  # as far back as the longest cooldown
    format_version: int = FORMAT_VERSION


class TokenReplay(Resumable):
    def __init__(self, name: str, rules: TokenRules, snapshots: Snapshots, setup: Setup) -> None:
        self.account = Account(setup.settings.cash)
        self.logbook = setup.logbook
        self.trader = TokenTrader(name, rules, self.account, snapshots, setup)
        self.snapshots, self.simulated = snapshots, snapshots.simulated
        self.choice = Choice(0.0)  # that of the latest step
        self._setup, self._gas, self._step = setup, setup.settings.gas_usd, 0
        self._times: list[int] = snapshots.times.tolist()
        passing = snapshots.per_step(rules.passing(snapshots.rows))
        self._candidate_times: list[int] = snapshots.times[passing > 0].tolist()
        self._equity = np.full(len(self._times), np.nan)
        self.first, self.last = self._times[0], self._times[-1]

    def step(self, time: int) -> None:
        step = bisect_right(self._times, time) - 1
        gas = self.snapshots.gas_at(step, self._setup.settings.gas_usd)
        self.choice, self._equity[step] = self.trader.step(time, self.snapshots.at(step), gas)

    def next_step(self, time: int) -> int:
        return _after(self._times, time)

    def next_event(self, time: int) -> int:
        return _after(self._times if self.trader.holding else self._candidate_times, time)

    def record(self, time: int, *, complete: bool) -> Run:
        # Steps are only skipped in cash, so equity stays as the last one left it.
        equity = self._equity[: bisect_right(self._times, time)]
        equity = equity[np.maximum.accumulate(np.where(np.isnan(equity), 0, np.arange(len(equity))))]
        return record_run(self.trader, self.snapshots, self._setup, equity, complete)

    def steps_with_data(self) -> tuple[list[Times], int]:
        snapshots = self.snapshots
        known = [snapshots.per_step(~np.isnan(snapshots.rows.fields[name])) > 0 for name in self.trader.rules.columns]
        return [snapshots.times[np.logical_and.reduce(known)]], snapshots.spacing

    def close(self) -> None:
        pass

    def step_forward(self, time: int, inputs: Inputs) -> bool:
        self._step = bisect_right(self._times, time) - 1
        self._gas = self.snapshots.gas_at(self._step, self._setup.settings.gas_usd)
        self.trader.step(time, self.snapshots.at(self._step), self._gas, inputs)
        return True

    def hold_until(self, ready: int) -> None:
        if (plan := self.trader.plan) and not plan.ready:
            plan.ready = ready

    def closing(self) -> dict[str, Fill]:
        return {held.token: self.trader.closing(held, self._gas)} if (held := self.trader.holding) else {}

    def price(self, symbol: str) -> float | None:
        tokens = self.snapshots.at(self._step)
        if (row := tokens.row_of(symbol)) is None:
            return None
        return float(tokens.fields["price_usd"][row]) if tokens.tradable[row] else 0.0

    def save(self) -> str:
        trader, now = self.trader, self._times[self._step]
        trader.holdings.clear()
        trader.sold_at = {token: time for token, time in trader.sold_at.items() if now - time <= WEEK}
        return dump(_SavedTokenTrader(trader.holding, trader.plan, trader.sold_at))

    def restore(self, state: str) -> None:
        saved_version(json.loads(state), FORMAT_VERSION)
        saved = load(_SavedTokenTrader, state)
        self.trader.holding, self.trader.plan, self.trader.sold_at = saved.holding, saved.plan, saved.sold_at


def _after(times: list[int], time: int) -> int:
    return times[at] if (at := bisect_right(times, time)) < len(times) else NEVER
