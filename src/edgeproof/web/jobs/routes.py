"""The API of jobs, and how any request that starts one is answered."""

from collections.abc import Callable

from fastapi import Request, Response
from fastapi.responses import RedirectResponse

from edgeproof.web.api import Json, api_router, problems, wants_job
from edgeproof.web.jobs.running import WebJob
from edgeproof.web.jobs.task import JobOutcome
from edgeproof.web.site import ThisSite

STARTS_A_JOB = problems(404, 429, 504) | {202: {"description": "With `Prefer: respond-async`: the job, at once."}}

router = api_router()


def answer(
    request: Request, job: WebJob, as_json: Callable[[JobOutcome], Json] = lambda done: Json(done.result)
) -> Response:
    """The job itself if that was asked for. Otherwise it waits, and gives the API the result and a form its page."""
    if wants_job(request):
        return Json(job.document(), 202, {"Location": f"/api/jobs/{job.id}"})
    outcome = job.wait()
    return as_json(outcome) if request.scope["path"].startswith("/api/") else RedirectResponse(outcome.page, 303)


@router.get("/jobs", tags=["Jobs"])
def list_jobs(site: ThisSite) -> Json:
    """The backtests, comparisons, confirmations and uploads that run or lately ran, the newest first."""
    return Json({"jobs": [job.document() for job in site.jobs.all()]})


@router.get("/jobs/{job_id}", tags=["Jobs"], responses=problems(404))
def show_job(site: ThisSite, job_id: str) -> Json:
    """Its status is running, done, failed or cancelled. One that is done has a result, and one that failed a detail."""
    return Json(site.jobs.get(job_id).document())


@router.post("/jobs/{job_id}/cancel", tags=["Jobs"], responses=problems(404))
def cancel_job(site: ThisSite, job_id: str) -> Json:
    """Stops it, and saves no run. One that has ended stays as it is."""
    job = site.jobs.get(job_id)
    job.cancel()
    return Json(job.document())
