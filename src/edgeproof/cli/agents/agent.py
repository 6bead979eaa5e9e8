"""`edgeproof agent`"""

from pathlib import Path
from typing import Annotated

import typer

from edgeproof.agents import documents, history
from edgeproof.agents.agent import Agent, LiveTerms
from edgeproof.agents.store import AgentStore
from edgeproof.cli import model_options, options
from edgeproof.cli.agents import agent_live, reconcile
from edgeproof.cli.agents.agent_live import Name
from edgeproof.cli.agents.proposals import By, Reason, show_commands
from edgeproof.cli.backtesting import gate
from edgeproof.cli.file_options import FILE_FLAGS, FUNDING_FLAGS, file_of, funding_of
from edgeproof.cli.freqtrade_options import CONFIG_FLAG, config_of, version_of
from edgeproof.cli.output import show, show_json, show_result, warn, working
from edgeproof.cli.result_options import STRATEGY_FLAG
from edgeproof.errors import EdgeproofError, InputError, validated
from edgeproof.execution.settings import Settings
from edgeproof.llm.settings import ModelSettings
from edgeproof.reports.rules_files import Format, rules_text, save_rules
from edgeproof.reports.views.agent import agent_report, agents_table, history_sentence
from edgeproof.reports.wording import changes_text, counted, plain
from edgeproof.storage.home import command_line
from edgeproof.strategies.base import Definition
from edgeproof.strategies.freqtrade.strategy import FreqtradeStrategy
from edgeproof.strategies.loading import load_strategy
from edgeproof.validation.gate.runner import GateSettings

app = typer.Typer(no_args_is_help=True, help="Keep a strategy's rules, versions and trades, for reviews.")


_Data = Annotated[
    list[Path] | None, typer.Option("--data", metavar="PATH", help="Take its trades from a backtest on this.")
]
_Trades = Annotated[Path | None, typer.Option(metavar="FILE", help="Take them from your bot's or exchange's trades.")]
_MODEL_FLAGS_NOT_KEPT = (
    "The agent keeps --model and --base-url, but no other flag for models, such as --budget or --offline. "
    "To limit the worker's calls, set budget_usd and max_calls in edgeproof.toml."
)
_ONE_SOURCE = "An agent's trades come from --data PATH or from --trades FILE. Give one of them."


@app.command()
@options.with_flags(
    options.TRADING_FLAGS,
    FUNDING_FLAGS,
    model_options.MODEL_FLAGS,
    agent_live.LIVE_FLAGS,
    CONFIG_FLAG,
    STRATEGY_FLAG,
    FILE_FLAGS,
)
def add(
    context: typer.Context,
    name: Name,
    rules: gate.Rules,
    cash: options.Cash = None,
    data: _Data = None,
    trades: _Trades = None,
    by: By = "",
    as_json: options.Json = False,
    home: options.Home = options.DEFAULT_HOME,
    policy: gate.PolicyFlag = None,
    locked: gate.Locks = None,
) -> None:
    """Add an agent. Its rules, with their code or prompt, are copied into the workspace."""
    if data and trades:
        raise InputError(_ONE_SOURCE)
    policy = GateSettings(**options.settings_of(context, GateSettings)).policy
    with working("Adding"), AgentStore(home) as store:
        strategy = load_strategy(rules, config_of(context))
        settings = strategy.default_settings() | options.settings_of(context)
        cash = validated(Settings, settings, where=name, what="setting").cash
        costs = {key: settings[key] for key in strategy.default_settings() | options.flags_of(context, Settings)}
        costs.pop("cash", None)
        own = strategy.live_terms() if isinstance(strategy, FreqtradeStrategy) else {}
        live = agent_live.live_terms(context, strategy.kind, LiveTerms(settings=costs, **own))
        symbol = live.symbols[0] if len(live.symbols) == 1 else None
        agent = store.add(name, strategy, by=by, cash=cash, policy=policy, locked=locked or (), live=live)
        try:
            if data or trades:
                _import(context, store, agent, data, trades, symbol)
        except EdgeproofError:
            again = command_line(home, "agent", "import", name)
            typer.echo(f"Added {name}, but without its trades. Mend this, then use `{again}`.", err=True)
            raise
        summary = documents.agent_summary(store, name)
    if options.flags_of(context, ModelSettings).keys() - {"model", "base_url"}:
        warn([_MODEL_FLAGS_NOT_KEPT])
    if as_json:
        show_json(summary)
    else:
        typer.echo(f"Added. {history_sentence(summary)} Next:")
        paths = [word for path in data or [Path("PATH")] for word in ("--data", path)]
        show_commands([command_line(home, "review", name, *paths, *(["--symbol", symbol] if symbol else []))])


@app.command("import")
@options.with_flags(options.TRADING_FLAGS, FUNDING_FLAGS, model_options.MODEL_FLAGS, STRATEGY_FLAG, FILE_FLAGS)
def import_trades(
    context: typer.Context,
    name: Name,
    data: _Data = None,
    trades: _Trades = None,
    symbol: options.Symbol = None,
    as_json: options.Json = False,
    home: options.Home = options.DEFAULT_HOME,
) -> None:
    """Add to an agent's trades. Those that it already has are passed over."""
    if bool(data) == bool(trades):
        raise InputError(_ONE_SOURCE)
    with working("Importing"), AgentStore(home) as store:
        added = _import(context, store, store.agent(name), data, trades, symbol)
        summary = documents.agent_summary(store, name)
    text = f"Imported {counted(added, 'new trade')}. {history_sentence(summary)}"
    show_result(as_json, {**summary, "imported": added}, text)


