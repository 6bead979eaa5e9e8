"""The JSON API. Its documents are those that the command line prints with --json."""

import json
from typing import Any

from fastapi import APIRouter
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from edgeproof.agents.documents import agent_document, agent_summary
from edgeproof.agents.review import proposals
from edgeproof.reports.documents.encoding import json_safe
from edgeproof.web import runs
from edgeproof.web.backtests import BacktestRequest, run_backtest
from edgeproof.web.site import Decision, Signature, Switch, ThisSite, decide_proposal, refused_as, set_paused


class Json(JSONResponse):
    def render(self, content: Any) -> bytes:
        # In ASCII, since a token's name need not be valid Unicode.
        return json.dumps(json_safe(content), allow_nan=False).encode()


class Problem(BaseModel):
    detail: str


_PROBLEMS = {
    404: "There is no such agent, proposal or run.",
    409: "The proposal has expired, is void, is on trial or was decided otherwise.",
    422: "A value is wrong. The message names it and the mend.",
    429: "Too many backtests are running. Retry-After says how many seconds to wait.",
    504: "The backtest took too long, and was stopped.",
}


def _problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": Problem, "description": _PROBLEMS[status]} for status in statuses}


router = APIRouter(prefix="/api", responses=_problems(422))


@router.get("/agents", tags=["Agents"])
def list_agents(site: ThisSite) -> Json:
    """Every agent, with its version, its closed trades and the proposal that waits."""
    with site.store() as store:
        return Json({"agents": [agent_summary(store, name) for name in store.names()]})


@router.get("/agents/{name}", tags=["Agents"], responses=_problems(404))
def show_agent(site: ThisSite, name: str) -> Json:
    """Its rules, how_it_improves and shadows, and its paper record under the keys of a backtest."""
    with site.store() as store:
        with refused_as(404):
            store.agent(name)
        return Json(agent_document(store, name))


@router.post("/agents/{name}/{switch}", tags=["Agents"], responses=_problems(404))
def pause_or_resume(site: ThisSite, name: str, switch: Switch, signature: Signature | None = None) -> Json:
    """A paused agent opens nothing, and its exits keep working."""
    return Json(set_paused(site, name, switch, signature or Signature()))


@router.get("/proposals", tags=["Proposals"])
def list_proposals(site: ThisSite, all: bool = False) -> Json:
    """Those that wait, the newest first. With all=true, also those that are decided, expired or void."""
    with site.store() as store:
        return Json({"proposals": proposals.listed(store, waiting_only=not all)})


@router.get("/proposals/{number}", tags=["Proposals"], responses=_problems(404))
def show_proposal(site: ThisSite, number: int) -> Json:
    """The evidence, the analysis, the change, both backtests, the checks and the time left."""
    with site.store() as store, refused_as(404):
        return Json(proposals.proposal(store, number))


@router.post("/proposals/{number}/{decision}", tags=["Proposals"], responses=_problems(404, 409))
def decide(site: ThisSite, number: int, decision: Decision, signature: Signature | None = None) -> Json:
    """Approves it, rejects it, or starts its forward trial. Approving or rejecting again gives acted=false."""
    return Json(decide_proposal(site, number, decision, signature or Signature()))


@router.post("/backtests", tags=["Backtests"], responses=_problems(404, 429, 504))
def backtest(site: ThisSite, request: BacktestRequest) -> Json:
    """Backtests rules on the workspace's data. It answers with the run once that is done and saved."""
    return show_run(site, run_backtest(site, request))


@router.get("/runs", tags=["Backtests"])
def list_runs(site: ThisSite) -> Json:
    """The saved runs, the newest first."""
    return Json({"runs": runs.run_summaries(site.workspace)})


@router.get("/runs/{run_id}", tags=["Backtests"], responses=_problems(404))
def show_run(site: ThisSite, run_id: str) -> Json:
    """A run's figures, trades, equity curve and warnings."""
    folder = runs.run_folder(site.workspace, run_id)
    runs.run_summary(folder)  # refuses one that cannot be read
    return Json({"id": run_id, **json.loads((folder / "run.json").read_bytes())})


@router.get("/limits", tags=["Backtests"])
def show_limits(site: ThisSite) -> Json:
    """The settings that bound a request."""
    return Json(site.settings.model_dump(exclude={"web_allowed_hosts"}))
