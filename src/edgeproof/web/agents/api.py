"""The API of agents and proposals."""

from fastapi import HTTPException
from pydantic import BaseModel, Field

from edgeproof.agents.documents import agent_document, agent_summary
from edgeproof.agents.reconciling import real_record
from edgeproof.agents.reconciling.comparing import RealSide, line_up
from edgeproof.agents.reconciling.document import reconciliation
from edgeproof.agents.reconciling.reference import paper_reference
from edgeproof.agents.review import proposals
from edgeproof.market.clock import parse_time
from edgeproof.web.agents.actions import Decision, Signature, Switch, decide_proposal, set_paused
from edgeproof.web.api import Json, Problem, api_router, problems
from edgeproof.web.site import ThisSite, refused_as

router = api_router()


@router.get("/agents", tags=["Agents"])
def list_agents(site: ThisSite) -> Json:
    """Every agent, with its version, its closed trades and the proposal that waits."""
    with site.store() as store:
        return Json({"agents": [agent_summary(store, name) for name in store.names()]})


@router.get("/agents/{name}", tags=["Agents"], responses=problems(404))
def show_agent(site: ThisSite, name: str) -> Json:
    """Its rules, how_it_improves and shadows, and its paper record under the keys of a backtest."""
    with site.store() as store:
        with refused_as(404):
            store.agent(name)
        return Json(agent_document(store, name))


class PostedFills(BaseModel, extra="forbid"):
    fills: list[real_record.PostedFill] = Field(
        min_length=1,
        max_length=real_record.MOST_AT_ONCE,
        description="Each has id, time, symbol, side, price and quantity, and optionally fee.",
    )


@router.post(
    "/agents/{name}/fills",
    tags=["Agents"],
    responses=problems(404) | {409: {"model": Problem, "description": "A fill differs from the one with its id."}},
)
def post_fills(site: ThisSite, name: str, posted: PostedFills) -> Json:
    """Stores your bot's real fills, all or none. A repeat is ignored."""
    with site.store() as store:
        with refused_as(404):
            name = store.agent(name).name
        try:
            return Json(real_record.add_fills(store, name, posted.fills))
        except real_record.FillConflictError as error:
            raise HTTPException(409, str(error)) from error


@router.get("/agents/{name}/reconciliation", tags=["Agents"], responses=problems(404))
def reconcile(
    site: ThisSite, name: str, start: str | None = None, end: str | None = None, currency: str | None = None
) -> Json:
    """The posted fills against the paper record: the gap, its parts, and the measured costs."""
    with site.store() as store:
        with refused_as(404):
            agent = store.agent(name)
        contents = real_record.posted_contents(store, agent.name, currency)
        first, last = (parse_time(time, key) if time else None for key, time in (("start", start), ("end", end)))
        real = RealSide(contents.name, contents.chosen, first, last)
        return Json(reconciliation(site.workspace, store, agent, real, line_up(paper_reference(store, agent), real)))


@router.post("/agents/{name}/{switch}", tags=["Agents"], responses=problems(404))
def pause_or_resume(site: ThisSite, name: str, switch: Switch, signature: Signature | None = None) -> Json:
    """A paused agent opens nothing, and its exits keep working."""
    return Json(set_paused(site, name, switch, signature or Signature()))


@router.get("/proposals", tags=["Proposals"])
def list_proposals(site: ThisSite, all: bool = False) -> Json:
    """Those that wait, the newest first. With all=true, also those that are decided, expired or void."""
    with site.store() as store:
        return Json({"proposals": proposals.listed(store, waiting_only=not all)})


@router.get("/proposals/{number}", tags=["Proposals"], responses=problems(404))
def show_proposal(site: ThisSite, number: int) -> Json:
    """The evidence, the analysis, the change, both backtests, the checks and the time left."""
    with site.store() as store, refused_as(404):
        return Json(proposals.proposal(store, number))


@router.post("/proposals/{number}/{decision}", tags=["Proposals"], responses=problems(404, 409))
def decide(site: ThisSite, number: int, decision: Decision, signature: Signature | None = None) -> Json:
    """Approves it, rejects it, or starts its forward trial. Approving or rejecting again gives acted=false."""
    return Json(decide_proposal(site, number, decision, signature or Signature()))
