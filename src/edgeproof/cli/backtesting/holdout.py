"""`edgeproof holdout`"""

from typing import Annotated

import typer

from edgeproof.cli import options
from edgeproof.cli.file_options import FILE_FLAGS, data_for
from edgeproof.cli.output import show_result
from edgeproof.errors import InputError
from edgeproof.market.clock import parse_time
from edgeproof.market.span import start_of_last
from edgeproof.reports.documents.trials import holdout_document
from edgeproof.reports.views.trials import holdout_report
from edgeproof.trials.ledger import TrialLedger

app = typer.Typer(no_args_is_help=True, help="Keep the latest dates unseen, so that a fix can be confirmed on them.")


@app.command()
@options.with_flags(FILE_FLAGS)
def seal(
    context: typer.Context,
    start: Annotated[
        str | None, typer.Option("--from", metavar="TIME", help="The first sealed moment, in UTC.")
    ] = None,
    last_pct: Annotated[float | None, typer.Option(help="Or seal this share of the time that --data covers.")] = None,
    data: options.Data = None,
    as_json: options.Json = False,
    home: options.Home = options.DEFAULT_HOME,
) -> None:
    """Seal all data from a date on. Backtests, sweeps, gates and reviews then stop there."""
    if start is not None and last_pct is None:
        moment = parse_time(start, "--from")
    elif last_pct is not None and start is None:
        moment = start_of_last(data_for(context, "signal"), last_pct)
    else:
        raise InputError("Say what to seal with either --from DATE, or --last-pct 25 --data PATH.")
    with TrialLedger(home) as ledger:
        ledger.seal_from(moment)
        _show(ledger, as_json)


@app.command()
def show(as_json: options.Json = False, home: options.Home = options.DEFAULT_HOME) -> None:
    """Show what is sealed, and what has seen it."""
    with TrialLedger(home, create=False) as ledger:
        _show(ledger, as_json)


@app.command("open")
def open_(as_json: options.Json = False, home: options.Home = options.DEFAULT_HOME) -> None:
    """Lift the seal for good. Whatever then runs on those dates counts against them."""
    with TrialLedger(home, create=False) as ledger:
        ledger.open_seal()
        _show(ledger, as_json)


def _show(ledger: TrialLedger, as_json: bool) -> None:
    document = holdout_document(ledger)
    show_result(as_json, document, holdout_report(document))
