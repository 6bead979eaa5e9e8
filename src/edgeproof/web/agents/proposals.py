"""The pages of proposals."""

from typing import Annotated

from fastapi import APIRouter, Form, HTTPException, Response
from fastapi.responses import RedirectResponse

from edgeproof.agents.review import proposals
from edgeproof.reports.views import agent as agent_view
from edgeproof.reports.views.proposal import evidence_report
from edgeproof.web.agents.actions import Decision, Signature, decide_proposal
from edgeproof.web.rendering import MOST_LISTED, page
from edgeproof.web.site import ThisSite, refused_as

router = APIRouter(include_in_schema=False)


@router.get("/proposals")
def queue(site: ThisSite) -> Response:
    with site.store() as store:
        found = proposals.listed(store)
    earlier = [each for each in found if each["status"] not in proposals.WAITING]
    queued = [each for each in found if each["status"] in proposals.WAITING]
    return page(site, "queue.html", queued=queued, earlier=earlier[:MOST_LISTED])


@router.get("/proposals/{number}")
def proposal(site: ThisSite, number: int) -> Response:
    with site.store() as store, refused_as(404):
        found = proposals.proposal(store, number)
    audit = agent_view.audit_table(found["audit"])
    return page(site, "decision.html", proposal=found, report=evidence_report(found), audit=audit)


@router.post("/proposals/{number}/{decision}")
def decide(
    site: ThisSite, number: int, decision: Decision, signature: Annotated[Signature, Form()], agent: str | None = None
) -> Response:
    """`agent` is the one that the page showed. Since then, the server may have left the demo for another workspace."""
    with site.store() as store, refused_as(404):
        found = proposals.proposal(store, number)
    if agent not in (None, found["agent"]):
        raise HTTPException(409, "That page was from another workspace, so nothing was changed.")
    try:
        decide_proposal(site, number, decision, signature)
    except HTTPException:
        # The second click of a double-click finds the trial already asked for.
        with site.store() as store:
            if decision != "trial" or proposals.proposal(store, number)["status"] != "trial":
                raise
    after = {"approve": f"/agents/{found['agent']}#how-it-improves", "reject": f"/proposals/{number}#decision"}
    return RedirectResponse(after.get(decision, f"/proposals/{number}"), 303)
