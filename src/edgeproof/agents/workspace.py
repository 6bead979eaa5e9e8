"""The folder that holds a user's settings and state."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from edgeproof.errors import InputError, unknown_name, validated
from edgeproof.llm.settings import ModelSettings
from edgeproof.strategies.loading import read_toml
from edgeproof.trading.settings import Settings
from edgeproof.validation.bench import GateSettings
from edgeproof.validation.filters.export import ExportSettings

FORMAT_VERSION = 1


# One flat file holds them all.
_SETTING_GROUPS: tuple[type[BaseModel], ...] = (Settings, ModelSettings, ExportSettings, GateSettings)


@dataclass(frozen=True)
class Workspace:
    folder: Path

    @property
    def candles(self) -> Path:
        return self.folder / "data" / "candles"

    @property
    def history(self) -> Path:
        return self.folder / "data" / "history"

    @property
    def snapshots(self) -> Path:
        return self.folder / "data" / "snapshots"

    def settings(self, group: type[BaseModel]) -> dict[str, Any]:
        """Those settings of `group` that `edgeproof.toml` gives, checked. There need be no such file."""
        path = self.folder / "edgeproof.toml"
        if not path.exists():
            return {}
        values = read_toml(path)
        if (version := values.pop("format_version", FORMAT_VERSION)) != FORMAT_VERSION:
            raise InputError(f"{path}: format_version {version} is unknown to this release. Upgrade edgeproof.")
        known = [name for each in _SETTING_GROUPS for name in each.model_fields]
        for name in values.keys() - set(known):
            raise InputError(f"{path}: {unknown_name('setting', name, known)}")
        own = {name: value for name, value in values.items() if name in group.model_fields}
        return validated(group, own, where=str(path), what="setting").model_dump(exclude_unset=True)
