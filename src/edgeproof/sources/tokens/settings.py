"""The recorder's settings."""

import re
from typing import Any, NamedTuple

from pydantic import Field, field_validator

from edgeproof.errors import StrictModel


class Chain(NamedTuple):
    name: str  # as DexScreener spells it, and as it is stored in `token`
    gecko_id: str
    goplus_id: str | None


_GECKO_IDS = {"ethereum": "eth", "polygon": "polygon_pos", "avalanche": "avax"}
_GOPLUS_IDS = {
    "ethereum": "1",
    "optimism": "10",
    "bsc": "56",
    "polygon": "137",
    "robinhood": "4663",
    "base": "8453",
    "arbitrum": "42161",
    "avalanche": "43114",
}


class RecordSettings(StrictModel):
    keep_days: float = Field(default=5.0, ge=1, le=36_500)
    min_trades_1h: int = Field(default=3, ge=1)
    follow_hours: float = Field(default=6.0, ge=1, le=24)
    poll_allowance_seconds: float = Field(default=90.0, ge=30, le=240)

    gecko_chains: tuple[str, ...] = Field(default=("robinhood",), min_length=1)
    gecko_pages: int = Field(default=5, ge=1, le=10)
    gecko_url: str = "https://api.geckoterminal.com/api/v2"
    gecko_calls_per_minute: float = Field(default=10.0, gt=0)
    dexscreener_url: str = "https://api.dexscreener.com"
    dexscreener_calls_per_minute: float = Field(default=300.0, gt=0)
    goplus_url: str = "https://api.gopluslabs.io/api/v1"
    goplus_calls_per_minute: float = Field(default=30.0, gt=0)

    @field_validator("gecko_chains", mode="before")
    @classmethod
    def _listed(cls, value: Any) -> Any:
        return [name.strip() for name in value.split(",")] if isinstance(value, str) else value

    @field_validator("gecko_chains")
    @classmethod
    def _well_formed(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        for name in names:
            if not re.fullmatch(r"[a-z0-9_-]+(:[a-z0-9_-]+(:\d+)?)?", name):
                raise ValueError(f"write {name!r} in lower case, like base, or as name:gecko_id:chain_id")
        return names

    @property
    def chains(self) -> list[Chain]:
        chains = {}
        for text in self.gecko_chains:
            name, gecko_id, goplus_id, *_ = (*text.split(":"), "", "")
            chains[name] = Chain(name, gecko_id or _GECKO_IDS.get(name, name), goplus_id or _GOPLUS_IDS.get(name))
        return list(chains.values())
