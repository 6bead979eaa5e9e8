"""The `edgeproof confirm` command that an answer prints."""

import json
import os
import shlex
from collections.abc import Iterable, Mapping
from typing import Any

from edgeproof.execution.settings import Settings
from edgeproof.results.run import IMPORTED
from edgeproof.validation.curves import CASH, HOLD, Curve
from edgeproof.validation.verdict.terms import always_pays_funding

UNKNOWN_FILES = " FIX --data PATH"


def command_for(baseline: Curve, candidate: Curve) -> str:
    """A run does not know its files, but it knows its terms. Left out, they would fall back to lower costs."""
    flags: dict[str, Any] = {}
    if (recipe := candidate.recipe) and candidate.kind != IMPORTED:
        numbers = {name: value for name, value in recipe.settings.items() if type(value) in (int, float)}
        usual = Settings().model_dump()
        flags = {name: f"{value:.12g}" for name, value in numbers.items() if usual.get(name, value) != value}
        flags["funding"] = "FUNDING" if always_pays_funding(recipe) else None
    current = baseline.kind if baseline.kind in (HOLD, CASH) else None
    return confirm_command(current or "CURRENT", "FIX", data=["PATH"], **flags)


def confirm_command(
    current: str,
    fix: str | None = None,
    *,
    params: Mapping[str, Any] | None = None,
    data: Iterable[str | os.PathLike[str]] = (),
    **flags: object,
) -> str:
    """Quoted for a shell. `params` become `--set`, and each of `flags` that has a value becomes `--its-name`."""
    words = ["edgeproof", "confirm", current, *([fix] if fix else [])]
    paths = [os.fspath(path) for path in data]
    return shlex.join(words + flag_words({"set": assignments(params or {}), "data": paths, **flags}))


def assignments(params: Mapping[str, Any]) -> list[str]:
    return [f"{name}={as_toml(value)}" for name, value in params.items()]


def flag_words(flags: Mapping[str, object]) -> list[str]:
    """A list repeats its flag."""
    words = []
    for name, value in flags.items():
        if value is not None and value is not False:
            flag = f"--{name.replace('_', '-')}"
            for each in value if isinstance(value, list | tuple) else [value]:
                words += [flag] if each is True else [flag, str(each)]
    return words


def as_toml(value: object) -> str:
    """As `--set` reads it."""
    if isinstance(value, Mapping):
        entries = (f"{as_toml(key)} = {as_toml(each)}" for key, each in value.items() if each is not None)
        return f"{{{', '.join(entries)}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(as_toml, value))}]"
    return "none" if value is None else json.dumps(value, ensure_ascii=False, default=str)
