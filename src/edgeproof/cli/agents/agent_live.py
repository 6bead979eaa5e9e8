"""The `edgeproof agent` flags and commands that concern the worker."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from edgeproof.agents.agent import LiveTerms
from edgeproof.agents.documents import agent_summary
from edgeproof.agents.live.feeds import checked_terms
from edgeproof.agents.store import AgentStore
from edgeproof.cli import model_options, options
from edgeproof.cli.agents.proposals import By
from edgeproof.cli.agents.shadow import filter_terms
from edgeproof.cli.backtesting import ai
from edgeproof.cli.file_options import FILE_FLAGS, FUNDING_FLAGS, funding_of
from edgeproof.cli.output import show_result
from edgeproof.errors import InputError
from edgeproof.market.funding import FundingTable
from edgeproof.market.tables.opening import open_table

Name = Annotated[str, typer.Argument(metavar="NAME", help="The agent's name.")]

_flag = options.panel("Running forward")

LIVE_FLAGS: dict[str, Any] = {
    "source": Annotated[
        str | None, _flag("--source", "An exchange or file.py:name for candles; chain or gecko for tokens; or none.")
    ],
    "symbols": Annotated[list[str] | None, _flag("--symbol", "What a signal strategy trades. May be repeated.")],
    "interval": Annotated[str | None, _flag("--interval", "The candles that it trades on.", default="1m")],
    "ai_filter": ai.AiFilterFlag,
    "local_only": ai.LocalOnly,
    "min_quality": Annotated[int | None, _flag("--min-quality", "The filter approves from this, of 5.", default="4")],
    "prompt": ai.Prompt,
    "adapter": ai.Adapter,
    "gate": ai.Gate,
}


def live_terms(context: typer.Context, kind: str, before: LiveTerms) -> LiveTerms:
    """`before`, with what the command's flags change."""
    flags = context.params
    changes = {name: flags[name] for name in ("source", "symbols", "interval", "model", "base_url") if flags[name]}
    if ".py:" in changes.get("source", "").lower():
        changes["source"] = str(Path(changes["source"]).resolve())
    if table := funding_of(context):
        FundingTable(open_table(table))  # refused now, and not only in the worker
        changes["funding"] = asdict(table) | {"path": str(Path(table).expanduser().absolute())}
    terms = LiveTerms.model_validate({**dict(before), **changes})
    if flags["ai_filter"]:
        if not ((local := flags["local_only"] or flags["gate"]) or terms.model):
            raise InputError("--ai-filter needs --model PROVIDER/NAME, or --local-only to score by rules.")
        parts = flags["prompt"], flags["adapter"], flags["gate"], flags["min_quality"] or 4
        terms = terms.model_copy(update={"check": filter_terms(None if local else terms.model, *parts)})
    elif any(flags[name] for name in ("local_only", "min_quality", "prompt", "adapter", "gate")):
        raise InputError(
            "--prompt, --adapter, --gate, --min-quality and --local-only describe a filter. Add --ai-filter."
        )
    return checked_terms(kind, terms)


@options.with_flags(
    LIVE_FLAGS, FUNDING_FLAGS, {"model": model_options.Model, "base_url": model_options.BaseUrl}, FILE_FLAGS
)
def set_terms(
    context: typer.Context,
    name: Name,
    no_filter: Annotated[bool, typer.Option("--no-ai-filter", help="Drop its pre-trade check.")] = False,
    no_funding: Annotated[bool, typer.Option("--no-funding", help="Drop its table of funding rates.")] = False,
    by: By = "",
    as_json: options.Json = False,
    home: options.Home = options.DEFAULT_HOME,
) -> None:
    """Change an agent's source, symbols, funding, model or pre-trade check."""
    with AgentStore(home) as store:
        agent = store.agent(name)
        before = agent.live.model_copy(update={"check": None}) if no_filter else agent.live
        if no_funding:
            before = before.model_copy(update={"funding": None})
        store.set_live(name, live_terms(context, agent.kind, before), by=by)
        show_result(as_json, agent_summary(store, name), "Changed.")


def pause(name: Name, by: By = "", as_json: options.Json = False, home: options.Home = options.DEFAULT_HOME) -> None:
    """Stop an agent's entries. Its exits keep working."""
    with AgentStore(home) as store:
        store.pause(name, True, by=by)
        show_result(as_json, agent_summary(store, name), "Paused. It opens nothing new, and its exits keep working.")


def resume(name: Name, by: By = "", as_json: options.Json = False, home: options.Home = options.DEFAULT_HOME) -> None:
    """Let a paused agent enter again."""
    with AgentStore(home) as store:
        store.pause(name, False, by=by)
        show_result(as_json, agent_summary(store, name), "Resumed.")
