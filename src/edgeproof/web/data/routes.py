"""The page and the API of a workspace's data, and of uploads."""

from contextlib import ExitStack
from typing import Annotated, Any

from fastapi import APIRouter, File, Request, Response

from edgeproof.errors import InputError
from edgeproof.market.clock import interval_name, iso
from edgeproof.notices import abridged
from edgeproof.reports import blocks as b
from edgeproof.reports.wording import counted, label
from edgeproof.trials.ledger import seal_of
from edgeproof.web.api import Json, problems
from edgeproof.web.data.catalogue import SOURCES, DataSet, catalogue
from edgeproof.web.data.importing import DataImport, ResultImport, UploadedResult
from edgeproof.web.data.uploads import DataOptions, DataUpload, ResultOptions, ResultUpload, new_folder, receive
from edgeproof.web.jobs.routes import STARTS_A_JOB, answer
from edgeproof.web.rendering import page
from edgeproof.web.site import Site, ThisSite

router = APIRouter(tags=["Data"], responses=problems(422))


@router.get("/data", include_in_schema=False)
def data_page(site: ThisSite, job: str = "") -> Response:
    stored = next((each.outcome.result for each in site.jobs.all() if each.id == job and each.outcome), {})
    added = _added(stored) if "series" in stored else []
    warnings = b.warnings(stored.get("warnings", ()))
    return page(site, "data.html", data=_document(site), sources=SOURCES, added=added, warnings=warnings)


@router.get("/api/data")
def list_data(site: ThisSite) -> Json:
    """The candles, history and snapshots in the workspace, with their dates and the share that is sealed."""
    return Json(_document(site))


@router.post("/data", include_in_schema=False)
@router.post("/api/data", responses=STARTS_A_JOB | problems(413))
def upload_data(site: ThisSite, request: Request, upload: Annotated[DataUpload, File()]) -> Response:
    """Adds files to the workspace's data, as `edgeproof data import` does. Send them as multipart/form-data."""
    options = DataOptions(**upload.model_dump(exclude={"files"}))
    with ExitStack() as held:
        names = receive(upload.files, folder := new_folder(held), with_folders=True)
        job = site.jobs.start(f"Import {abridged(names, 3)}", DataImport(folder, names, options), held)
    return answer(request, job)


@router.post("/results", include_in_schema=False)
@router.post("/api/results", responses=STARTS_A_JOB | problems(413))
def upload_results(site: ThisSite, request: Request, upload: Annotated[ResultUpload, File()]) -> Response:
    """Makes a run of each of another tool's results, and answers with their ids. Send them as multipart/form-data."""
    options = ResultOptions(**upload.model_dump(exclude={"files", "equity"}))
    with ExitStack() as held:
        names, equity = receive(upload.files, folder := new_folder(held), with_folders=False), None
        if upload.equity and upload.equity.filename:
            [equity] = receive([upload.equity], folder, with_folders=False)
        if len(names) > 1 and (equity or options.strategy):
            raise InputError("--equity and --strategy are about one file. Leave them out, or send one file at a time.")
        results = [UploadedResult(file=name, equity=equity, options=options) for name in names]
        job = site.jobs.start(f"Import {abridged(names, 3)}", ResultImport(folder, results), held)
    return answer(request, job)


def _document(site: Site) -> dict[str, Any]:
    found, seal = catalogue(site.workspace), seal_of(site.workspace.folder)
    sets = [_described(each, seal) for each in found.sets]
    return {"sealed_from": None if seal is None else iso(seal), "data": sets, "problems": list(found.problems)}


def _described(data: DataSet, seal: int | None) -> dict[str, Any]:
    sealed = 0 if seal is None else (data.end - seal) / max(data.end - data.start, 1)
    return {
        "source": data.source,
        "symbol": data.symbol or None,
        "interval": interval_name(data.interval) if data.symbol else None,
        "start": iso(data.start),
        "end": iso(data.end),
        "simulated": data.simulated,
        "sealed_pct": 100 * min(max(sealed, 0), 1),
    }


def _added(stored: Any) -> list[str]:
    parts = [
        *((f"{each['symbol']} {each['interval']}", "candle", each) for each in stored["series"]),
        *((label(each.get("part", "snapshots")), "row", each) for each in (*stored["history"], *stored["snapshots"])),
    ]
    totals: dict[tuple[str, str], tuple[int, int]] = {}
    for name, unit, each in parts:
        added, total = totals.get((name, unit), (0, 0))
        totals[name, unit] = added + each["added"], total + each[f"{unit}s"]
    return [f"{name}: {counted(new, f'new {unit}')} of {total:,}" for (name, unit), (new, total) in totals.items()]
