"""`edgeproof data`"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import polars as pl
import typer

from edgeproof.cli import options
from edgeproof.cli.data import downloads
from edgeproof.cli.file_options import FILE_FLAGS, data_of, file_of, has_data
from edgeproof.cli.output import show, show_json, warn
from edgeproof.market.importing import facts_by_kind, import_data
from edgeproof.market.inventory import Inventory
from edgeproof.notices import Notice
from edgeproof.reports.blocks import Figures, Section, figures_of, frame_table
from edgeproof.reports.documents.encoding import json_safe, with_codes
from edgeproof.reports.documents.run import FORMAT_VERSION
from edgeproof.reports.wording import counted, label, plain
from edgeproof.web.settings import open_workspace

app = typer.Typer(no_args_is_help=True, help="Check, import and download market data.")

_SHOWN_ROWS = 5


@app.command()
@options.with_flags(FILE_FLAGS)
def check(
    context: typer.Context,
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[PATH]...", help="Files or folders. The default is the workspace's data."),
    ] = None,
    symbol: options.Symbol = None,
    as_json: options.Json = False,
    home: options.Home = options.DEFAULT_HOME,
) -> None:
    """Show the period, gaps and doubtful rows of candles, snapshots, funding or a history folder."""
    workspace = open_workspace(home)
    stores = [workspace.candles] if symbol else [workspace.candles, workspace.snapshots, workspace.history]
    filled = [store for store in stores if has_data(store)]
    inventory = Inventory.read(data_of(context, paths or filled, workspace.candles), symbol)
    findings = inventory.findings()
    if as_json:
        _show_document(findings, inventory.warnings())
        return
    for kind, things in findings.items():
        for found in things:
            tables = {key: value for key, value in found.items() if isinstance(value, pl.DataFrame)}
            figures = Figures(figures_of(found | {key: len(frame) for key, frame in tables.items()}))
            typer.echo()
            show(figures if kind == "series" else Section(label(kind), [figures]))
            for key, frame in tables.items():
                if len(frame):
                    typer.echo()
                    show(frame_table(key, frame, most_rows=_SHOWN_ROWS, rest_in="the output of --json"))
    warn(inventory.warnings())


@app.command("import")
@options.with_flags(FILE_FLAGS)
def import_(
    context: typer.Context,
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Files or folders.")],
    symbol: options.Symbol = None,
    replace: Annotated[bool, typer.Option("--replace", help="Overwrite stored values that differ.")] = False,
    as_json: options.Json = False,
    home: options.Home = options.DEFAULT_HOME,
) -> None:
    """Add candles, snapshots, funding or a history folder to the workspace's data, which --data defaults to."""
    workspace = open_workspace(home)
    inventory = Inventory.read([file_of(context, path) for path in paths], symbol)
    stores = {"candles": workspace.candles, "history": workspace.history, "snapshots": workspace.snapshots}
    parts = []
    for part in import_data(inventory, **stores, replace=replace):
        parts.append(part)
        if not as_json:
            added, total = counted(part.facts["added"], f"new {part.unit}"), part.facts[f"{part.unit}s"]
            typer.echo(plain(f"{part.name}: {added} of {total:,}, in {part.facts['path']}"))
    warnings = [*inventory.warnings(), *(warning for part in parts for warning in part.warnings)]
    if as_json:
        _show_document(facts_by_kind(parts), warnings)
    else:
        warn(warnings)


def _show_document(found: Mapping[str, Sequence[dict[str, Any]]], warnings: Sequence[Notice]) -> None:
    show_json(json_safe(with_codes({"format_version": FORMAT_VERSION, **found, "warnings": warnings})))


app.command("fetch")(downloads.fetch)
app.command("history")(downloads.history)
