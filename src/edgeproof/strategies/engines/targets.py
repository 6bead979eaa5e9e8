"""What an engine can ask to hold."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from edgeproof.execution.positions import LONG, SHORT

MOST_LEVERAGE = 20
Venue = Literal["spot", "perp", "pool"]


@dataclass(frozen=True, slots=True)
class TargetPosition:
    """One holding that an engine aims for. Make one with `spot`, `perp` or `pool`."""

    venue: Venue
    name: str
    weight_pct: float | None = None
    add_usd: float = 0.0
    side: int = LONG
    leverage: float = 1.0
    stop_loss_pct: float | None = None
    apy_haircut_pct: float = 0.0
    max_apy_pct: float = float("inf")

    def __post_init__(self) -> None:
        _require("weight_pct", self.weight_pct, 0, 1e6)
        _require("add_usd", self.add_usd, 0, 1e12)

    @property
    def symbol(self) -> str:
        return perp_symbol(self.name) if self.venue == "perp" else self.name


# A field of this type is saved under the key that paper accounts already use.
StoredTarget = Annotated[TargetPosition, Field(alias="want")]


def perp_symbol(coin: str) -> str:
    return f"{coin}-PERP"


def spot(coin: str, weight_pct: float | None = None, *, add_usd: float = 0.0) -> TargetPosition:
    """Hold `weight_pct` of equity in a coin. With no weight, keep what is held, and buy `add_usd` more."""
    return TargetPosition("spot", coin.upper(), weight_pct, add_usd)


def perp(
    coin: str,
    side: Literal["long", "short"],
    weight_pct: float | None = None,
    *,
    leverage: float = 1.0,
    stop_loss_pct: float | None = None,
) -> TargetPosition:
    """Put `weight_pct` of equity up as margin for a perp. With no weight, keep what is held.

    The stop is a distance from the price at which the position opened.
    """
    if side not in ("long", "short"):
        raise ValueError(f'side must be "long" or "short", not {side!r}')
    _require("leverage", leverage, 0.01, MOST_LEVERAGE)
    _require("stop_loss_pct", stop_loss_pct, 0.01, 100)
    return TargetPosition(
        "perp", coin.upper(), weight_pct, 0.0, LONG if side == "long" else SHORT, leverage, stop_loss_pct
    )


def pool(
    name: str, weight_pct: float | None = None, *, apy_haircut_pct: float = 0.0, max_apy_pct: float = 1000.0
) -> TargetPosition:
    """Deposit `weight_pct` of equity in a lending or LP pool. With no weight, keep what is held.

    It earns the quoted APY up to `max_apy_pct`, less `apy_haircut_pct` of that.
    """
    _require("apy_haircut_pct", apy_haircut_pct, 0, 100)
    _require("max_apy_pct", max_apy_pct, 0, 1e6)
    return TargetPosition("pool", name, weight_pct, apy_haircut_pct=apy_haircut_pct, max_apy_pct=max_apy_pct)


def _require(name: str, value: float | None, least: float, most: float) -> None:
    if value is not None and not least <= value <= most:
        raise ValueError(f"{name} must be from {least:g} to {most:g}, not {value}")
