"""Which model is asked, and on what terms."""

from datetime import date
from typing import Any, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from edgeproof.errors import InputError, StrictModel
from edgeproof.market.clock import parse_time


class ModelSettings(StrictModel, hide_input_in_errors=True):
    model: str | None = None
    base_url: str | None = None
    offline: bool = False
    fresh: bool = False
    estimate: bool = False
    budget_usd: float = Field(default=1.0, ge=0)
    max_calls: int | None = Field(default=None, ge=0)
    model_cutoff: str | None = None
    blind: bool = False

    max_output_tokens: int = Field(default=4096, ge=1, le=1_000_000)
    context_tokens: int = Field(default=16_384, ge=256, le=10_000_000)
    model_timeout_seconds: float = Field(default=600.0, gt=0, le=86_400)
    model_retries: int = Field(default=4, ge=0, le=20)
    max_failures_in_a_row: int | None = Field(default=None, ge=0)  # With 0, no number of them stops a run.
    input_usd_per_million: float | None = Field(default=None, ge=0)
    output_usd_per_million: float | None = Field(default=None, ge=0)

    @field_validator("base_url")
    @classmethod
    def _is_a_plain_address(cls, url: str | None) -> str | None:
        if url is None:
            return None
        try:
            parts = urlsplit(url)
            readable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            readable = False
        if not readable or not url.isprintable() or " " in url:
            raise ValueError("write it like http://localhost:8080/v1")
        # The address appears in messages, so it must hold no secret.
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise ValueError("leave out the password or query. A key goes in the provider's variable")
        return url.rstrip("/")

    @field_validator("model_cutoff", mode="before")
    @classmethod
    def _is_a_time(cls, moment: Any) -> str | None:
        if moment is None:
            return None
        text = moment.isoformat() if isinstance(moment, date) else str(moment)
        try:
            parse_time(text, "model_cutoff")
        except InputError:
            raise ValueError(f"cannot read {text!r} as a date. Write it like 2025-06-01") from None
        return text

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.offline and self.fresh:
            raise ValueError("offline makes no call and fresh makes every call again. Choose one")
        if (self.input_usd_per_million is None) != (self.output_usd_per_million is None):
            raise ValueError("give both input_usd_per_million and output_usd_per_million, or neither")
        return self
