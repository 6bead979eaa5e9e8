"""`edgeproof compare`"""

from pathlib import Path
from typing import Annotated

import typer

from edgeproof.cli import options
from edgeproof.cli.file_options import FILE_FLAGS, file_of
from edgeproof.cli.output import show_result
from edgeproof.reports.documents.comparison import comparison_document
from edgeproof.reports.views.comparison import comparison_report
from edgeproof.validation.comparison import compare as compare_curves


@options.with_flags(FILE_FLAGS)
def compare(
    context: typer.Context,
    baseline: Annotated[
        Path, typer.Argument(metavar="BASELINE", help="A saved run's folder, or a CSV or Parquet file of time, equity.")
    ],
    candidates: Annotated[list[Path], typer.Argument(metavar="CANDIDATE...", help="One or more of the same.")],
    prior_trials: Annotated[int, typer.Option(metavar="N", help="How many others you have tried on this data.")] = 0,
    seed: Annotated[int, typer.Option(metavar="N", help="Seeds the resampling.")] = 0,
    as_json: options.Json = False,
) -> None:
    """Say whether each candidate is really better than the baseline, or whether luck could explain it."""
    results = compare_curves(
        file_of(context, baseline), [file_of(context, path) for path in candidates], prior_trials, seed
    )
    show_result(as_json, comparison_document(results), comparison_report(results))
