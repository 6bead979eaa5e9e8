"""`edgeproof reconcile` and `edgeproof agent watch`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from edgeproof.agents.agent import Agent
from edgeproof.agents.live.feeds import family_of
from edgeproof.agents.reconciling import real_record
from edgeproof.agents.reconciling.comparing import RealSide, line_up
from edgeproof.agents.reconciling.document import adopt_costs, reconciliation
from edgeproof.agents.reconciling.reference import AgentBacktests, paper_reference
from edgeproof.agents.reconciling.rerun import against_backtest
from edgeproof.agents.store import AgentStore
from edgeproof.agents.watching.backtest import promise_of
from edgeproof.agents.watching.watch import edge_document, start_watch
from edgeproof.cli import model_options, options
from edgeproof.cli.agents.agent_live import Name
from edgeproof.cli.agents.proposals import By, show_commands
from edgeproof.cli.file_options import FILE_FLAGS, data_for, file_of
from edgeproof.cli.output import show_result, show_saved, warn, working
from edgeproof.cli.result_options import RESULT_FLAGS, result_options
from edgeproof.errors import InputError
from edgeproof.interop.results.prices import GivenCandles
from edgeproof.interop.results.reading import ResultReader
from edgeproof.market.clock import MINUTE, parse_time
from edgeproof.reports.saving import save_report
from edgeproof.reports.views.edge import edge_section
from edgeproof.reports.views.reconciliation import reconciliation_report
from edgeproof.storage.home import command_line
from edgeproof.web.settings import open_workspace

_flag = options.panel("Other tools' results")
_FLAGS: dict[str, Any] = RESULT_FLAGS | {
    "data": Annotated[
        list[Path] | None,
        typer.Option("--data", metavar="PATH", help="Compare with a backtest on this. May be repeated."),
    ],
    "start": Annotated[str | None, _flag("--start", "Compare from here, and not from the first real fill.", "TIME")],
    "end": Annotated[str | None, _flag("--end", "Compare up to here, and not up to the last real fill.", "TIME")],
}


@options.with_flags(_FLAGS, FILE_FLAGS, model_options.MODEL_FLAGS)
def reconcile(
    context: typer.Context,
    name: Name,
    path: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="Your real trades. By default, the fills posted to the API.")
    ] = None,
    paper: Annotated[bool, typer.Option("--paper", help="Compare with the paper record, even with --data.")] = False,
    adopt: Annotated[bool, typer.Option("--adopt", help="Make the measured costs the agent's.")] = False,
    within_minutes: Annotated[
        float | None,
        typer.Option(min=0.01, max=10_080, help="Pair entries this far apart.", show_default="two steps, at least 5"),
    ] = None,
    aliases: Annotated[
        list[str] | None, typer.Option("--alias", metavar="REAL=OWN", help="Two names of one symbol. May be repeated.")
    ] = None,
    forget: Annotated[
        bool, typer.Option("--forget", help="Only remove the real fills and trades that are kept.")
    ] = False,
    by: By = "",
    out: options.Out = None,
    as_json: options.Json = False,
    home: options.Home = options.DEFAULT_HOME,
) -> None:
    """Compare real trades with an agent's paper record or backtest, and measure their costs."""
    workspace = open_workspace(home)
    with AgentStore(home) as store:
        agent = store.agent(name)
        if forget:
            if path or adopt:
                raise InputError("--forget goes alone. Reconcile the file afterwards.")
            count = real_record.forget_real(store, agent.name, by=by)
            show_result(as_json, {"forgotten": count}, f"Removed {count:,} real fills and trades.")
            return
        with working("Reconciling"):
            given = result_options(context)
            real = _real_side(context, store, agent, path, given)
            model = {"model": model_options.model_of(context)}
            backtests = AgentBacktests(workspace, store, agent, given["data"], model) if "data" in given else None
            if backtests and not paper:
                lined_up = against_backtest(backtests, real)
            else:
                lined_up = line_up(paper_reference(store, agent), real)
            document = reconciliation(workspace, store, agent, real, lined_up, backtests)
        if path and lined_up.is_the_agents and not real.statement.bar:
            real_record.keep_trades(store, agent.name, lined_up.own_trades)
        try:
            if adopt:
                adopt_costs(store, agent, document, by=by)
                document["adopted"] = True
        finally:
            show_result(as_json, document, reconciliation_report(document, brief=True))
        if document["costs_to_adopt"] and not as_json:
            typer.echo("\nAdopted, from the next step on." if adopt else "\nTo adopt these costs, add --adopt.")
            if adopt and promise_of(store, agent):
                typer.echo("The backtest that its edge is held to has the old costs. To run it again:")
                show_commands([command_line(home, "agent", "watch", agent.name, "--data", "PATH")])
    if out:
        show_saved(save_report(reconciliation_report(document), {"reconciliation.json": document}, out), as_json)


def _real_side(
    context: typer.Context, store: AgentStore, agent: Agent, path: Path | None, given: dict[str, Any]
) -> RealSide:
    flags = context.params
    if path:
        if path.is_dir() and not (path / "run.json").is_file():
            raise InputError(f"{path} is a folder. Name the one file in it that has {agent.name}'s real trades.")
        # Only candles can value a fee that was paid in another coin.
        own = {key: value for key, value in given.items() if key != "data" or family_of(agent.kind) == "candles"}
        contents = ResultReader(**own).contents(file_of(context, path))
    else:
        prices = GivenCandles(given.get("data") if family_of(agent.kind) == "candles" else None)
        contents = real_record.posted_contents(store, agent.name, flags["strategy"], prices)
    aliases = dict(each.partition("=")[::2] for each in flags["aliases"] or ())
    if not all((*aliases, *aliases.values())):
        raise InputError("--alias: write it as REAL=OWN, as in --alias GOLD=XAUUSD.")
    start, end = (parse_time(flags[key], key) if flags[key] else None for key in ("start", "end"))
    within = round(flags["within_minutes"] * MINUTE) if flags["within_minutes"] else None
    return RealSide(contents.name, contents.chosen, start, end, within, aliases)


@options.with_flags(model_options.MODEL_FLAGS, FILE_FLAGS)
def watch(
    context: typer.Context,
    name: Name,
    data: options.Data = None,
    start: options.Start = None,
    end: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="The first moment left out.", show_default="where its record starts"),
    ] = None,
    as_json: options.Json = False,
    home: options.Home = options.DEFAULT_HOME,
) -> None:
    """Backtest an agent's current rules, and hold its forward record to what that makes likely."""
    with AgentStore(home) as store:
        agent, model = store.agent(name), {"model": model_options.model_of(context)}
        with working("Backtesting"):
            backtests = AgentBacktests(open_workspace(home), store, agent, data_for(context, agent.kind), model)
            period = [parse_time(time, key) if time else None for key, time in (("start", start), ("end", end))]
            run = start_watch(backtests, *period)
        edge = edge_document(store, agent)
    show_result(as_json, edge, edge_section(edge))
    warn(run.warnings)
