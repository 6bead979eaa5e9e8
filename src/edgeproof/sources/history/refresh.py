"""Decides which parts of a history are stale, and downloads each whatever becomes of the others."""

import hashlib
import math
import os
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from edgeproof.errors import EdgeproofError, InputError, unknown_name
from edgeproof.market.clock import DAY, HOUR, floor_time
from edgeproof.notices import Notice, as_json
from edgeproof.sources.feeds import SETTLING, Progress
from edgeproof.sources.history.folder import FORMAT_VERSION, require_version
from edgeproof.sources.history.gas import refresh_gas
from edgeproof.sources.history.job import Job
from edgeproof.sources.history.perps import refresh_perps
from edgeproof.sources.history.pools import refresh_pools
from edgeproof.sources.history.spot import refresh_spot
from edgeproof.sources.settings import DownloadSettings
from edgeproof.storage.atomic import write_bytes
from edgeproof.storage.locks import file_lock

# Each part's download, and the settings whose change makes it stale. The slow one comes last.
_PARTS: dict[str, tuple[Callable[[Job], None], set[str]]] = {
    "spot": (refresh_spot, {"history_days", "spot_source", "spot_coins", "spot_quote"}),
    "perp": (refresh_perps, {"perp_count"}),
    "gas": (refresh_gas, {"gas_nodes", "gas_coins", "pool_gas_units", "spot_coins"}),
    "pools": (refresh_pools, {"spot_coins", "pool_min_tvl_usd"}),
}
PARTS = tuple(_PARTS)
# So that what an engine needs can be passed as it is.
_ALIASES = {"lending": "pools", "lp": "pools"}


@dataclass(frozen=True)
class PartResult:
    fresh: bool  # It was recent enough, so nothing was asked.
    added: int  # rows
    warnings: tuple[Notice, ...] = ()
    failures: tuple[str, ...] = ()


@dataclass(frozen=True)
class Refreshed:
    parts: Mapping[str, PartResult]

    @property
    def warnings(self) -> list[Notice]:
        return [warning.about(name) for name, part in self.parts.items() for warning in part.warnings]

    @property
    def failures(self) -> list[str]:
        return [f"{name}: {text}" for name, part in self.parts.items() for text in part.failures]


class _Check(BaseModel):
    """A part's last download that had no failure."""

    time: int
    scope: str
    warnings: list[str]
    warning_codes: list[str] = []

    def notices(self) -> tuple[Notice, ...]:
        return tuple(Notice(*each) for each in zip_longest(self.warning_codes, self.warnings, fillvalue="uncoded"))


class _Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    parts: dict[str, _Check] = {}


def refresh_history(
    folder: str | os.PathLike[str],
    *,
    settings: DownloadSettings,
    now: int,
    max_age: int = DAY,
    parts: Collection[str] = PARTS,
    on_progress: Progress | None = None,
    coin_aliases: Mapping[str, str] | None = None,
) -> Refreshed:
    """Adds what is new to each part that is `max_age` old. A source's failure is in the result, and is not raised."""
    if unknown := set(parts) - {*PARTS, *_ALIASES}:
        raise InputError(unknown_name("part", min(unknown), PARTS))
    root, aliases, began = Path(folder).expanduser(), coin_aliases or {}, time.monotonic()
    wanted = [part for part in PARTS if part in {_ALIASES.get(name, name) for name in parts}]
    scopes = {part: _scope(part, settings, aliases) for part in wanted}
    checks = _manifest(root).parts
    checks = {part: checks[part] for part in wanted if part in checks and checks[part].scope == scopes[part]}
    results = {
        part: PartResult(True, 0, check.notices())
        for part, check in checks.items()
        # Age counts from the last candle that was final then, so that an hourly caller misses none.
        if check.time <= now and now - floor_time(check.time - SETTLING, HOUR) < max_age
    }
    if not (stale := [part for part in wanted if part not in results]):
        return Refreshed(results)

    def clock() -> int:
        return now + math.ceil((time.monotonic() - began) * 1000)

    def progress(done_pct: float) -> None:
        if on_progress:
            on_progress((100 * stale.index(part) + done_pct) / len(stale))

    with file_lock(root / ".lock", wait=False):
        manifest = _manifest(root)
        for part in stale:
            thorough = part not in checks or checks[part].time // DAY != now // DAY
            job = Job(root, settings, now, clock, aliases, thorough, progress)
            try:
                _PARTS[part][0](job)
            except EdgeproofError as error:
                job.failures.append(str(error))
            results[part] = PartResult(False, job.added, tuple(job.warnings), tuple(job.failures))
            # Gas is priced in the spot coins, so it is worth another try whenever they are.
            if not job.failures and not (part == "gas" and "spot" in results and results["spot"].failures):
                manifest.parts[part] = _Check(time=now, scope=scopes[part], **as_json("warning", job.warnings))
            write_bytes(manifest.model_dump_json(indent=2).encode(), root / "history.json")
            progress(100)
    return Refreshed({part: results[part] for part in wanted})


def _scope(part: str, settings: DownloadSettings, aliases: Mapping[str, str]) -> str:
    """A digest, since a node's address may hold a key."""
    scope: list[Any] = [settings.model_dump_json(include=_PARTS[part][1]), part == "pools" and sorted(aliases.items())]
    return hashlib.sha256(repr(scope).encode()).hexdigest()[:16]


class _Versioned(BaseModel):
    format_version: int


def _manifest(root: Path) -> _Manifest:
    path = root / "history.json"
    try:
        text = path.read_bytes()
        require_version(path, _Versioned.model_validate_json(text).format_version)
        return _Manifest.model_validate_json(text)
    except (OSError, ValidationError):
        # It only says when each part was checked, so losing it costs one more check.
        return _Manifest()
