"""Stores what the release gave, and says where today's answer differs. Anything may be added to it."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, is_dataclass
from datetime import datetime
from pathlib import Path

import polars as pl

FOLDER = Path(__file__).parent / "expected"
ANY_TEXT = "<text>"

# Text with a space in it is wording, and free to change, unless it is under one of these keys.
_USERS_TEXT = {"analysis", "diagnosis", "rules", "features"}
_NOT_PINNED = {"warnings", "edgeproof_version", "saved_at"}


def plain(value):
    """As JSON would have it."""
    if isinstance(value, pl.DataFrame):
        value = value.to_dicts()
    elif is_dataclass(value):
        value = asdict(value)
    if isinstance(value, Mapping):
        return {str(key): plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    if isinstance(value, str) and value.startswith('{"'):
        return json.loads(value)
    return value.isoformat() if isinstance(value, datetime) else value


def without_wording(value):
    if isinstance(value, dict):
        kept = {key: each for key, each in value.items() if key not in _NOT_PINNED}
        return {key: each if key in _USERS_TEXT else without_wording(each) for key, each in kept.items()}
    if isinstance(value, list):
        return [without_wording(each) for each in value]
    if isinstance(value, float):
        return float(f"{value:.12g}")
    return ANY_TEXT if isinstance(value, str) and " " in value else value


def key_paths(value, path=""):
    """Such as `trades[].pnl`, for every key at every depth."""
    found = set()
    if isinstance(value, dict):
        for key, each in value.items():
            inner = f"{path}.{key}" if path else key
            found |= {inner} | key_paths(each, inner)
    elif isinstance(value, list):
        for each in value:
            found |= key_paths(each, f"{path}[]")
    return found


def differences(then, now, path=""):
    if isinstance(then, dict) and isinstance(now, dict):
        for key, each in then.items():
            yield from differences(each, now[key], f"{path}.{key}") if key in now else [f"{path}.{key} is gone"]
    elif isinstance(then, list) and isinstance(now, list):
        if len(then) != len(now):
            yield f"{path} had {len(then)} items, and has {len(now)}"
        for place, pair in enumerate(zip(then, now, strict=False)):
            yield from differences(*pair, f"{path}[{place}]")
    elif not _same(then, now):
        yield f"{path} was {then!r}, and is {now!r}"


def _same(then, now):
    if {type(then), type(now)} <= {int, float} and float in (type(then), type(now)):
        # What is zero but for rounding, such as the PnL at a break-even stop, has no digits to compare.
        return math.isclose(then, now, rel_tol=1e-9) or max(abs(then), abs(now)) < 1e-10
    return isinstance(now, str) if then == ANY_TEXT else then == now


def as_released(then, now):
    """The first differences, one a line, or no text if there is none."""
    found = list(differences(then, plain(now)))
    return "\n".join(found[:15] + ([f"and {len(found) - 15} more"] if len(found) > 15 else []))


def load(name):
    return json.loads((FOLDER / f"{name}.json").read_text(), object_hook=_unpacked)


def store(name, value):
    FOLDER.mkdir(exist_ok=True)
    (FOLDER / f"{name}.json").write_text(_text(value) + "\n")


def _text(value, indent=""):
    """A long list of objects is stored as rows. Each row starts with the number of its list of `$keys`."""
    line, inner = json.dumps(value, separators=(",", ":")), indent + " "
    if len(line) <= 110 or not isinstance(value, dict | list):
        return line
    if isinstance(value, dict):
        items = [f"{inner}{json.dumps(key)}: {_text(each, inner)}" for key, each in value.items()]
        return "{\n" + ",\n".join(items) + f"\n{indent}}}"
    if len(value) > 2 and all(isinstance(each, dict) for each in value):
        keys = list(dict.fromkeys(map(tuple, value)))
        return _text({"$keys": keys, "$rows": [[keys.index(tuple(each)), *each.values()] for each in value]}, indent)
    if all(isinstance(each, int | float) for each in value):
        return line
    items = [
        _text(each, inner) if isinstance(each, dict) else json.dumps(each, separators=(",", ":")) for each in value
    ]
    return "[\n" + ",\n".join(inner + item for item in items) + f"\n{indent}]"


def _unpacked(value):
    if "$rows" not in value:
        return value
    return [dict(zip(value["$keys"][keys], row, strict=True)) for keys, *row in value["$rows"]]
