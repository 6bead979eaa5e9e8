"""`edgeproof trials`"""

from typing import Annotated

import typer

from edgeproof.cli import options
from edgeproof.cli.output import show_result
from edgeproof.reports.documents.trials import trials_document
from edgeproof.reports.views.trials import trials_report
from edgeproof.trials.ledger import TrialLedger

_SHOWN, _SHOWN_AS_JSON = 20, 1000


def trials(
    limit: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=0, help="List the newest N.", show_default=f"{_SHOWN}, or {_SHOWN_AS_JSON} with --json"
        ),
    ] = None,
    as_json: options.Json = False,
    home: options.Home = options.DEFAULT_HOME,
) -> None:
    """List what was tried in this workspace. Every verdict allows for it."""
    usual = _SHOWN_AS_JSON if as_json else _SHOWN
    with TrialLedger(home, create=False) as ledger:
        document = trials_document(ledger, usual if limit is None else limit)
    show_result(as_json, document, trials_report(document))
