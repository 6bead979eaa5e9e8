"""The job of a backtest, and what it keeps so that the run can be confirmed."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

from pydantic import BaseModel

from edgeproof.agents.live.feeds import family_of
from edgeproof.agents.reconciling.reference import own_settings
from edgeproof.agents.store import AgentStore
from edgeproof.agents.workspace import Workspace
from edgeproof.errors import InputError
from edgeproof.execution.settings import Settings
from edgeproof.notices import Notice
from edgeproof.reports.saving import save
from edgeproof.results.builder import with_warnings
from edgeproof.strategies.backtest import Backtest
from edgeproof.strategies.base import Definition
from edgeproof.web.backtests.request import BacktestRequest, completed, strategy_for
from edgeproof.web.data.catalogue import as_data, catalogue
from edgeproof.web.jobs.running import WebJob
from edgeproof.web.jobs.task import JobOutcome, Work, saved_run
from edgeproof.web.runs.saved import DRAFT, RERUN, keep_note, runs_folder
from edgeproof.web.site import Site

UNCHECKED = Notice(
    "entry_filter_left_out",
    "The agent's pre-trade check was left out, so this run takes entries that the agent might veto.",
)


class Rerun(BaseModel):
    """A run's rules and code as they were, whatever has since happened to its agent or its file."""

    format_version: Literal[1] = 1
    request: BacktestRequest
    owner: str | None
    definition: Definition


def start_backtest(site: Site, request: BacktestRequest, owner: str | None, draft: BaseModel | None = None) -> WebJob:
    """It runs on the terms of the agent `owner`. `draft` is the form that it came from."""
    task = BacktestTask(completed(site, request, owner), owner, draft)
    return site.jobs.start(f"Backtest {request.name or request.agent or request.strategy or ''}".strip(), task)


def terms_of(
    workspace: Workspace, store: AgentStore, request: BacktestRequest, owner: str | None, kind: str
) -> dict[str, Any]:
    """The data, the costs and the cash, as keywords of a backtest."""
    agent = store.agent(owner) if owner else None
    # At lower costs than its paper account pays, any edit to an agent would look like an improvement.
    terms = own_settings(workspace, store, agent) if agent else workspace.settings(Settings)
    if request.cash:
        terms["cash"] = request.cash
    if agent and agent.live.funding:
        terms["funding"] = agent.live.funding.source()
    if (family := family_of(kind)) != "candles":
        return terms | {"data": getattr(workspace, family)}
    return terms | {"data": as_data(catalogue(workspace).candles(request.symbols, request.interval, request.market))}


@dataclass(frozen=True)
class BacktestTask:
    request: BacktestRequest
    owner: str | None
    draft: BaseModel | None

    def run(self, work: Work) -> JobOutcome:
        workspace, request, out = work.workspace, self.request, runs_folder(work.workspace) / work.id
        work.report("Reading the data", None)
        with AgentStore(workspace.folder) as store:
            strategy = strategy_for(workspace, store, request)
            terms = terms_of(workspace, store, request, self.owner, strategy.kind)
            has_check = self.owner and store.agent(self.owner).live.check
        # Rules that cannot be stored still run. They only cannot be confirmed from here.
        rerun = None
        with suppress(InputError):
            rerun = Rerun(request=request, owner=self.owner, definition=strategy.definition())
        period = request.model_dump(include={"start", "end", "days"})
        job = Backtest(strategy, home=workspace.folder, origin="web", **period, **terms)
        run = job.run(lambda done_pct: work.report("Backtesting", done_pct))
        work.report("Writing the report", None)
        for name, note in ((RERUN, rerun), (DRAFT, self.draft)):
            if note:
                keep_note(out, name, note)
        run = replace(run, strategy=request.name or run.strategy)
        save(with_warnings(run, UNCHECKED) if has_check else run, out)
        return saved_run(work.id)
