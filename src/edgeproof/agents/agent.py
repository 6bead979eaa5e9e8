"""What an agent is: its rules, and the terms that it runs on."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, Field

from edgeproof.errors import InputError
from edgeproof.market.symbols import find_symbol
from edgeproof.market.tables.opening import DataFile
from edgeproof.strategies.base import Definition
from edgeproof.validation.gate.runner import Policy


class FilterTerms(BaseModel):
    """An AI filter, as a pre-trade check or a shadow. Without a model, `gate` or else the local rules answer."""

    model: str | None = None
    prompt: str | None = None
    adapter: str | None = None
    gate: str | None = None
    min_quality: int = Field(default=4, ge=1, le=5)


class FundingFile(BaseModel):
    """A table of funding rates, and how to read it."""

    path: str
    timezone: str | None = None
    date_format: str | None = None
    skip_bad_rows: bool = False

    def source(self) -> DataFile:
        return DataFile(**dict(self))


class SymbolCosts(BaseModel):
    """What real fills showed that a symbol costs."""

    fee_bps: float
    slippage_bps: float


class LiveTerms(BaseModel):
    """What the worker needs to run an agent."""

    source: str | None = None  # None is the kind's usual one; for tokens, a recorder that runs elsewhere
    symbols: tuple[str, ...] = ()
    interval: str = "1m"
    model: str | None = None
    base_url: str | None = None
    check: FilterTerms | None = None
    funding: FundingFile | None = None  # every position pays it
    settings: dict[str, Any] = {}  # the cost flags that it was added with
    costs: dict[str, SymbolCosts] = {}  # adopted from real fills. They come before any other


@dataclass(frozen=True)
class Agent:
    name: str
    kind: str
    cash: float
    policy: Policy
    locked: tuple[str, ...]
    history_from: str | None  # backtest, file or worker
    version: int
    definition: Definition
    paused: bool
    live: LiveTerms


def with_costs(settings: Mapping[str, Any], costs: Mapping[str, SymbolCosts]) -> dict[str, Any]:
    """A measured fee is the average over maker and taker fills, so it stands for both."""
    instruments = dict(settings.get("instruments") or {})
    for symbol, own in costs.items():
        known = instruments.pop(find_symbol(symbol, instruments) or symbol, {})
        fees = dict.fromkeys(("maker_fee_bps", "taker_fee_bps"), own.fee_bps)
        instruments[symbol] = {**dict(known), **fees, "slippage_bps": own.slippage_bps}
    return {**settings, "instruments": instruments} if costs else dict(settings)


def check_name(name: str, what: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,63}", name, re.ASCII):
        raise InputError(f"{name!r} cannot name {what}. Use up to 64 letters, digits, dots, dashes or underscores.")
