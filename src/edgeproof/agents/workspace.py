"""The folder that holds a user's settings and state."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgeproof.errors import InputError, validated
from edgeproof.strategies.loading import read_toml
from edgeproof.trading.settings import Settings

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Workspace:
    folder: Path

    def settings(self) -> dict[str, Any]:
        """The settings that `edgeproof.toml` gives, checked. There need be no such file."""
        path = self.folder / "edgeproof.toml"
        if not path.exists():
            return {}
        values = read_toml(path)
        if (version := values.pop("format_version", FORMAT_VERSION)) != FORMAT_VERSION:
            raise InputError(f"{path}: format_version {version} is unknown to this release. Upgrade edgeproof.")
        return validated(Settings, values, where=str(path), what="setting").model_dump(exclude_unset=True)
