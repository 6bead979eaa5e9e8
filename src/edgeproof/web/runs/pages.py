"""The pages of saved runs and verdicts."""

from contextlib import suppress

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import FileResponse

from edgeproof.reports.wording import banners
from edgeproof.web.rendering import MOST_LISTED, page
from edgeproof.web.runs import saved
from edgeproof.web.runs.summaries import run_summaries, run_summary
from edgeproof.web.site import ThisSite
from edgeproof.web.verdicts.judging import Sides, sides_of, why_unconfirmable
from edgeproof.web.verdicts.trials import seal_state

router = APIRouter(include_in_schema=False)


@router.get("/runs")
def past_runs(site: ThisSite, q: str = "") -> Response:
    found, jobs = run_summaries(site.workspace, q), [job.document() for job in site.jobs.all()]
    running = [job for job in jobs if job["status"] == "running"]
    # Whoever left a job's page learns here that it failed.
    failed = [job for job in jobs[:1] if job["status"] == "failed"]
    return page(site, "runs.html", q=q, running=running, failed=failed, runs=found[:MOST_LISTED], total=len(found))


@router.get("/runs/{run_id}")
def past_run(site: ThisSite, run_id: str) -> Response:
    folder = saved.run_folder(site.workspace, run_id)
    run = {"id": run_id, **run_summary(folder)}
    sides, obstacle = saved.read_note(folder, saved.SIDES, Sides), "One of its runs has been deleted."
    with suppress(HTTPException):
        obstacle = (sides and why_unconfirmable(*sides_of(site.workspace, sides))) or ""
    return page(
        site,
        "past_run.html",
        run=run,
        body=saved.report_body(folder),
        banners=banners(run["simulated"], run["complete"]),
        editable=(folder / saved.DRAFT).exists(),
        sides=sides,
        obstacle=obstacle,
        seal=seal_state(site),
    )


@router.get("/runs/{run_id}/report.html")
def download_report(site: ThisSite, run_id: str) -> Response:
    return FileResponse(saved.run_folder(site.workspace, run_id) / "report.html", filename=f"{run_id}.html")
