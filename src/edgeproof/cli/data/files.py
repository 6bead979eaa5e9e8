"""`edgeproof data`, and the flags that say how any command reads its files."""

from __future__ import annotations

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import polars as pl
import typer

from edgeproof.agents.live.feeds import family_of
from edgeproof.cli import options
from edgeproof.cli.data import downloads
from edgeproof.cli.output import show, show_json, warn, with_exit_status
from edgeproof.errors import InputError
from edgeproof.market.candles.files import read_series
from edgeproof.market.candles.health import health_of
from edgeproof.market.candles.series import CandleColumns
from edgeproof.market.candles.store import CandleStore
from edgeproof.market.clock import SECOND, interval_name
from edgeproof.market.tables.opening import DataFile
from edgeproof.notices import Notice
from edgeproof.reports.blocks import Figures, figures_of, frame_table
from edgeproof.reports.documents.encoding import json_safe, with_codes
from edgeproof.reports.documents.run import FORMAT_VERSION
from edgeproof.reports.wording import counted, plain
from edgeproof.web.settings import open_workspace

app = typer.Typer(no_args_is_help=True, help="Check, import and download market data.")

_SHOWN_ROWS = 5
_FILLED_BY = {"snapshots": "`edgeproof record`", "history": "`edgeproof data history`"}


def _flag(name: str, text: str, metavar: str | None = None) -> Any:
    return typer.Option(name, help=text, metavar=metavar, rich_help_panel="Reading files")


FILE_FLAGS: dict[str, Any] = {
    "timezone": Annotated[
        str | None, _flag("--timezone", "The clock of times with no offset, such as Europe/Athens or UTC+3.", "ZONE")
    ],
    "date_format": Annotated[str | None, _flag("--date-format", "How dates are written, such as %d/%m/%Y.", "FORMAT")],
    "skip_bad_rows": Annotated[bool, _flag("--skip-bad-rows", "Leave out rows that cannot be right, and count them.")],
}


def data_of(context: typer.Context, paths: Sequence[Path] | None, default: Path) -> list[DataFile]:
    """The paths with the command's `FILE_FLAGS`, or else `default`, a folder of the workspace."""
    if not paths and not any(path.is_file() for path in default.rglob("[!.]*")):
        command = _FILLED_BY.get(default.name, "`edgeproof data fetch` or `edgeproof data import FILE`")
        raise InputError(f"No data was given, and {default} has none. Name a file or folder, or run {command} first.")
    return [file_of(context, path) for path in paths or [default]]


def data_for(context: typer.Context, kind: str) -> list[DataFile]:
    """The command's `--data`, or else the workspace's store for this kind of strategy."""
    store = getattr(open_workspace(Path(context.params["home"])), family_of(kind))
    return data_of(context, [Path(path) for path in context.params["data"] or ()], store)


def file_of(context: typer.Context, path: Path) -> DataFile:
    """One path with the command's `FILE_FLAGS`."""
    file = DataFile(path, **{name: value for name in FILE_FLAGS if (value := context.params.get(name))})
    reading = file.options

    # No row goes missing in silence, even with a reader that has no warnings of its own.
    @context.call_on_close
    def count_skipped() -> None:
        warn(reading.take_notes())

    return file


@options.with_flags(FILE_FLAGS)
def check(
    context: typer.Context,
    paths: Annotated[
        list[Path] | None, typer.Argument(metavar="[PATH]...", help="Files or folders. The default is the store.")
    ] = None,
    symbol: options.Symbol = None,
    as_json: options.Json = False,
    home: options.Home = options.DEFAULT_HOME,
) -> None:
    """Show the period, interval, gaps, duplicates and wild candles of some candles."""
    series = read_series(data_of(context, paths, open_workspace(home).candles), symbol)
    findings = [vars(health_of(columns)) for columns in series]
    if as_json:
        _show_document(findings, _notes(series))
        return
    for found in findings:
        tables = {key: value for key, value in found.items() if isinstance(value, pl.DataFrame)}
        figures = found | {key: len(frame) for key, frame in tables.items()}
        typer.echo()
        show(Figures(figures_of(figures)))
        for key, frame in tables.items():
            if len(frame):
                typer.echo()
                show(frame_table(key, frame, most_rows=_SHOWN_ROWS, rest_in="the output of --json"))
    warn(_notes(series))


@options.with_flags(FILE_FLAGS)
def import_(
    context: typer.Context,
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Files or folders.")],
    symbol: options.Symbol = None,
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite stored candles that differ.")] = False,
    as_json: options.Json = False,
    home: options.Home = options.DEFAULT_HOME,
) -> None:
    """Add candles to the workspace's store, which --data defaults to."""
    store = CandleStore(open_workspace(home).candles)
    series = read_series([file_of(context, path) for path in paths], symbol)
    results, warnings = [], _notes(series)
    for columns in series:
        closed = columns.closed_by(int(time.time() * SECOND))
        if unfinished := len(columns) - len(closed):
            text = f"candles that have not closed yet were left out ({unfinished:,})."
            warnings.append(Notice("unclosed_candles", text).about(columns.symbol))
        warnings += _leftovers(store, closed) if replace else []
        added = store.add(closed, replace=replace)
        if added and (source := store.source(columns.symbol, columns.interval)):
            text = f"these join candles from {source}. Check that it is one market."
            warnings.append(Notice("mixed_candle_sources", text).about(columns.symbol))
        name, interval = columns.symbol, interval_name(columns.interval)
        path = store.path(name, columns.interval)
        results.append({"symbol": name, "interval": interval, "candles": len(closed), "added": added, "path": path})
        if not as_json:
            typer.echo(plain(f"{name} {interval}: {counted(added, 'new candle')} of {len(closed):,}, in {path}"))
    if as_json:
        _show_document(results, warnings)
    else:
        warn(warnings)


def _leftovers(store: CandleStore, new: CandleColumns) -> list[Notice]:
    """Mending a wrong clock with --replace leaves the old import's edges behind, as false candles."""
    if (old := store.get(new.symbol, new.interval)) is None:
        return []
    shared, in_old, in_new = np.intersect1d(old.time, new.time, assume_unique=True, return_indices=True)
    # An open does not change when an unfinished candle is mended.
    if len(shared) == len(old) or (old.open[in_old] == new.open[in_new]).all():
        return []
    text = (
        f"{new.symbol}: stored candles that this file does not cover stay as they were ({len(old) - len(shared):,}). "
        f"If they were read on a wrong clock, delete {store.path(new.symbol, new.interval)} and import again."
    )
    return [Notice("leftover_candles", text)]


def _notes(series: Sequence[CandleColumns]) -> list[Notice]:
    return list(dict.fromkeys(note for columns in series for note in columns.notes))


def _show_document(series: Sequence[dict[str, Any]], warnings: Sequence[Notice]) -> None:
    show_json(json_safe(with_codes({"format_version": FORMAT_VERSION, "series": series, "warnings": warnings})))


app.command("check")(with_exit_status(check))
app.command("import")(with_exit_status(import_))
app.command("fetch")(with_exit_status(downloads.fetch))
app.command("history")(with_exit_status(downloads.history))
