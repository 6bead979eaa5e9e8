"""The engine kinds, and engines that users write."""

import inspect
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from edgeproof.errors import InputError, unknown_name, validated
from edgeproof.market.clock import HOUR, parse_interval
from edgeproof.market.history.files import PARTS, History, Part
from edgeproof.strategies.base import GateTerms, Setup, Strategy
from edgeproof.strategies.engines.built_in.basket import Basket
from edgeproof.strategies.engines.built_in.carry import Carry
from edgeproof.strategies.engines.built_in.dca import Dca
from edgeproof.strategies.engines.built_in.pools import Lp, Yield
from edgeproof.strategies.engines.built_in.trend import Trend
from edgeproof.strategies.engines.data import freeze_history
from edgeproof.strategies.engines.engine import BenchmarkKind, EngineRules, Targets
from edgeproof.strategies.engines.markets import Markets
from edgeproof.strategies.engines.portfolio import Portfolio
from edgeproof.strategies.engines.replay import EngineReplay
from edgeproof.strategies.functions import Function, FunctionStrategy, bound
from edgeproof.strategies.rules import RulesStrategy
from edgeproof.strategies.user_code import parameter_model, parameters_of, source_hash

_GATE_TERMS = GateTerms(window_days=30, margin_pct=0.5, must_trade=False, loses_by_day=True)

ENGINES: dict[str, type[EngineRules]] = {
    "dca": Dca,
    "basket": Basket,
    "yield": Yield,
    "lp": Lp,
    "carry": Carry,
    "trend": Trend,
}


@dataclass(frozen=True)
class BuiltInEngine(RulesStrategy[EngineRules]):
    kind: str

    has_entries = False

    @classmethod
    def of(cls, kind: str, path: Path, fields: Mapping[str, Any]) -> Self:
        return cls(path.stem, validated(ENGINES[kind], fields, where=str(path), what="field"), kind)

    @property
    def gate_terms(self) -> GateTerms:
        return _GATE_TERMS._replace(loses_by_day=self.kind != "trend")

    def freeze(self, setup: Setup, peers: Sequence[Strategy] | None) -> tuple[History, int]:
        return freeze_history(self.rules, setup)

    def replay(self, setup: Setup) -> EngineReplay:
        return EngineReplay(self.name, self.kind, self.rules, self.rules.model_dump(), None, setup)


@dataclass(frozen=True, eq=False, kw_only=True)
class OwnEngine(FunctionStrategy):
    needs: tuple[Part, ...]
    every: int

    kind = "engine"
    has_entries = False
    gate_terms = _GATE_TERMS

    def freeze(self, setup: Setup, peers: Sequence[Strategy] | None) -> tuple[History, int]:
        return freeze_history(self._engine(), setup)

    def replay(self, setup: Setup) -> EngineReplay:
        return EngineReplay(self.name, self.kind, self._engine(), self.params, self.code_hash, setup)

    def _engine(self) -> "_Scheduled":
        return _Scheduled(bound(self.function, self.params), self.needs, self.every)


@dataclass(frozen=True)
class _Scheduled:
    function: Function
    needs: tuple[Part, ...]
    every: int

    @property
    def benchmark_kind(self) -> BenchmarkKind:
        return "first_pair" if "lp" in self.needs else "largest_lender" if "lending" in self.needs else "coins"

    def named_chains(self) -> tuple[str, ...]:
        return ()

    def named_coins(self) -> dict[str, float]:
        return {}

    def targets(self, markets: Markets, portfolio: Portfolio) -> Targets:
        targets: Targets = self.function(markets, portfolio)
        return targets


def engine(*, needs: Iterable[Part] = ("spot",), every: str = "1h") -> Any:
    """Makes an engine of a function from `Markets` and `Portfolio` to what it wants to hold.

    It returns a list of `spot`, `perp` and `pool`, and whatever is not in it is sold; or None, to change nothing. Its
    keyword arguments are its parameters.

    Args:
        needs: The parts of the history that it reads: "spot", "perp" (with funding), "lending" and "lp".
        every: How often it is asked, in whole hours.
    """
    parts = {needs} if isinstance(needs, str) else set(needs)
    for part in parts or {""}:
        if part not in PARTS:
            raise InputError(f"needs: {unknown_name('part', part, PARTS)}")
    if (interval := parse_interval(every)) % HOUR:
        raise InputError(f"every: engines step once an hour, so {every!r} must be a whole number of hours.")
    # An LP pool's tokens are priced from spot candles.
    wanted = tuple(part for part in PARTS if part in parts or (part == "spot" and "lp" in parts))

    def define(function: Function) -> OwnEngine:
        if inspect.iscoroutinefunction(function):
            raise InputError(f"{function.__name__} is async. Write an engine as a plain function.")
        parameters = parameter_model(function.__name__, parameters_of(function, 2))
        return OwnEngine(function, parameters, source_hash(function), needs=wanted, every=interval)

    return define
