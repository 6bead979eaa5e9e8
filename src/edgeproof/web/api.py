"""What the API's routes share, and its own page. Its documents are those that the command line prints with --json."""

import json
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from edgeproof.reports.documents.encoding import json_safe
from edgeproof.web.rendering import page
from edgeproof.web.site import ThisSite

router = APIRouter(include_in_schema=False)


class Json(JSONResponse):
    def render(self, content: Any) -> bytes:
        # In ASCII, since a token's name need not be valid Unicode.
        return json.dumps(json_safe(content), allow_nan=False).encode()


class Problem(BaseModel):
    detail: str


_PROBLEMS = {
    404: "There is no such agent, proposal, run or job.",
    409: "The proposal has expired, is void, is on trial or was decided otherwise.",
    413: "The upload is larger than web_max_upload_bytes.",
    422: "A value is wrong. The message names it and the mend.",
    429: "Too many jobs are running. Retry-After says how many seconds to wait.",
    504: "The job took too long, and was stopped.",
}


def problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": Problem, "description": _PROBLEMS[status]} for status in statuses}


def wants_job(request: Request) -> bool:
    """Whether it asks, as RFC 7240 has it, for an answer before the work is done. The pages' script does."""
    return "respond-async" in request.headers.get("prefer", "").lower()


def api_router() -> APIRouter:
    return APIRouter(prefix="/api", responses=problems(422))


@router.get("/docs")
def api_docs(site: ThisSite, request: Request) -> Response:
    return page(site, "docs.html", api=request.app.openapi(), base=str(request.base_url))
