"""A receiver's own JSON shape. It is parsed before it is filled in, so no value can change that shape."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from edgeproof.agents.live.messages import FIELDS
from edgeproof.errors import InputError, unknown_name
from edgeproof.strategies.user_code import read_text

# {{name}}, or {{name | long=buy, short=sell}} to put other words for its values.
_PLACEHOLDER = re.compile(r"\{\{([^{}|]*)(?:\|([^{}]*))?\}\}")
_VARIABLE = "env."


@dataclass(frozen=True, repr=False)
class Template:
    shape: Any
    names: frozenset[str]
    variables: Mapping[str, str]  # these may be secrets

    @classmethod
    def of(cls, shape: Any, where: str, environment: Mapping[str, str], fields: tuple[str, ...] = FIELDS) -> Self:
        """Refuses now whatever would otherwise go out wrong."""
        names, variables = set(), {}
        for text in _texts(shape, where):
            if "{{" in _PLACEHOLDER.sub("", text):
                raise InputError(f"{where}: a placeholder is not closed. Write it as in {{{{symbol}}}}.")
            for match in _PLACEHOLDER.finditer(text):
                names.add(name := match[1].strip())
                if not all("=" in pair for pair in (match[2] or "=").split(",")):
                    raise InputError(f"{where}: write {name}'s words as in {{{{side | long=buy, short=sell}}}}.")
                if name.startswith(_VARIABLE):
                    variables[name] = environment.get(variable := name.removeprefix(_VARIABLE), "").strip()
                    if not variables[name]:
                        raise InputError(f"{where}: the environment variable {variable} is not set. Set it.")
                elif not fields:
                    raise InputError(f"{where}: name an environment variable, as in {{{{env.{name}}}}}.")
                elif name not in fields:
                    raise InputError(f"{where}: {unknown_name('field', name, fields)}")
        return cls(shape, frozenset(names), variables)

    @classmethod
    def read(cls, path: Path, environment: Mapping[str, str]) -> Self:
        text = read_text(path)
        try:
            json.dumps(shape := json.loads(text), allow_nan=False, indent=0)
        except (ValueError, RecursionError) as error:
            raise InputError(
                f'{path}: cannot be read as JSON: {error}. Put each placeholder in quotes, as in "{{{{size_usd}}}}". '
                "A number still goes out as a number."
            ) from None
        return cls.of(shape, str(path), environment)

    def filled(self, message: Mapping[str, Any]) -> Any:
        return _filled(self.shape, {**message, **self.variables})


def _texts(shape: Any, where: str, depth: int = 0) -> Iterator[str]:
    if depth > 30:
        raise InputError(f"{where}: its values are nested more than 30 deep.")
    if isinstance(shape, str):
        yield shape
    elif isinstance(shape, dict | list):
        if isinstance(shape, dict) and any("{{" in key for key in shape):
            raise InputError(f"{where}: a key cannot hold a placeholder. Put it in a value.")
        for each in shape.values() if isinstance(shape, dict) else shape:
            yield from _texts(each, where, depth + 1)


def _filled(shape: Any, values: Mapping[str, Any]) -> Any:
    if isinstance(shape, dict):
        return {key: _filled(each, values) for key, each in shape.items()}
    if isinstance(shape, list):
        return [_filled(each, values) for each in shape]
    if not isinstance(shape, str):
        return shape
    if whole := _PLACEHOLDER.fullmatch(shape):
        return _value(whole, values)
    return _PLACEHOLDER.sub(lambda match: _as_text(_value(match, values)), shape)


def _value(placeholder: re.Match[str], values: Mapping[str, Any]) -> Any:
    value = values.get(placeholder[1].strip())
    pairs = (pair.partition("=") for pair in (placeholder[2].split(",") if placeholder[2] else ()))
    return {old.strip(): new.strip() for old, _, new in pairs}.get(_as_text(value), value)


def _as_text(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value)
