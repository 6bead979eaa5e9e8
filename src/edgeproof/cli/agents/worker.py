"""`edgeproof worker` and `edgeproof parity`"""

import signal
import threading
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from edgeproof.agents.live.messages import LOG
from edgeproof.agents.live.paper.accounts import find_account
from edgeproof.agents.live.paper.record import account_warnings, paper_run
from edgeproof.agents.live.parity import parity as check_parity
from edgeproof.agents.live.worker import Worker, open_worker
from edgeproof.agents.store import AgentStore
from edgeproof.agents.workspace import WorkerSettings
from edgeproof.cli import options
from edgeproof.cli.agents.agent_live import Name
from edgeproof.cli.output import show_json, show_result, working
from edgeproof.errors import InputError, ServiceError, described, validated
from edgeproof.execution.settings import Settings
from edgeproof.market.clock import iso, parse_time
from edgeproof.notices import Notice
from edgeproof.reports.documents.encoding import with_codes
from edgeproof.reports.wording import counted, plain, plain_lines, shown
from edgeproof.web.settings import open_workspace

_Replay = Annotated[
    list[Path] | None,
    typer.Option("--replay", metavar="PATH", help="Step through recorded data, then exit. May be repeated."),
]


@options.with_flags(options.TRADING_FLAGS)
def worker(
    context: typer.Context,
    replay: _Replay = None,
    start: Annotated[str | None, typer.Option(metavar="TIME", help="Where a replay starts a new agent.")] = None,
    webhook_url: Annotated[
        str | None, typer.Option("--webhook", metavar="URL", help="Post each decision here.")
    ] = None,
    as_json: options.Json = False,
    home: options.Home = options.DEFAULT_HOME,
) -> None:
    """Run every agent forward on a paper account. It places no real orders."""
    from edgeproof.agents.live.background_jobs import run_live, run_replay

    if start and not replay:
        raise InputError("--start is for a replay. A live agent starts now.")
    settings = validated(WorkerSettings, options.settings_of(context, WorkerSettings), where="worker", what="setting")
    # Old decisions reach a bot only when that is asked for on the command line.
    webhook = webhook_url if replay else settings.webhook_url
    first = parse_time(start, "start") if start else None
    validated(Settings, costs := options.settings_of(context), where="worker", what="setting")
    terms: dict[str, Any] = {"replayed": replay or (), "webhook": webhook, "start": first, "on_problem": _say}
    with open_worker(open_workspace(home), costs, **terms) as running:
        warnings = running.ignored_settings()
        if not replay:
            stop = threading.Event()
            signal.signal(signal.SIGTERM, lambda *_: stop.set())
            agents = counted(len(running.store.names()), "agent")
            typer.echo(f"Running {agents} on paper. Decisions go to {home / LOG}. Ctrl-C stops it.", err=True)
            _warn(warnings)
            run_live(running, settings, stop)
            return
        if not running.store.names():
            raise InputError(f"There are no agents in {home}. Add one: edgeproof agent add NAME RULES")
        running.on_problem = lambda problem: None  # a replay tells them at its end
        before = {
            name: account.saved.time for name in running.store.names() if (account := find_account(running.store, name))
        }
        with working("Replaying"):
            warnings += run_replay(running, settings)
        _show_replay(running, before, warnings, as_json)
    if failures := list(running.failures.values()):
        raise typer.Exit(4 if all(isinstance(failure, ServiceError) for failure in failures) else 2)


def _say(problem: str) -> None:
    typer.echo(plain_lines(problem), err=True)


def _warn(warnings: list[Notice]) -> None:
    for warning in warnings:
        typer.echo(f"Warning: {plain_lines(warning)}", err=True)


def _show_replay(running: Worker, before: dict[str, int | None], warnings: list[Notice], as_json: bool) -> None:
    """`before` has the last step of each agent that had an account before this replay."""
    agents: list[dict[str, Any]] = []
    for name in running.store.names():
        run, failure = paper_run(running.store, name), running.failures.get(name)
        figures = {"time": iso(run.end), "return_pct": run.return_pct, "trades": len(run.trades)} if run else {}
        agents.append({"name": name, **figures, "error": failure and described(failure)})
        if failure:
            warnings.append(Notice("agent_stopped", f"{name} stopped: {described(failure)}"))
        elif not running.feeds.paths(running.store.agent(name)):
            warnings.append(Notice("agent_left_alone", f"{name} was left alone: the replayed data is not of its kind."))
        elif account := find_account(running.store, name):
            if account.saved.time == before.get(name):
                why = "was wiped out" if account.saved.wiped_out else "found nothing after its start or its last step"
                warnings.append(Notice("no_step_taken", f"{name} took no step: it {why}."))
            warnings += [warning.about(name) for warning in account_warnings(running.store, account)]
    if as_json:
        show_json(with_codes({"agents": agents, "warnings": warnings}))
        return
    for agent in (agent for agent in agents if "time" in agent):
        result = shown("return_pct", agent["return_pct"])
        typer.echo(f"{agent['name']}: {result} and {counted(agent['trades'], 'trade')}, up to {agent['time']}")
    _warn(warnings)


def parity(
    name: Name,
    data: Annotated[list[Path] | None, typer.Option("--data", metavar="PATH", help="If its data has moved.")] = None,
    as_json: options.Json = False,
    home: options.Home = options.DEFAULT_HOME,
) -> None:
    """Backtest an agent's recorded inputs and rule versions, and list any difference from what it did."""
    with working("Replaying"), AgentStore(home) as store:
        result = check_parity(open_workspace(home), store, name, data or ())
    found = counted(result.difference_count, "difference") if result.differences else "No difference"
    extent = f"{counted(result.steps, 'step')} and {counted(result.trades, 'closed trade')}"
    lines = [f"{found} in {extent} from {result.start}.", *(f"  {plain(line)}" for line in result.differences)]
    if result.steps_without_data:
        lines.append(
            f"The data or the journal for {counted(result.steps_without_data, 'earlier step')} is no longer kept."
        )
    show_result(as_json, asdict(result), "\n".join(lines))
    if result.differences:
        raise typer.Exit(1)
