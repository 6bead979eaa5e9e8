"""`edgeproof proposals`"""

import getpass
from pathlib import Path
from typing import Annotated

import typer

from edgeproof.agents.review import proposals
from edgeproof.agents.review.confirming import confirm_proposal
from edgeproof.agents.store import AgentStore
from edgeproof.cli import model_options, options
from edgeproof.cli.file_options import FILE_FLAGS, FUNDING_FLAGS, data_for, funding_of
from edgeproof.cli.output import show_result, show_saved, working
from edgeproof.reports.documents.encoding import Document
from edgeproof.reports.saving import save_report
from edgeproof.reports.views.proposal import advice, confirmation_report, proposal_report, proposals_table, standing
from edgeproof.reports.wording import changes_text, plain
from edgeproof.storage.home import command_line

app = typer.Typer(no_args_is_help=True, help="See, approve or reject the fixes that reviews propose.")


def _person(name: str) -> str:
    try:
        return plain(name) or getpass.getuser()
    except (KeyError, OSError):  # as in a container whose user has no name
        return "unknown"


By = Annotated[
    str, typer.Option(metavar="NAME", callback=_person, help="Who, for the audit trail.", show_default="your login")
]
Reason = Annotated[str, typer.Option(metavar="TEXT", callback=plain, help="Why, for the audit trail.")]
_Number = Annotated[int, typer.Argument(metavar="ID", help="As `proposals list` shows it.")]


def next_commands(proposal: Document | None, home: Path, *verbs: str) -> list[str]:
    """Those of `verbs` that can be used on it now."""
    if not proposal or proposal["status"] not in proposals.WAITING:
        return []
    allowed = (verb for verb in verbs if verb != "approve" or proposal["status"] == "pending")
    return [command_line(home, "proposals", verb, proposal["id"]) for verb in allowed]


def show_commands(commands: list[str]) -> None:
    # Not through Rich, which would fold a long one.
    if commands:
        typer.echo("".join(f"\n   {command}" for command in commands))


@app.command("list")
def list_proposals(
    everything: Annotated[bool, typer.Option("--all", help="Also those that are decided, expired or void.")] = False,
    as_json: options.Json = False,
    home: options.Home = options.DEFAULT_HOME,
) -> None:
    """List the proposals that wait."""
    with AgentStore(home) as store:
        found = proposals.listed(store, waiting_only=not everything)
    empty = "There are no proposals." if everything else "No proposal is waiting. --all shows earlier ones."
    show_result(as_json, {"proposals": found}, proposals_table(found) if found else empty)


@app.command("show")
def show_proposal(
    number: _Number, out: options.Out = None, as_json: options.Json = False, home: options.Home = options.DEFAULT_HOME
) -> None:
    """Show a proposal: the evidence, the analysis, the change, both backtests and the checks."""
    with AgentStore(home) as store:
        proposal = proposals.proposal(store, number)
    show_result(as_json, proposal, proposal_report(proposal))
    if not as_json:
        show_commands(next_commands(proposal, home, "approve", "reject"))
    if out:
        show_saved(save_report(proposal_report(proposal), {"proposal.json": proposal}, out), as_json)


@app.command()
@options.with_flags(options.TRADING_FLAGS, FUNDING_FLAGS, model_options.MODEL_FLAGS, FILE_FLAGS)
def confirm(
    context: typer.Context,
    number: _Number,
    data: options.Data = None,
    symbol: options.Symbol = None,
    by: By = "",
    as_json: options.Json = False,
    home: options.Home = options.DEFAULT_HOME,
) -> None:
    """Judge a proposal on the sealed dates, or on those after the last trial. It still waits for your decision."""
    terms = {**options.settings_of(context), "model": model_options.model_of(context), "funding": funding_of(context)}
    with AgentStore(home) as store, working("Confirming"):
        files = data_for(context, proposals.proposal(store, number)["gate"]["kind"])
        confirm_proposal(store, number, files, by=by, symbol=symbol, **terms)
        proposal = proposals.proposal(store, number)
    show_result(as_json, proposal, confirmation_report(proposal))
    if not as_json:
        show_commands(next_commands(proposal, home, "approve", "reject"))


@app.command()
def approve(
    number: _Number,
    reason: Reason = "",
    by: By = "",
    as_json: options.Json = False,
    home: options.Home = options.DEFAULT_HOME,
) -> None:
    """Make a proposal's fix the agent's rules."""
    with AgentStore(home) as store:
        acted = proposals.approve(store, number, by=by, reason=reason)
        proposal = proposals.proposal(store, number)
    _show_decision(proposal, acted, as_json)
    if acted and not as_json:
        typer.echo(f"The advice was: {advice(proposal)}")
        typer.echo(f"{proposal['agent']} has new rules. {changes_text(proposal['changes'])}\nTo undo it:")
        show_commands([command_line(home, "agent", "rollback", proposal["agent"])])


@app.command()
def reject(
    number: _Number,
    reason: Reason = "",
    by: By = "",
    as_json: options.Json = False,
    home: options.Home = options.DEFAULT_HOME,
) -> None:
    """Turn a proposal down. The rules stay as they are."""
    with AgentStore(home) as store:
        acted = proposals.reject(store, number, by=by, reason=reason)
        _show_decision(proposals.proposal(store, number), acted, as_json)


@app.command()
def trial(
    number: _Number,
    reason: Reason = "",
    by: By = "",
    as_json: options.Json = False,
    home: options.Home = options.DEFAULT_HOME,
) -> None:
    """Have the worker try a proposal on new data first. It is offered again when the trial ends."""
    with AgentStore(home) as store:
        proposals.request_forward_trial(store, number, by=by, reason=reason)
        _show_decision(proposals.proposal(store, number), True, as_json)


def _show_decision(proposal: Document, acted: bool, as_json: bool) -> None:
    text = f"Proposal {proposal['id']}{'' if acted else ' was decided already'}. {standing(proposal)}"
    show_result(as_json, {**proposal, "acted": acted}, text)
