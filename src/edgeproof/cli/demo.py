"""`edgeproof demo`"""

from pathlib import Path
from typing import Any

import typer

from edgeproof.agents.documents import review_document
from edgeproof.agents.live.background_jobs import run_replay
from edgeproof.agents.live.messages import LOG
from edgeproof.agents.live.worker import open_worker
from edgeproof.agents.review.confirming import confirm_proposal
from edgeproof.agents.review.loss_review import review
from edgeproof.agents.store import AgentStore
from edgeproof.agents.workspace import WorkerSettings
from edgeproof.ai_filters.export import EntryLog, write_chunk
from edgeproof.ai_filters.train import ai_train
from edgeproof.cli import options
from edgeproof.cli.agents.proposals import next_commands, show_commands
from edgeproof.cli.init import STARTERS
from edgeproof.cli.output import show, show_json
from edgeproof.errors import InputError
from edgeproof.market.clock import DAY, iso
from edgeproof.market.simulation.candles import SIMULATION_START, simulate_candles
from edgeproof.market.simulation.history import as_files, simulate_history, simulated_parquet
from edgeproof.market.simulation.launches import simulate_launches
from edgeproof.reports.documents.ai_filter import filter_document
from edgeproof.reports.documents.gate import gate_document
from edgeproof.reports.documents.run import run_document
from edgeproof.reports.documents.sweep import sweep_document
from edgeproof.reports.saving import save, save_report
from edgeproof.reports.views.demo import demo_report
from edgeproof.reports.views.proposal import review_report
from edgeproof.results.run import Run
from edgeproof.storage.atomic import write_together
from edgeproof.storage.home import command_line
from edgeproof.strategies.backtest import backtest
from edgeproof.strategies.loading import load_strategy
from edgeproof.trials.ledger import FILE_NAME as LEDGER
from edgeproof.trials.ledger import TrialLedger
from edgeproof.validation.gate.judging import gate
from edgeproof.validation.sweeps import sweep
from edgeproof.web.settings import open_workspace

AGENT = "demo-launches"
_DAYS = 5  # to search on, and as many again to seal
_TEMPTING_GRID = {"filters.age_minutes.min": [10, 30, 60, 90], "filters.trades_1h.min": [20, 100, 200]}
_SMALLER = {"position_pct": 2}


def demo(out: options.Out = None, as_json: options.Json = False, home: options.Home = options.DEFAULT_HOME) -> None:
    """Three fixes to a losing strategy, of which one is real, on simulated markets. Needs no network and no key."""
    workspace = open_workspace(home / "demo")
    _start_afresh(workspace.folder)
    launches = workspace.snapshots / "simulated.parquet"
    write_together(launches.parent, {launches.name: simulated_parquet(simulate_launches(2 * _DAYS, edge=True))})
    log, out = EntryLog(), out or workspace.folder / "runs"

    history = simulate_history()
    write_together(workspace.history, as_files(history))
    engine = backtest(STARTERS / "carry.toml", history)
    signal = backtest(STARTERS / "strategy.py", simulate_candles(120), entry_gate=log)
    filtered = ai_train(write_chunk(signal, log, workspace.folder / "datasets"), recent=0)
    tokens, story = _three_fixes(workspace.folder, launches)
    runs, reviewed = [engine, signal, tokens], story["review"]
    # So that the web app has a paper record to show.
    with open_worker(workspace, {}, replayed=[launches]) as worker:
        run_replay(worker, WorkerSettings())

    reports = [save(run, out / run.kind) for run in runs]
    reports += [
        save(filtered, out / "ai-filter"),
        save_report(review_report(reviewed), {"review.json": reviewed}, out / "gate"),
    ]
    if out != workspace.folder / "runs":
        for run in runs:
            save(run, workspace.folder / "runs" / run.kind)
    document: dict[str, Any] = {
        "runs": [run_document(run) for run in runs],
        "ai_filter": filter_document(filtered),
        **story,
        "home": str(workspace.folder),
        "commands": next_commands(reviewed["proposal"], workspace.folder, "show", "approve"),
        "serve": command_line(workspace.folder, "serve"),
        "reports": [str(report.resolve()) for report in reports],
    }
    if as_json:
        show_json(document)
    else:
        show(demo_report(document))
        show_commands(document["commands"])
        typer.echo(f"\nOr decide in the web app: {document['serve']}")
        *others, last = document["reports"]
        typer.echo("\n".join(["", *(f"Report: {report}" for report in others), f"The gate's report: {last}"]))


def _three_fixes(home: Path, launches: Path) -> tuple[Run, dict[str, Any]]:
    """The losing backtest, and the documents of what was tried on it."""
    rules, seal = load_strategy(STARTERS / "rules.toml"), SIMULATION_START + _DAYS * DAY
    with TrialLedger(home) as ledger:
        ledger.seal_from(seal)
    run = backtest(rules, launches, home=home)
    swept = sweep(rules, launches, _TEMPTING_GRID, home=home, workers=1)
    # With the gate's own cash, price impact would give the same rules another return.
    smaller = gate(rules, [], launches, params=_SMALLER, home=home, gate_cash=run.cash)
    with AgentStore(home) as store:
        store.add(AGENT, rules, by="demo")
        result = review(store, AGENT, launches, confirm_flags={"home": home}, gate_cash=run.cash)
        if result.proposal:
            confirm_proposal(store, result.proposal, launches, by="demo")
        reviewed = review_document(store, result)
    # The sealed days have done their job, and the web app's backtests should have all the data.
    with TrialLedger(home) as ledger:
        ledger.open_seal()
    later = [backtest(each, launches, start=iso(seal), home=home).return_pct for each in (swept.winner, rules)]
    return run, {
        "sealed_from": iso(seal),
        "tempting": {**sweep_document(swept), "sealed_return_pct": later[0], "sealed_baseline_return_pct": later[1]},
        "smaller": gate_document(smaller),
        "review": reviewed,
    }


def _start_afresh(folder: Path) -> None:
    """An earlier demo's review would hold this one off for six hours, and its fixes would count as trials."""
    with AgentStore(folder) as store:
        if others := [name for name in store.names() if name != AGENT]:
            raise InputError(
                f"The demo empties {folder}, which holds your agent {others[0]}. Give the demo another --home."
            )
    try:
        for file in (each for name in ("edgeproof.sqlite*", f"{LEDGER}*", LOG) for each in folder.glob(name)):
            file.unlink()
    except OSError as error:
        raise InputError(f"Cannot replace the demo's database in {folder}: {error.strerror}.") from error
