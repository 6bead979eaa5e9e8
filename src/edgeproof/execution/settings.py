"""The terms of trading, as opposed to a strategy's own rules."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field


class Instrument(BaseModel):
    """One symbol's own terms. What is left out comes from the run's settings."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    price_step: float | None = Field(default=None, gt=0)
    quantity_step: float | None = Field(default=None, gt=0)
    min_order_usd: float | None = Field(default=None, ge=0)
    maker_fee_bps: float | None = Field(default=None, ge=0, le=1000)
    taker_fee_bps: float | None = Field(default=None, ge=0, le=1000)
    slippage_bps: float | None = Field(default=None, ge=0, le=1000)


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    cash: float = Field(default=1000.0, gt=0, le=1e12)
    fee_bps: float = Field(default=10.0, ge=0, le=1000)
    slippage_bps: float = Field(default=5.0, ge=0, le=1000)
    maintenance_margin_pct: float = Field(default=0.5, ge=0, le=4)
    checked_prices: list[str] = []  # suspect ones that are real, as "BTC at 2025-01-05T04:00:00Z" or a whole "BTC"

    # Signal strategies
    order_timeout_minutes: float = Field(default=120.0, gt=0, le=525_600)
    price_step: float | None = Field(default=None, gt=0)
    quantity_step: float | None = Field(default=None, gt=0)
    on_error: Literal["stop", "continue"] = "stop"
    maker_fee_bps: float | None = Field(default=None, ge=0, le=1000)  # for resting limits, in place of `fee_bps`
    min_order_usd: float | None = Field(default=None, ge=0)
    instruments: dict[str, Instrument] = {}
    check_look_ahead: bool = True
    fills: Literal["strict", "freqtrade"] = "strict"  # for freqtrade strategies

    # Token filters
    gas_usd: float = Field(default=0.002, ge=0, le=10_000)
    write_off_hours: float = Field(default=6.0, ge=0, le=8760)
    step_cap_bps: float | None = Field(default=None, gt=0, lt=10_000)

    # Engines
    bridge_bps: float = Field(default=5.0, ge=0, le=1000)
    chain_gas_usd: dict[str, Annotated[float, Field(ge=0, le=10_000)]] = {}
    coin_aliases: dict[str, str] = {}
