"""The page and the API that ask for a verdict."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from edgeproof.errors import InputError
from edgeproof.validation.curves import CASH, HOLD
from edgeproof.web.api import problems
from edgeproof.web.jobs.routes import STARTS_A_JOB, answer
from edgeproof.web.rendering import MOST_LISTED, page
from edgeproof.web.runs.api import first_run
from edgeproof.web.runs.summaries import run_summaries
from edgeproof.web.site import Site, ThisSite
from edgeproof.web.verdicts.judging import CompareTask, ConfirmTask, VerdictRequest, sides_of, why_unconfirmable
from edgeproof.web.verdicts.trials import seal_state

router = APIRouter(tags=["Verdicts"], responses=problems(422))


@router.get("/compare", include_in_schema=False)
def compare_page(site: ThisSite, baseline: str = "", candidate: str = "") -> Response:
    """By default, the newest run against the one before it of the same kind and market."""
    runs = [run for run in run_summaries(site.workspace) if run["type"] == "run"]
    at = next((at for at, run in enumerate(runs) if run["id"] == candidate), 0)
    alike = (run["id"] for run in runs[at + 1 :] if all(run[key] == runs[at][key] for key in ("kind", "market")))
    yardstick = CASH if runs and runs[at]["kind"] == "token_filter" else HOLD  # tokens have no buy-and-hold
    baseline, candidate = baseline or next(alike, yardstick), runs[at]["id"] if runs else ""
    listed = [run for at, run in enumerate(runs) if at < MOST_LISTED or run["id"] in (baseline, candidate)]
    return page(site, "compare.html", runs=listed, seal=seal_state(site), baseline=baseline, candidate=candidate)


@router.post("/compare", include_in_schema=False)
def compare_form(site: ThisSite, request: Request, asked: Annotated[VerdictRequest, Form()]) -> Response:
    return compare(site, request, asked)


@router.post("/confirm", include_in_schema=False)
def confirm_form(site: ThisSite, request: Request, asked: Annotated[VerdictRequest, Form()]) -> Response:
    return confirm(site, request, asked)


@router.post("/api/comparisons", responses=STARTS_A_JOB)
def compare(site: ThisSite, request: Request, asked: VerdictRequest) -> Response:
    """Says whether one run is really better than another, allowing for every trial. The verdict is saved."""
    sides = sides_of(site.workspace, asked)
    return _judged(site, request, "Compare", CompareTask(asked, *sides))


@router.post("/api/confirmations", responses=STARTS_A_JOB)
def confirm(site: ThisSite, request: Request, asked: VerdictRequest) -> Response:
    """Runs the rules of two runs on the sealed dates, and judges them there. Each new question raises the bar."""
    sides = sides_of(site.workspace, asked)
    if problem := why_unconfirmable(*sides):
        raise InputError(problem)
    return _judged(site, request, "Confirm", ConfirmTask(asked, *sides))


def _judged(site: Site, request: Request, verb: str, task: CompareTask | ConfirmTask) -> Response:
    job = site.jobs.start(f"{verb} {task.candidate.name} against {task.baseline.name}", task)
    return answer(request, job, lambda outcome: first_run(site, outcome))
