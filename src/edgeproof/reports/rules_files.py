"""The rules of an agent, or of a sweep's winner, as files that load again."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from edgeproof.errors import InputError
from edgeproof.storage.atomic import write_together
from edgeproof.strategies.base import Definition
from edgeproof.strategies.functions import FunctionStrategy
from edgeproof.strategies.user_code import plain_default
from edgeproof.validation.sweeps.results import Sweep

Format = Literal["toml", "json", "freqtrade"]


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
    if f"{name}.{form}" in definition.files:
        raise InputError(f"freqtrade's parameter file is called {name}.json too. Use --format toml.")
    rules = {} if form == "freqtrade" else {f"{name}.{form}": rules_text(definition, form)}
    texts = {**rules, **definition.files}
    write_together(folder, {file: text.encode() for file, text in texts.items()})
    return [folder / file for file in texts]


def winner_path(sweep: Sweep) -> str:
    return f"winner/{sweep.winner.name}.toml"


def winner_files(sweep: Sweep) -> dict[str, str]:
    """Its rules and code, in a folder of their own, so that the copy of the code cannot replace a user's file."""
    winner, definition = sweep.winner, sweep.definition
    if not definition:
        return {}
    for_bot = {f"winner/{name}": text for name, text in winner.bot_files()[0].items()}
    if isinstance(winner, FunctionStrategy):
        # TOML cannot say none. Leaving a parameter out says it only where that is the default.
        params = definition.rules["params"]
        kept = {name: value for name, value in params.items() if value is not None}
        if any(plain_default(winner.parameters.model_fields[name]) is not None for name in params.keys() - kept.keys()):
            return for_bot
        definition = definition._replace(rules={**definition.rules, "params": kept})
    code = {f"winner/{name}": text for name, text in definition.files.items()}
    return {**code, **for_bot, winner_path(sweep): rules_text(definition, "toml")}
