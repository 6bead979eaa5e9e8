"""One backtest for the web app. Arguments: the workspace and the run's folder. The request is on standard input."""

from __future__ import annotations

import json
import os
import sys
from contextlib import redirect_stdout
from pathlib import Path

from edgeproof.agents.feeds import Feeds, family_of
from edgeproof.agents.store import Store
from edgeproof.agents.workspace import Workspace
from edgeproof.errors import EdgeproofError
from edgeproof.reports.files import save
from edgeproof.strategies.backtest import backtest
from edgeproof.trading.run import Run
from edgeproof.trading.settings import Settings
from edgeproof.web.backtests import REFUSED, BacktestRequest, strategy_for


def _run(workspace: Workspace, request: BacktestRequest) -> Run:
    with Store(workspace.folder) as store:
        strategy, agent = strategy_for(store, request), store.agent(request.agent) if request.agent else None
    data = Feeds(workspace).data(agent) if agent else getattr(workspace, family_of(strategy.kind))
    settings = workspace.settings(Settings)
    if cash := request.cash or (agent and agent.cash):
        settings["cash"] = cash
    return backtest(strategy, data, days=request.days, **settings)


def main() -> None:
    home, out = map(Path, sys.argv[1:])
    try:
        with redirect_stdout(sys.stderr):  # a strategy may print
            save(_run(Workspace(home), BacktestRequest(**json.load(sys.stdin))), out)
    except EdgeproofError as error:
        sys.stdout.buffer.write(str(error).encode(errors="replace"))
        sys.exit(REFUSED)


if __name__ == "__main__":
    if hasattr(os, "nice"):
        os.nice(10)  # pages and the worker come first
    main()
