"""The API of backtests and saved runs."""

import json

from fastapi import Request, Response

from edgeproof.web.api import Json, api_router, problems
from edgeproof.web.backtests.request import BacktestRequest
from edgeproof.web.backtests.running import start_backtest
from edgeproof.web.backtests.strategy_files import strategy_names
from edgeproof.web.jobs.routes import STARTS_A_JOB, answer
from edgeproof.web.jobs.task import JobOutcome
from edgeproof.web.runs.saved import document_in, run_folder
from edgeproof.web.runs.summaries import run_summaries, run_summary
from edgeproof.web.site import Site, ThisSite

router = api_router()


@router.get("/strategies", tags=["Backtests"])
def list_strategies(site: ThisSite) -> Json:
    """The files in the workspace's strategies folder, and the example."""
    return Json({"strategies": strategy_names(site.workspace)})


@router.post("/backtests", tags=["Backtests"], responses=STARTS_A_JOB)
def backtest(site: ThisSite, request: Request, asked: BacktestRequest) -> Response:
    """Backtests rules on the workspace's data. It answers with the run once that is done and saved."""
    return answer(request, start_backtest(site, asked, asked.agent), lambda outcome: first_run(site, outcome))


@router.get("/runs", tags=["Backtests"])
def list_runs(site: ThisSite, q: str = "") -> Json:
    """The saved runs, the newest first, and under verdicts the comparisons, gates and sweeps. q searches them."""
    found = run_summaries(site.workspace, q)
    runs, verdicts = ([each for each in found if (each["type"] == "run") == wanted] for wanted in (True, False))
    return Json({"runs": runs, "verdicts": verdicts})


@router.get("/runs/{run_id}", tags=["Backtests"], responses=problems(404))
def show_run(site: ThisSite, run_id: str) -> Json:
    """A run's figures, trades, equity curve and warnings, or the document of a saved verdict."""
    folder = run_folder(site.workspace, run_id)
    run_summary(folder)  # refuses one that cannot be read
    document = document_in(folder)
    assert document
    return Json({"id": run_id, **json.loads(document.read_bytes())})


def first_run(site: Site, outcome: JobOutcome) -> Json:
    return show_run(site, outcome.result["runs"][0])


@router.get("/limits", tags=["Backtests"])
def show_limits(site: ThisSite) -> Json:
    """The settings that bound a request."""
    return Json(site.settings.model_dump(exclude={"web_allowed_hosts"}))
