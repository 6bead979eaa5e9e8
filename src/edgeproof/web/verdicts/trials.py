"""The page and the API of the ledger of trials and its seal. Only the command line can lift a seal."""

from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, Form, Query, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel, Field

from edgeproof.errors import InputError
from edgeproof.market.clock import iso, parse_time
from edgeproof.market.span import start_of_share
from edgeproof.reports import blocks as b
from edgeproof.reports.documents.trials import holdout_document, trials_document
from edgeproof.reports.views.trials import trials_report
from edgeproof.trials.ledger import TrialLedger
from edgeproof.web.api import Json, problems
from edgeproof.web.data.catalogue import catalogue
from edgeproof.web.rendering import MOST_LISTED, page
from edgeproof.web.site import Site, ThisSite

_SUGGESTED_PCT = 25

router = APIRouter(tags=["Trials"], responses=problems(422))


class SealRequest(BaseModel, extra="forbid"):
    start: str = Field(description="The first sealed moment, in UTC.")


def seal_state(site: Site) -> dict[str, Any]:
    with TrialLedger(site.workspace.folder, create=False) as ledger:
        return holdout_document(ledger)


@router.get("/trials", include_in_schema=False)
def trials_page(site: ThisSite) -> Response:
    with TrialLedger(site.workspace.folder, create=False) as ledger:
        document = trials_document(ledger, MOST_LISTED)
    blocks = list(trials_report(document).blocks)
    if isinstance(newest := blocks[-1], b.ReportTable) and newest.note:
        blocks[-1] = replace(newest, note=f"These are the newest {MOST_LISTED}. /api/trials has more.")
    # One seal serves all the data, so no set should be left with less than three quarters of its own.
    starts = {start_of_share(each.start, each.end, _SUGGESTED_PCT): each for each in catalogue(site.workspace).sets}
    suggested = None
    if starts:
        suggested = {"start": iso(max(starts))[:16].removesuffix("T00:00"), "of": starts[max(starts)].name}
    return page(site, "trials.html", count=document["count"], blocks=blocks, seal=seal_state(site), suggested=suggested)


@router.post("/holdout/seal", include_in_schema=False)
def seal_form(site: ThisSite, asked: Annotated[SealRequest, Form()]) -> Response:
    seal(site, asked)
    return RedirectResponse("/trials", 303)


@router.get("/api/trials")
def list_trials(site: ThisSite, limit: Annotated[int, Query(ge=0, le=100_000)] = 1000) -> Json:
    """What was tried in this workspace, the newest first. Every verdict allows for it."""
    with TrialLedger(site.workspace.folder, create=False) as ledger:
        return Json(trials_document(ledger, limit))


@router.get("/api/holdout")
def show_seal(site: ThisSite) -> Json:
    """What is sealed, and what has seen it."""
    return Json(seal_state(site))


@router.post("/api/holdout/seal")
def seal(site: ThisSite, asked: SealRequest) -> Json:
    """Seals all data from a moment on. A seal can be moved back, but only the command line can lift it."""
    start, sets = parse_time(asked.start, "start"), catalogue(site.workspace).sets
    if sets and start <= (first := min(each.start for each in sets)):
        raise InputError(f"That would seal all the data, which starts at {iso(first)}. Choose a later date.")
    with TrialLedger(site.workspace.folder) as ledger:
        ledger.seal_from(start)
        return Json(holdout_document(ledger))
