"""`edgeproof import`"""

from pathlib import Path
from typing import Annotated

import typer

from edgeproof.cli import options
from edgeproof.cli.file_options import FILE_FLAGS, file_of
from edgeproof.cli.output import show_result, show_saved
from edgeproof.cli.result_options import RESULT_FLAGS, result_options
from edgeproof.errors import InputError
from edgeproof.interop.results.reading import ResultReader
from edgeproof.reports.documents.run import imports_document, run_document
from edgeproof.reports.saving import save
from edgeproof.reports.views.imports import imports_report
from edgeproof.reports.views.run import run_report


@options.with_flags(RESULT_FLAGS, FILE_FLAGS)
def import_(
    context: typer.Context,
    path: Annotated[Path, typer.Argument(metavar="FILE", help="Another tool's result, or a folder of them.")],
    equity: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The tool's own equity curve, to go with a table of trades.")
    ] = None,
    out: options.Out = None,
    as_json: options.Json = False,
    home: options.Home = options.DEFAULT_HOME,
) -> None:
    """Read a result from freqtrade, TradingView, MetaTrader, backtesting.py, vectorbt or an exchange."""
    reader, file = ResultReader(**result_options(context)), file_of(context, path)
    if not path.is_dir() or (path / "run.json").is_file():
        run = reader.run(reader.contents(file, equity and file_of(context, equity)), home)
        show_result(as_json, run_document(run) if as_json else {}, run_report(run, brief=True))
        if out:
            show_saved(save(run, out), as_json)
        return

    if equity or reader.strategy:
        raise InputError(f"{path} is a folder, and --equity and --strategy are about one file. Leave them out.")
    runs, warnings = reader.runs_in(file, home)
    document = imports_document(runs, warnings)
    show_result(as_json, document, imports_report(path.expanduser(), document))
    for number, (source, run) in enumerate(runs if out else (), 1):
        show_saved(save(run, Path(out or "", f"{number}-{source.stem}")), as_json)
