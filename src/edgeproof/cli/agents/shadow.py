"""`edgeproof shadow`"""

from pathlib import Path
from typing import Annotated

import typer

from edgeproof.agents.agent import FilterTerms
from edgeproof.agents.shadows import following as shadows
from edgeproof.agents.shadows import scoring
from edgeproof.agents.store import AgentStore
from edgeproof.cli import model_options, options
from edgeproof.cli.agents.proposals import By
from edgeproof.cli.backtesting import ai
from edgeproof.cli.freqtrade_options import CONFIG_FLAG, version_of
from edgeproof.cli.output import show, show_json, show_result, working
from edgeproof.errors import InputError, validated
from edgeproof.reports.views.agent import shadow_section
from edgeproof.reports.wording import plain

app = typer.Typer(no_args_is_help=True, help="Try an entry filter or other rules beside an agent, without trading.")

_NONE = "There are no shadows. Add one with `edgeproof shadow add`."
_Agent = Annotated[str, typer.Argument(metavar="AGENT")]
_AnyAgent = Annotated[str | None, typer.Argument(metavar="[AGENT]", help="Only this agent's.")]
_Name = Annotated[str, typer.Argument(metavar="NAME", help="The shadow's name.")]


def filter_terms(
    model: str | None, prompt: Path | None, adapter: str | None, gate: str | None, min_quality: int
) -> FilterTerms:
    """With whole paths, since the worker may run in another folder."""
    files = {"prompt": prompt, "adapter": adapter, "gate": gate}
    whole = {name: str(Path(file).resolve()) for name, file in files.items() if file}
    return validated(FilterTerms, {"model": model, "min_quality": min_quality, **whole}, where="filter", what="setting")


@app.command()
@options.with_flags(CONFIG_FLAG)
def add(
    context: typer.Context,
    agent: _Agent,
    name: _Name,
    rules: Annotated[str | None, typer.Option(metavar="FILE", help="Other rules, on their own paper account.")] = None,
    wallet_evidence: Annotated[
        bool, typer.Option("--wallet-evidence", help="The built-in filter on a token's buyers.")
    ] = False,
    gate: ai.Gate = None,
    local_only: ai.LocalOnly = False,
    model: model_options.Model = None,
    prompt: ai.Prompt = None,
    adapter: ai.Adapter = None,
    min_quality: ai.MinQuality = 4,
    by: By = "",
    as_json: options.Json = False,
    home: options.Home = options.DEFAULT_HOME,
) -> None:
    """Add a shadow. It follows the agent from its next step on."""
    if sum(map(bool, (rules, wallet_evidence, gate, local_only, model))) != 1:
        raise InputError(
            "Say what the shadow is, with one of --rules, --wallet-evidence, --gate, --local-only or --model."
        )
    if (rules or wallet_evidence) and (prompt or adapter or min_quality != 4):
        raise InputError("--prompt, --adapter and --min-quality do not go with --rules or --wallet-evidence.")
    with working("Adding"), AgentStore(home) as store:
        terms = (
            FilterTerms(gate=shadows.WALLET_EVIDENCE)
            if wallet_evidence
            else filter_terms(model, prompt, adapter, gate, min_quality)
        )
        shadows.add_shadow(
            store, agent, name, version_of(context, store.agent(agent), rules) if rules else terms, by=by
        )
        summary = scoring.shadow_summary(shadows.shadow_row(store, agent, name))
    text = f"Added. Once the worker has run, see how it did: edgeproof shadow score {summary['agent']}"
    show_result(as_json, summary, text)


@app.command("list")
def list_shadows(
    agent: _AnyAgent = None, as_json: options.Json = False, home: options.Home = options.DEFAULT_HOME
) -> None:
    """List shadows."""
    with AgentStore(home) as store:
        rows = [scoring.shadow_summary(row) for row in shadows.shadow_rows(store, agent)]
    lines = [
        plain(f"{row['agent']} {row['name']}: {row['uses']}" + (f". Failing: {row['error']}" if row["error"] else ""))
        for row in rows
    ]
    show_result(as_json, {"shadows": rows}, "\n".join(lines) or _NONE)


@app.command()
def remove(
    agent: _Agent, name: _Name, by: By = "", as_json: options.Json = False, home: options.Home = options.DEFAULT_HOME
) -> None:
    """Remove a shadow and its record. It still counts among those tried."""
    with AgentStore(home) as store:
        shadows.remove_shadow(store, agent, name, by=by)
    show_result(as_json, {"agent": agent, "removed": name}, f"Removed {name}.")


@app.command()
def score(agent: _AnyAgent = None, as_json: options.Json = False, home: options.Home = options.DEFAULT_HOME) -> None:
    """Show how each shadow has done: its good vetoes and missed trades, or its account beside the agent's."""
    with AgentStore(home) as store:
        scores = scoring.shadow_scores(store, agent)
    if as_json:
        show_json({"shadows": scores})
        return
    for each in scores:
        show(shadow_section(each))
        typer.echo()
    if not scores:
        typer.echo(_NONE)
