"""Pages from templates, and the few static files that they share."""

from __future__ import annotations

import gzip
import hashlib
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import HTMLResponse
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from edgeproof.agents.review.proposals import expire
from edgeproof.reports.blocks import figure
from edgeproof.reports.gate_view import evidence_sentence, strength
from edgeproof.reports.parts import changes_text, when
from edgeproof.reports.proposal_view import trial_section
from edgeproof.reports.view import SIMULATED
from edgeproof.reports.wording import counted, label, plain, plain_lines, shown
from edgeproof.web.site import Site

_PLOTLY = "plotly.js"
_BUNDLES = {
    "app.css": ("reports/templates/style.css", "web/static/app.css"),
    "app.js": ("reports/templates/tables.js", "web/static/app.js"),
    "charts.js": ("reports/templates/charts.js",),
}

router = APIRouter(include_in_schema=False)


def page(site: Site, template: str, *, status: int = 200, **values: Any) -> HTMLResponse:
    """A page with the count of waiting proposals in its menu."""
    with site.store() as store:
        expire(store)
        waiting = store.db.all("SELECT count(*) FROM proposals WHERE status = 'pending'")[0][0]
    return bare_page(template, status=status, site=site, waiting=waiting, **values)


def bare_page(template: str, *, status: int, **values: Any) -> HTMLResponse:
    """A page that tells nothing of the workspace."""
    text = _environment().get_template(template).render({"site": None, "waiting": 0, **values})
    return HTMLResponse(text.encode(errors="replace"), status)


@router.get("/static/{name}")
def static(request: Request, name: str) -> Response:
    if name != _PLOTLY and name not in _BUNDLES:
        raise HTTPException(404, "There is no such file.")
    zipped = "gzip" in request.headers.get("accept-encoding", "")
    headers = {"Cache-Control": "public, max-age=31536000, immutable", "Vary": "Accept-Encoding"}
    return Response(
        _zipped(name) if zipped else _content(name),
        headers=headers | ({"Content-Encoding": "gzip"} if zipped else {}),
        media_type="text/css" if name.endswith(".css") else "text/javascript",
    )


@cache
def _content(name: str) -> bytes:
    if name == _PLOTLY:
        from plotly.offline import get_plotlyjs

        return str(get_plotlyjs()).encode()
    return b"\n".join(files("edgeproof").joinpath(path).read_bytes() for path in _BUNDLES[name])


@cache
def _zipped(name: str) -> bytes:
    return gzip.compress(_content(name), compresslevel=4)


@cache
def _address(name: str) -> str:
    """It changes with the file, so a browser may keep the file for good."""
    stamp = version("plotly") if name == _PLOTLY else hashlib.sha256(_content(name)).hexdigest()[:12]
    return f"/static/{name}?v={stamp}"


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=ChoiceLoader([PackageLoader("edgeproof.web"), PackageLoader("edgeproof.reports")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    wording = (changes_text, counted, evidence_sentence, figure, label, plain, plain_lines, shown, strength, when)
    environment.globals.update({each.__name__: each for each in (*wording, trial_section)}, static=_address)
    environment.globals["SIMULATED"] = SIMULATED
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment
