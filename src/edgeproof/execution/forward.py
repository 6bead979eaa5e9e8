"""What a replay must offer so that its trader can run forward, and survive a restart."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Protocol, TypeVar, cast

from pydantic import ConfigDict, TypeAdapter

from edgeproof.errors import InputError
from edgeproof.execution.account import Fill
from edgeproof.execution.loop import Replay

State = TypeVar("State")


@dataclass(frozen=True)
class LatePayment:
    """Funding that a position owes for an earlier step, at which the rate was not known. It may have closed since."""

    symbol: str
    entry_time: int
    usd: float  # paid is positive


@dataclass(frozen=True)
class Inputs:
    """What a step depends on besides the market. The defaults make it a backtest's step."""

    may_enter: bool = True  # false while paused, and when catching up
    live: bool = False  # the prices in view are already gone by the time that it has decided
    late_payments: Sequence[LatePayment] = ()
    always_funded: bool | None = None  # whether a new position without leverage pays funding. None asks the data


class Resumable(Replay, Protocol):
    simulated: bool

    def step_forward(self, time: int, inputs: Inputs) -> bool:
        """Steps, and says whether a backtest has a row of equity for this step."""

    def hold_until(self, ready: int) -> None:
        """What the last step decided may not fill at any price from before `ready`."""

    def closing(self) -> Mapping[str, Fill]:
        """What closing each open position would fetch now."""

    def price(self, symbol: str) -> float | None: ...

    def totals(self) -> Mapping[str, float]:
        """Sums that the kind's figures and warnings are made of. Only their change from step to step counts."""
        return {}

    def save(self) -> str:
        """The trader's state, apart from its account. It also forgets the trades that have closed."""

    def restore(self, state: str) -> None:
        """Call it once the account has been restored."""


def dump(state: Any) -> str:
    """Floats come back exactly, infinite ones too."""
    kind: Any = type(state)
    return _adapter(kind).dump_json(state, by_alias=True).decode()


def load(kind: type[State], text: str) -> State:
    state: State = _adapter(cast("Any", kind)).validate_json(text)
    return state


def saved_version(saved: Mapping[str, Any], newest: int) -> int:
    """The format of a trader's saved state. The first had no number."""
    version: int = saved.get("format_version", 1)
    if version > newest:
        raise InputError(f"This agent was saved in format {version}, by a later release. Upgrade edgeproof.")
    return version


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    # Wrapped, since only a type that is not a dataclass may be given a config here.
    return TypeAdapter(kind | None, config=ConfigDict(ser_json_inf_nan="constants"))
