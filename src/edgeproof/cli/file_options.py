"""The flags that say how any command reads its files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from edgeproof.agents.live.feeds import family_of
from edgeproof.cli import options
from edgeproof.cli.output import warn
from edgeproof.errors import InputError
from edgeproof.market.history.layout import candle_folders
from edgeproof.market.tables.opening import DataFile
from edgeproof.web.settings import open_workspace

_FILLED_BY = {"snapshots": "`edgeproof record`", "history": "`edgeproof data history`"}

_flag = options.panel("Reading files")

FILE_FLAGS: dict[str, Any] = {
    "timezone": Annotated[
        str | None, _flag("--timezone", "The clock of times with no offset, such as Europe/Athens or UTC+3.", "ZONE")
    ],
    "date_format": Annotated[str | None, _flag("--date-format", "How dates are written, such as %d/%m/%Y.", "FORMAT")],
    "skip_bad_rows": Annotated[bool, _flag("--skip-bad-rows", "Leave out rows that cannot be right, and count them.")],
}
FUNDING_FLAGS: dict[str, Any] = {
    "funding": Annotated[
        Path | None,
        typer.Option(
            metavar="PATH",
            help="A table of time, symbol and rate. Every position pays it.",
            rich_help_panel="Signal strategies",
        ),
    ]
}


def data_of(context: typer.Context, paths: Sequence[Path] | None, default: Path) -> list[DataFile]:
    """The paths with the command's `FILE_FLAGS`, or else `default`, a folder of the workspace."""
    if not paths and not has_data(default):
        command = _FILLED_BY.get(default.name, "`edgeproof data fetch`") + " or `edgeproof data import PATH`"
        raise InputError(f"No data was given, and {default} has none. Name a file or folder, or run {command} first.")
    return [file_of(context, path) for path in paths or [default]]


def has_data(store: Path) -> bool:
    return any(path.is_file() and path.name != "history.json" for path in store.rglob("[!.]*"))


def data_for(context: typer.Context, kind: str) -> list[DataFile]:
    """The command's `--data`, or else the workspace's store for this kind of strategy."""
    workspace = open_workspace(Path(context.params["home"]))
    store = getattr(workspace, family_of(kind))
    if store == workspace.candles and not has_data(store) and candle_folders(workspace.history):
        store = workspace.history
    return data_of(context, [Path(path) for path in context.params["data"] or ()], store)


def funding_of(context: typer.Context) -> DataFile | None:
    return file_of(context, Path(path)) if (path := context.params["funding"]) else None


def file_of(context: typer.Context, path: Path) -> DataFile:
    """One path with the command's `FILE_FLAGS`."""
    file = DataFile(path, **{name: value for name in FILE_FLAGS if (value := context.params.get(name))})
    reading = file.options

    # No row goes missing in silence, even with a reader that has no warnings of its own.
    @context.call_on_close
    def count_skipped() -> None:
        warn(reading.take_notes())

    return file
