"""Drives the token trader from stored snapshots."""

from __future__ import annotations

from bisect import bisect_right

import numpy as np

from edgeproof.market.clock import NEVER, Times
from edgeproof.market.snapshots import Snapshots
from edgeproof.strategies.base import Setup
from edgeproof.strategies.tokens.record import record_run
from edgeproof.strategies.tokens.rules import TokenRules
from edgeproof.strategies.tokens.trader import Choice, TokenTrader
from edgeproof.trading.account import Account
from edgeproof.trading.run import Run


class TokenReplay:
    def __init__(self, name: str, rules: TokenRules, snapshots: Snapshots, setup: Setup) -> None:
        self.account = Account(setup.settings.cash)
        self.logbook = setup.logbook
        self.trader = TokenTrader(name, rules, self.account, snapshots.spacing, setup)
        self.snapshots = snapshots
        self.choice = Choice(0.0)  # that of the latest step
        self._setup = setup
        self._times: list[int] = snapshots.times.tolist()
        passing = snapshots.per_step(rules.passing(snapshots.rows))
        self._candidate_times: list[int] = snapshots.times[passing > 0].tolist()
        self._equity = np.full(len(self._times), np.nan)
        self.first, self.last = self._times[0], self._times[-1]

    def step(self, time: int) -> None:
        step = bisect_right(self._times, time) - 1
        self.choice, self._equity[step] = self.trader.step(time, self.snapshots.at(step), self._setup.settings.gas_usd)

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


def _after(times: list[int], time: int) -> int:
    return times[at] if (at := bisect_right(times, time)) < len(times) else NEVER
