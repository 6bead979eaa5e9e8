"""The folder that holds a user's settings and state."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from edgeproof.ai_filters.export import ExportSettings
from edgeproof.errors import InputError, StrictModel, unknown_name, validated
from edgeproof.execution.settings import Settings
from edgeproof.llm.settings import ModelSettings
from edgeproof.sources.chain.settings import ChainSettings
from edgeproof.sources.settings import DownloadSettings
from edgeproof.sources.tokens.settings import RecordSettings
from edgeproof.strategies.loading import read_toml
from edgeproof.validation.gate.runner import GateSettings

FORMAT_VERSION = 1


class WorkerSettings(StrictModel, hide_input_in_errors=True):
    webhook_url: str | None = Field(default=None, pattern=r"^https?://\S+$")
    webhook_headers: dict[str, str] = Field(default_factory=dict)  # a value may hold {{env.NAME}}
    webhook_actions: list[str] | None = Field(default=None, min_length=1)
    webhook_template: str | None = None  # a JSON file, from the workspace's folder
    step_timeout_seconds: float = Field(default=60.0, gt=0, le=86_400)
    journal_days: float = Field(default=90.0, ge=2, le=36_500)
    auto_review: bool = True
    warm_up_days: float = Field(default=30.0, gt=0, le=3650)
    trial_days: float | None = Field(default=None, gt=0, le=3650)  # by default, as long as the gate's windows together
    shadow_patience_seconds: float = Field(default=20.0, gt=0)


# One flat file holds them all.
_SETTING_GROUPS: tuple[type[BaseModel], ...] = (
    *(Settings, ModelSettings, ExportSettings, GateSettings),
    *(DownloadSettings, RecordSettings, ChainSettings, WorkerSettings),
)


@dataclass(frozen=True)
class Workspace:
    folder: Path
    more_settings: tuple[type[BaseModel], ...] = ()  # groups that higher layers keep in the same file

    @property
    def candles(self) -> Path:
        return self.folder / "data" / "candles"

    @property
    def history(self) -> Path:
        return self.folder / "data" / "history"

    @property
    def snapshots(self) -> Path:
        return self.folder / "data" / "snapshots"

    @property
    def recordings(self) -> Path:
        return self.folder / "recordings.sqlite"

    @property
    def worker_lock(self) -> Path:
        return self.folder / "worker.lock"

    def model_settings(self, name: str) -> dict[str, Any]:
        """Without those that describe the workspace's own model. Its address must not get another provider's key."""
        settings = self.settings(ModelSettings)
        if (default := settings.pop("model", name)) != name:
            for key in ("model_cutoff", "input_usd_per_million", "output_usd_per_million"):
                settings.pop(key, None)
            if default.partition("/")[0] != name.partition("/")[0]:
                settings.pop("base_url", None)
        return settings

    def settings(self, group: type[BaseModel]) -> dict[str, Any]:
        """Those settings of `group` that `edgeproof.toml` gives, checked. There need be no such file."""
        path = self.folder / "edgeproof.toml"
        if not path.exists():
            return {}
        values = read_toml(path)
        if (version := values.pop("format_version", FORMAT_VERSION)) != FORMAT_VERSION:
            raise InputError(f"{path}: format_version {version} is unknown to this release. Upgrade edgeproof.")
        known = [name for each in (*_SETTING_GROUPS, *self.more_settings) for name in each.model_fields]
        if unknown := [name for name in values if name not in known]:
            raise InputError(f"{path}: {unknown_name('setting', unknown[0], known)}")
        own = {name: value for name, value in values.items() if name in group.model_fields}
        return validated(group, own, where=str(path), what="setting").model_dump(exclude_unset=True)