def _import(
    context: typer.Context,
    store: AgentStore,
    agent: Agent,
    data: list[Path] | None,
    trades: Path | None,
    symbol: str | None,
) -> int:
    if trades:
        file, strategy = file_of(context, trades), context.params["strategy"]
        added, warnings = history.import_file(store, agent, file, symbol=symbol, strategy=strategy)
        warn(warnings)
        return added
    model, settings = model_options.model_of(context), options.settings_of(context)
    return history.import_backtest(
        store,
        agent,
        [file_of(context, path) for path in data or ()],
        symbol=symbol,
        funding=funding_of(context),
        model=model,
        **settings,
    )


@app.command("list")
def list_agents(as_json: options.Json = False, home: options.Home = options.DEFAULT_HOME) -> None:
    """List the workspace's agents."""
    with AgentStore(home) as store:
        agents = [documents.agent_summary(store, name) for name in store.names()]
    empty = f"There are no agents. Add one: {command_line(home, 'agent', 'add', 'NAME', 'RULES')}"
    show_result(as_json, {"agents": agents}, agents_table(agents) if agents else empty)


@app.command("show")
def show_agent(name: Name, as_json: options.Json = False, home: options.Home = options.DEFAULT_HOME) -> None:
    """Show an agent's rules, and how it improves."""
    with AgentStore(home) as store:
        document = documents.agent_document(store, name)
    if as_json:
        show_json(document)
    else:
        show(agent_report(document))
        warn(document.get("warnings", ()))


@app.command()
@options.with_flags(CONFIG_FLAG)
def update(
    context: typer.Context,
    name: Name,
    rules: gate.Rules,
    reason: Reason = "",
    by: By = "",
    as_json: options.Json = False,
    home: options.Home = options.DEFAULT_HOME,
) -> None:
    """Change an agent's rules yourself, without the gate. A waiting proposal becomes void."""
    with AgentStore(home) as store:
        with working("Updating"):
            definition = version_of(context, store.agent(name), rules).definition()
            agent = store.change_rules(name, definition, by=by, reason=reason or "updated")
        _show_version(store, agent, as_json)


@app.command()
def rollback(
    name: Name,
    to: Annotated[int | None, typer.Option(metavar="N", help="The version.", show_default="the previous one")] = None,
    reason: Reason = "",
    by: By = "",
    as_json: options.Json = False,
    home: options.Home = options.DEFAULT_HOME,
) -> None:
    """Bring back earlier rules, as a new version. A waiting proposal becomes void."""
    with AgentStore(home) as store:
        with working("Rolling back"):
            agent = store.rollback(name, to, by=by, reason=reason)
        _show_version(store, agent, as_json)


def _show_version(store: AgentStore, agent: Agent, as_json: bool) -> None:
    changes = documents.how_it_improves(store, agent.name)[-1]["changes"]
    text = f"{agent.name} is now at version {agent.version}. {changes_text(changes)}"
    show_result(as_json, {**documents.agent_summary(store, agent.name), "changes": changes}, text)


@app.command()
def export(
    name: Name,
    form: Annotated[
        Format,
        typer.Option("--format", help="freqtrade is its parameter file. --json also chooses json, without --out."),
    ] = "toml",
    version: Annotated[int | None, typer.Option(metavar="N", help="This version.", show_default="the latest")] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write them here, with their code or prompt.")] = None,
    as_json: options.Json = False,
    home: options.Home = options.DEFAULT_HOME,
) -> None:
    """Print an agent's rules, for your bot or for the next fix."""
    with AgentStore(home) as store:
        agent = store.agent(name)
        definition = agent.definition if version is None else store.version(agent.name, version)
        kept = [store.version(agent.name, number) for number in range(1, agent.version + 1)]
        if form == "freqtrade" or (out and "config" in definition.rules):
            with working("Exporting"):
                definition, *kept = (
                    _with_bot_files(store, agent, each, form, quiet=each is not definition)
                    for each in (definition, *kept)
                )
    if form == "freqtrade" and not out:
        typer.echo("".join(definition.files.values()), nl=False)
        return
    if not out:
        typer.echo(rules_text(definition, "json" if as_json else form), nl=False)
        if definition.files:
            typer.echo(plain(f"These rules need {', '.join(definition.files)}, which --out DIR also writes."), err=True)
        return
    rules, *files = map(str, save_rules(agent.name, definition, form, out, kept))
    show_result(as_json, {"rules": rules, "files": files}, plain(f"Wrote {', '.join([rules, *files])}"))


def _with_bot_files(
    store: AgentStore, agent: Agent, definition: Definition, form: Format, *, quiet: bool
) -> Definition:
    """For the format freqtrade, they are its only files."""
    files, warnings = store.strategy(agent.name, definition).bot_files()
    if not quiet:
        if not files:
            raise InputError(f"{agent.name} is not a freqtrade strategy. Use --format toml or json.")
        warn(warnings)
    return definition._replace(files=files if form == "freqtrade" else {**definition.files, **files})


app.command("set")(agent_live.set_terms)
app.command()(agent_live.pause)
app.command()(agent_live.resume)
app.command()(reconcile.watch)
