"""`edgeproof review`"""

from typing import Annotated, Any

import typer

from edgeproof.agents.documents import review_document
from edgeproof.agents.review.loss_review import review as run_review
from edgeproof.agents.store import AgentStore
from edgeproof.cli import model_options, options
from edgeproof.cli.agents.agent_live import Name
from edgeproof.cli.agents.proposals import next_commands, show_commands
from edgeproof.cli.backtesting import gate
from edgeproof.cli.backtesting.confirm import confirm_flags
from edgeproof.cli.file_options import FILE_FLAGS, FUNDING_FLAGS, data_for
from edgeproof.cli.output import show, show_json, show_saved, working
from edgeproof.reports.saving import save_report
from edgeproof.reports.views.proposal import review_report


@options.with_flags(gate.WINDOW_FLAGS, options.TRADING_FLAGS, FUNDING_FLAGS, model_options.MODEL_FLAGS, FILE_FLAGS)
def review(
    context: typer.Context,
    name: Name,
    data: options.Data = None,
    symbol: options.Symbol = None,
    local_only: Annotated[
        bool, typer.Option("--local-only", help="Use the built-in search, even if the workspace names a model.")
    ] = False,
    out: options.Out = None,
    as_json: options.Json = False,
    home: options.Home = options.DEFAULT_HOME,
) -> None:
    """Look for fixes to an agent's new losses, gate them, and propose the best. Exits with 1 if none passes."""
    settings: dict[str, Any] = gate.gate_options(context) | ({"model": None} if local_only else {})
    with AgentStore(home) as store, working("Reviewing"):
        data_files, flags = data_for(context, store.agent(name).kind), confirm_flags(context)
        result = run_review(store, name, data_files, symbol=symbol, confirm_flags=flags, **settings)
        document = review_document(store, result)
    if as_json:
        show_json(document)
    else:
        show(review_report(document, outcome_last=True))
        show_commands(next_commands(document["proposal"], home, "show", "approve"))
    if out:
        show_saved(save_report(review_report(document), {"review.json": document}, out), as_json)
    if result.losses and not result.proposal:
        raise typer.Exit(gate.NOT_PASSED)
