"""The limits of the web app and its API."""

from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from edgeproof.agents.workspace import Workspace
from edgeproof.errors import StrictModel


class WebSettings(StrictModel):
    # Backtests of token filters
    web_min_days: float = Field(default=0.25, gt=0)
    web_default_days: float = 3.0
    web_max_days: float = Field(default=5.0, le=36_500)
    web_min_cash: float = Field(default=100.0, gt=0)
    web_default_cash: float = 1000.0
    web_max_cash: float = Field(default=100_000.0, le=1e12)

    # All jobs: backtests, comparisons, confirmations and uploads
    web_backtests_at_once: int = Field(default=2, ge=1, le=16)
    web_retry_after_seconds: int = Field(default=5, ge=1)
    web_backtest_timeout_seconds: float = Field(default=600.0, gt=0, le=86_400)

    # All requests
    web_max_body_bytes: int = Field(default=262_144, ge=1024)
    web_max_upload_bytes: int = Field(default=250_000_000, ge=1024)
    web_allowed_hosts: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _defaults_are_allowed(self) -> Self:
        for name in ("days", "cash"):
            least, usual, most = (getattr(self, f"web_{each}_{name}") for each in ("min", "default", "max"))
            if not least <= usual <= most:
                raise ValueError(f"web_default_{name} must lie from web_min_{name} to web_max_{name}")
        return self


def open_workspace(folder: Path) -> Workspace:
    """For the web app and every command: `edgeproof.toml` holds the web's settings beside all the others."""
    return Workspace(folder, more_settings=(WebSettings,))
