"""An agent's rules as files that load again."""

from __future__ import annotations

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from edgeproof.errors import InputError
from edgeproof.reports.files import write_together
from edgeproof.strategies.base import Definition

Format = Literal["toml", "json"]


def rules_text(definition: Definition, form: Format) -> str:
    if form == "json":
        return json.dumps(definition.rules, indent=2) + "\n"
    import tomli_w

    try:
        text = tomli_w.dumps(definition.rules)
    except TypeError:
        raise InputError("These rules set a value to none, which TOML cannot say. Use --format json.") from None
    # As escapes, these mean the same to TOML and nothing to a terminal.
    return "".join(char if char.isprintable() or char in "\n\t" else f"\\U{ord(char):08x}" for char in text)


def save_rules(name: str, definition: Definition, form: Format, folder: Path, kept: Iterable[Definition]) -> list[Path]:
    """The rules, then the code or prompt that they name. Code is replaced only if one of `kept` still has it."""
    folder = folder.expanduser()
    known = {text.encode() for each in kept for text in each.files.values()}
    for path in (folder / file for file in definition.files):
        if path.is_file() and path.read_bytes() not in known:
            raise InputError(f"{path} has changes that no version of {name} holds. Move it, or choose another --out.")
    texts = {f"{name}.{form}": rules_text(definition, form), **definition.files}
    write_together(folder, {file: text.encode() for file, text in texts.items()})
    return [folder / file for file in texts]
