"""What a kind of strategy must offer to be backtested."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from edgeproof.market.clock import Period
from edgeproof.trading.logbook import Logbook
from edgeproof.trading.loop import Replay
from edgeproof.trading.settings import Settings


@dataclass(frozen=True)
class Setup:
    """All that a run needs besides the strategy."""

    data: Any
    symbol: str | None
    period: Period
    settings: Settings
    logbook: Logbook


class Strategy(ABC):
    """A strategy of any kind, with a value for each of its parameters. It never changes."""

    @abstractmethod
    def with_params(self, changes: Mapping[str, Any]) -> Self:
        """A copy with some parameters changed. An unknown name or a value out of bounds is refused."""

    @abstractmethod
    def replay(self, setup: Setup) -> Replay:
        """Reads the data, and joins a new trader to it."""
