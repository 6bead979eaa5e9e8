"""The interface of an engine."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Annotated, ClassVar, Literal, Protocol

from pydantic import AfterValidator, BeforeValidator, Field

from edgeproof.market.clock import HOUR
from edgeproof.market.history.files import Part
from edgeproof.market.symbols import coin_name
from edgeproof.strategies.engines.markets import Markets
from edgeproof.strategies.engines.portfolio import Portfolio
from edgeproof.strategies.engines.targets import TargetPosition
from edgeproof.strategies.rules import Rules

Targets = Sequence[TargetPosition] | None
BenchmarkKind = Literal["coins", "first_pair", "largest_lender", "cash"]


class Engine(Protocol):
    @property
    def needs(self) -> tuple[Part, ...]: ...

    @property
    def benchmark_kind(self) -> BenchmarkKind: ...

    @property
    def every(self) -> int:
        """It is asked on the boundaries of this many milliseconds."""

    def named_chains(self) -> Sequence[str]:
        """The chains that it keeps to. Empty if it may use any."""

    def named_coins(self) -> Mapping[str, float]:
        """The coins that it names, with their shares. Empty if it chooses among all."""

    def targets(self, markets: Markets, portfolio: Portfolio) -> Targets:
        """All that it wants to hold from the next open, or None to change nothing."""


class EngineRules(Rules):
    """A built-in engine is its own rules."""

    needs: ClassVar[tuple[Part, ...]]
    benchmark_kind: ClassVar[BenchmarkKind] = "coins"
    every: ClassVar[int] = HOUR

    def named_chains(self) -> Sequence[str]:
        return ()

    def named_coins(self) -> Mapping[str, float]:
        return {}

    @abstractmethod
    def targets(self, markets: Markets, portfolio: Portfolio) -> Targets: ...


def _split(value: object) -> object:
    return value.split(",") if isinstance(value, str) else value


def _distinct_coins(coins: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(coin_name, coins)))


Names = Annotated[tuple[str, ...], BeforeValidator(_split), Field(max_length=200)]
Coins = Annotated[Names, AfterValidator(_distinct_coins)]


def equal_shares(coins: Sequence[str]) -> dict[str, float]:
    return {coin: 1 / len(coins) for coin in coins}


def is_due(markets: Markets, days: float) -> bool:
    """True the first time that it is asked, and then once every `days`."""
    now, due = markets.time, markets.state.get("due")
    if due and now.timestamp() < due:
        return False
    markets.state["due"] = (now + timedelta(days=days)).timestamp()
    return True
