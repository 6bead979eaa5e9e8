"""`edgeproof data`"""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import polars as pl
import typer

from edgeproof.cli import options
from edgeproof.cli.data import downloads
from edgeproof.cli.file_options import FILE_FLAGS, data_of, file_of
from edgeproof.cli.output import show, show_json, warn
from edgeproof.market.candles.files import read_series
from edgeproof.market.candles.health import health_of
from edgeproof.market.candles.series import CandleColumns
from edgeproof.market.candles.store import CandleStore
from edgeproof.market.clock import SECOND, interval_name
from edgeproof.notices import Notice
from edgeproof.reports.blocks import Figures, figures_of, frame_table
from edgeproof.reports.documents.encoding import json_safe, with_codes
from edgeproof.reports.documents.run import FORMAT_VERSION
from edgeproof.reports.wording import counted, plain
from edgeproof.web.settings import open_workspace

app = typer.Typer(no_args_is_help=True, help="Check, import and download market data.")

_SHOWN_ROWS = 5


@app.command()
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


@app.command("import")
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
        warnings += _leftovers(store, closed) if replace else _kept_values(store, closed)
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


def _kept_values(store: CandleStore, new: CandleColumns) -> list[Notice]:
    if not new.extra or (old := store.get(new.symbol, new.interval)) is None:
        return []
    _, in_old, in_new = np.intersect1d(old.time, new.time, assume_unique=True, return_indices=True)
    pairs = {name: (old.extra[name][in_old], new.extra[name][in_new]) for name in new.extra if name in old.extra}
    return [
        Notice(
            "stored_values_kept",
            f"{new.symbol}: stored values of {name} that differ from this file's were kept. --replace overwrites them.",
        )
        for name, (was, now) in pairs.items()
        if ((was < now) | (was > now)).any()
    ]


def _notes(series: Sequence[CandleColumns]) -> list[Notice]:
    return list(dict.fromkeys(note for columns in series for note in columns.notes))


def _show_document(series: Sequence[dict[str, Any]], warnings: Sequence[Notice]) -> None:
    show_json(json_safe(with_codes({"format_version": FORMAT_VERSION, "series": series, "warnings": warnings})))


app.command("fetch")(downloads.fetch)
app.command("history")(downloads.history)
