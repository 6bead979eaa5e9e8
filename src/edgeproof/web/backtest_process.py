"""One backtest for the web app. Arguments: the workspace and the run's folder.

Standard input has the request, and the agent whose terms apply.
"""

import json
import os
import sys
from contextlib import redirect_stdout
from pathlib import Path

from edgeproof.agents.live.feeds import Feeds, family_of
from edgeproof.agents.live.paper.accounts import find_account
from edgeproof.agents.store import AgentStore
from edgeproof.agents.workspace import Workspace
from edgeproof.errors import EdgeproofError
from edgeproof.execution.settings import Settings
from edgeproof.notices import Notice
from edgeproof.reports.saving import save
from edgeproof.results.builder import with_warnings
from edgeproof.results.run import Run
from edgeproof.strategies.backtest import backtest
from edgeproof.web.backtests import REFUSED, BacktestRequest, strategy_for
from edgeproof.web.settings import open_workspace

_UNCHECKED = Notice(
    "entry_filter_left_out",
    "The agent's pre-trade check was left out, so this run takes entries that the agent might veto.",
)


def requested_run(workspace: Workspace, request: BacktestRequest, owner: str | None) -> Run:
    with AgentStore(workspace.folder) as store:
        strategy, agent = strategy_for(store, request), store.agent(owner) if owner else None
        account = find_account(store, agent.name) if agent else None
    data = Feeds(workspace).data(agent) if agent else getattr(workspace, family_of(strategy.kind))
    # At lower costs than its paper account pays, any edit to an agent would look like an improvement.
    settings = dict(account.settings) if account else workspace.settings(Settings)
    if cash := request.cash or (agent and agent.cash):
        settings["cash"] = cash
    run = backtest(strategy, data, days=request.days, **settings)
    return with_warnings(run, _UNCHECKED) if agent and agent.live.check else run


def main() -> None:
    home, out = map(Path, sys.argv[1:])
    request, owner = json.load(sys.stdin)
    try:
        with redirect_stdout(sys.stderr):  # a strategy may print
            save(requested_run(open_workspace(home), BacktestRequest(**request), owner), out)
    except EdgeproofError as error:
        sys.stdout.buffer.write(str(error).encode(errors="replace"))
        sys.exit(REFUSED)


if __name__ == "__main__":
    if hasattr(os, "nice"):
        os.nice(10)  # pages and the worker come first
    main()
