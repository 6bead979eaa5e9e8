"""`edgeproof compare`"""

from pathlib import Path
from typing import Annotated

import typer

from edgeproof.cli import options
from edgeproof.cli.file_options import FILE_FLAGS, file_of
from edgeproof.cli.output import show_result, show_saved
from edgeproof.cli.result_options import RESULT_FLAGS, result_options
from edgeproof.reports.documents.comparison import comparison_document
from edgeproof.reports.saving import save
from edgeproof.reports.views.comparison import comparison_report
from edgeproof.validation.comparison import compare as compare_curves
from edgeproof.validation.curves import CASH, HOLD


@options.with_flags(RESULT_FLAGS, FILE_FLAGS)
def compare(
    context: typer.Context,
    baseline: Annotated[
        Path,
        typer.Argument(
            metavar="BASELINE", help="A saved run, another tool's result, an equity curve, `hold` or `cash`."
        ),
    ],
    candidates: Annotated[list[Path], typer.Argument(metavar="CANDIDATE...", help="One or more runs or files.")],
    prior_trials: Annotated[
        int, typer.Option(metavar="N", help="How many others you have tried on this data, outside this workspace.")
    ] = 0,
    seed: Annotated[int, typer.Option(metavar="N", help="Seeds the resampling.")] = 0,
    out: options.Out = None,
    as_json: options.Json = False,
    home: options.Home = options.DEFAULT_HOME,
) -> None:
    """Say whether each candidate is really better than the baseline, and what to do next."""
    base = str(baseline) if str(baseline).lower() in (HOLD, CASH) else file_of(context, baseline)
    results = compare_curves(
        base, [file_of(context, path) for path in candidates], prior_trials, seed, home=home, **result_options(context)
    )
    show_result(as_json, comparison_document(results), comparison_report(results, brief=True))
    if out:
        show_saved(save(results, out), as_json)
