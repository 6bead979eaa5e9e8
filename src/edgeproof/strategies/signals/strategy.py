"""The callback form of a signal strategy: one call at each step."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from edgeproof.strategies.base import Setup, Strategy
from edgeproof.strategies.functions import Function, FunctionStrategy, bound
from edgeproof.strategies.signals.data import freeze_candles, load_run_data, signal_recipe
from edgeproof.strategies.signals.replay import SIGNAL_GATE_TERMS, SignalReplay
from edgeproof.strategies.signals.risk import RiskRule
from edgeproof.strategies.signals.trader import BoundStrategy


@dataclass(frozen=True, eq=False, kw_only=True)
class SignalStrategy(FunctionStrategy):
    """A function that is asked for a signal at each step."""

    every: int | None
    risk: tuple[RiskRule, ...]
    manage: Function | None

    kind = "signal"
    gate_terms = SIGNAL_GATE_TERMS

    def freeze(self, setup: Setup, peers: Sequence[Strategy] | None) -> tuple[Any, int]:
        return freeze_candles(setup)

    def replay(self, setup: Setup) -> SignalReplay:
        params = self.params
        data = load_run_data(setup, self.every)
        strategy = self._bound(bound(self.function, params), params)
        return SignalReplay(strategy, data, setup, signal_recipe(params, self.code_hash, data, setup))

    def _bound(self, decide: Function | None, params: Mapping[str, Any]) -> BoundStrategy:
        return BoundStrategy(self.name, self.every, decide, self.manage and bound(self.manage, params), self.risk)
