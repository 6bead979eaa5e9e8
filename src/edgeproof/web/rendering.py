"""Pages from templates, and the few static files that they share."""

import gzip
import hashlib
from functools import cache, partial
from importlib.metadata import version
from importlib.resources import files
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import HTMLResponse
from jinja2 import Environment

from edgeproof.agents.review.proposals import expire
from edgeproof.reports.blocks import figure
from edgeproof.reports.render.html import environment, plotly_script
from edgeproof.reports.views.forward_trial import trial_section
from edgeproof.reports.views.proposal import advice, standing
from edgeproof.reports.wording import SIMULATED, changes_text, counted, label, plain, plain_lines, shown, when
from edgeproof.storage.home import command_line
from edgeproof.web.runs.summaries import params_text
from edgeproof.web.site import Site

MOST_LISTED = 300  # rows on one page

_PLOTLY = "plotly.js"
_BUNDLES = {
    "app.css": ("reports/render/templates/style.css", "web/static/app.css", "web/static/workbench.css"),
    "app.js": ("reports/render/templates/tables.js", "web/static/app.js", "web/static/workbench.js"),
    "charts.js": ("reports/render/templates/charts.js", "reports/render/templates/prices.js"),
}

router = APIRouter(include_in_schema=False)


def page(site: Site, template: str, *, status: int = 200, **values: Any) -> HTMLResponse:
    """A page with the count of waiting proposals in its menu. `command` gives a command that can be pasted."""
    with site.store() as store:
        expire(store)
        waiting = store.db.all("SELECT count(*) FROM proposals WHERE status = 'pending'")[0][0]
    command = partial(command_line, site.workspace.folder)
    return bare_page(template, status=status, site=site, waiting=waiting, command=command, **values)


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
        return plotly_script().encode()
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
    pages = environment("edgeproof.web")
    wording = (changes_text, counted, figure, label, params_text, plain, plain_lines, shown, when)
    sentences = (advice, standing, trial_section)
    pages.globals.update({each.__name__: each for each in (*wording, *sentences)}, static=_address, SIMULATED=SIMULATED)
    return pages
