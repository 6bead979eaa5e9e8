"""The arguments and flags that several commands share."""

from __future__ import annotations

import tomllib
from pathlib import Path
from typing import Annotated, Any

import typer

from edgeproof.errors import InputError

DEFAULT_HOME = Path(".edgeproof")

StrategyFile = Annotated[
    str,
    typer.Argument(metavar="STRATEGY", help="A Python file (file.py or file.py:name) or a TOML rules file."),
]
Data = Annotated[
    list[Path],
    typer.Option("--data", metavar="PATH", help="A file or a folder. Repeat it for several symbols."),
]
Start = Annotated[
    str | None, typer.Option(metavar="TIME", help="The first moment, in UTC. Earlier data serves as warm-up.")
]
End = Annotated[str | None, typer.Option(metavar="TIME", help="The first moment left out.")]
Days = Annotated[float | None, typer.Option(help="This many days from --start, or else up to the end.")]
Cash = Annotated[float | None, typer.Option(help="Starting cash.", show_default="1000")]
Assignments = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Set a parameter. May be repeated.")
]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="Write the results and the reports here.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]
Home = Annotated[Path, typer.Option(metavar="DIR", envvar="EDGEPROOF_HOME", help="The workspace folder.")]


def parse_assignments(assignments: list[str] | None) -> dict[str, Any]:
    """Values are read as TOML, and as plain text where they are not that."""
    values: dict[str, Any] = {}
    for assignment in assignments or []:
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if not (name and equals):
            raise InputError(f"--set {assignment}: write it as NAME=VALUE, as in --set lookback=48.")
        try:
            values[name] = tomllib.loads(f"value = {text}")["value"]
        except (tomllib.TOMLDecodeError, RecursionError):
            values[name] = None if text.lower() in ("none", "null") else text
    return values


def given(**flags: Any) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None}
