"""Values in JSON's types, and documents as text."""

import json
import math
from collections.abc import Mapping
from datetime import UTC, date, datetime
from enum import Enum
from typing import Any

import numpy as np
import polars as pl

from edgeproof.market.clock import iso
from edgeproof.notices import Notice

Document = Mapping[str, Any]


def to_json(document: Document) -> str:
    """Strict JSON in ASCII, so that no character can act on a terminal."""
    # A line for each key and each list item reads well, and unlike `indent` it keeps the fast encoder.
    encode = json.JSONEncoder(allow_nan=False).encode

    def laid_out(value: Any) -> str:
        if isinstance(value, list) and value:
            return "[\n    " + ",\n    ".join(map(encode, value)) + "\n  ]"
        return encode(value)

    return "{\n" + ",\n".join(f"  {encode(key)}: {laid_out(item)}" for key, item in document.items()) + "\n}"


def attributes(source: object, *names: str) -> dict[str, Any]:
    """The part of a document whose keys are these attributes of `source`."""
    return {name: getattr(source, name) for name in names}


def with_codes(document: Document) -> dict[str, Any]:
    """`document` with `warning_codes` after its `warnings`, and `reason_code` after its `reason`."""
    coded = {}
    for key, value in document.items():
        coded[key] = value
        if key == "warnings":
            coded["warning_codes"] = [_code(warning) for warning in value]
        elif key == "reason":
            coded["reason_code"] = _code(value)
    return coded


def _code(text: str) -> str:
    """A user's program, or a file that an earlier release stored, gives plain text."""
    return text.code if isinstance(text, Notice) else "uncoded"


def json_safe(value: Any) -> Any:
    """`value` in JSON's types: an undefined number is None, a time is ISO 8601, a frame is its rows."""
    match value:
        case np.generic() | np.ndarray():
            return json_safe(value.tolist())
        case Enum():
            return json_safe(value.value)
        case None | bool() | int() | str():
            return value
        case float():
            return value if math.isfinite(value) else None
        case datetime():
            return iso(value.replace(tzinfo=value.tzinfo or UTC).astimezone(UTC))
        case date():
            return value.isoformat()
        case Mapping():
            return {str(key): json_safe(item) for key, item in value.items()}
        case list() | tuple():
            return [json_safe(item) for item in value]
        case set() | frozenset():
            return json_safe(sorted(value, key=str))
        case pl.DataFrame():
            names = value.columns
            return [dict(zip(names, row, strict=True)) for row in zip(*map(_values, value), strict=True)]
    return str(value)


def _values(column: pl.Series) -> list[Any]:
    """What `json_safe` gives for each value, but for a whole column at once."""
    if column.dtype == pl.Datetime:
        return column.dt.convert_time_zone("UTC").dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ").to_list()
    if column.dtype == pl.String:
        return [_decoded(text) for text in column] if column.name == "features" else column.to_list()
    if column.dtype.is_float() and column.is_finite().all():
        return column.to_list()
    return [json_safe(value) for value in column.to_list()]


def _decoded(text: str | None) -> Any:
    return json_safe(json.loads(text)) if text else None
