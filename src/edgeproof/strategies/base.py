"""What a kind of strategy must offer to be backtested."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from edgeproof.errors import validated
from edgeproof.market.clock import Moment, Period, iso
from edgeproof.strategies.advisor import Advisor
from edgeproof.trading.gate import EntryGate
from edgeproof.trading.logbook import Logbook
from edgeproof.trading.loop import Replay
from edgeproof.trading.run import Run
from edgeproof.trading.settings import Settings


class WarmingUp(BaseException):
    """A strategy asked for more history than there is yet. Its own `except Exception` lets this by."""

    def __init__(self, interval: str, needed: int, available: int | None = None) -> None:
        had = "" if available is None else f", and there were {available:,}"
        super().__init__(f"it needs {needed:,} closed {interval} candles{had}")


@dataclass(frozen=True)
class Setup:
    """All that a run needs besides the strategy."""

    data: Any
    symbol: str | None
    period: Period
    settings: Settings
    logbook: Logbook
    advisor: Advisor | None = None
    entry_gate: EntryGate | None = None

    @classmethod
    def of(
        cls,
        data: Any,
        *,
        symbol: str | None = None,
        start: Moment | None = None,
        end: Moment | None = None,
        days: float | None = None,
        listening: bool = False,
        model: Any = None,
        entry_gate: EntryGate | None = None,
        **settings: Any,
    ) -> Setup:
        checked = validated(Settings, settings, where="backtest", what="setting")
        return cls(
            data,
            symbol,
            Period.parse(start, end, days),
            checked,
            Logbook(listening),
            model and Advisor(model),
            entry_gate,
        )

    def completed(self, run: Run) -> Run:
        """A kind's record, with what the model and the entry gate add to it."""
        if self.entry_gate:
            run = replace(run, warnings=(*self.entry_gate.warnings(), *run.warnings))
        return self.advisor.added_to(run) if self.advisor else run

    def settings_used(self, names: Iterable[str], start: int, end: int) -> dict[str, Any]:
        """For a run's recipe: the settings that its kind reads, and its period."""
        return {**self.settings.model_dump(include={"cash", *names}), "start": iso(start), "end": iso(end)}


class Strategy(ABC):
    """A strategy of any kind, with a value for each of its parameters. It never changes."""

    @abstractmethod
    def with_params(self, changes: Mapping[str, Any]) -> Self:
        """A copy with some parameters changed. An unknown name or a value out of bounds is refused."""

    @abstractmethod
    def replay(self, setup: Setup) -> Replay:
        """Reads the data, and joins a new trader to it."""
