"""Puts the web app together."""

from importlib.metadata import version

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from edgeproof.agents.store import Clock, wall_clock
from edgeproof.agents.workspace import Workspace
from edgeproof.errors import EdgeproofError
from edgeproof.web import api, rendering, sign_in
from edgeproof.web.agents import api as agents_api
from edgeproof.web.agents import pages as agents_pages
from edgeproof.web.agents import proposals
from edgeproof.web.backtests import editor
from edgeproof.web.data import routes as data
from edgeproof.web.guards import Guards, check_access
from edgeproof.web.jobs import routes as jobs
from edgeproof.web.jobs.running import Jobs
from edgeproof.web.refusals import refusal
from edgeproof.web.runs import api as runs_api
from edgeproof.web.runs import pages as runs_pages
from edgeproof.web.settings import WebSettings
from edgeproof.web.site import Site
from edgeproof.web.verdicts import routes as verdicts
from edgeproof.web.verdicts import trials

# In the order in which the API's page lists them.
_ROUTES = (
    *(data, trials, runs_api, verdicts, jobs, agents_api),
    *(editor, runs_pages, agents_pages, proposals, api, sign_in, rendering),
)


def create_app(
    workspace: Workspace,
    *,
    host: str = "127.0.0.1",
    token: str | None = None,
    is_demo: bool = False,
    clock: Clock = wall_clock,
) -> FastAPI:
    """`host` is the address that it will be served on. Any but a loopback address needs a `token`."""
    settings = WebSettings(**workspace.settings(WebSettings))
    check_access(host, token, settings)
    # FastAPI's own documentation pages load their scripts from the internet.
    app = FastAPI(
        title="edgeproof",
        version=version("edgeproof"),
        description="If the server has an access token, send it as `Authorization: Bearer TOKEN`.",
        docs_url=None,
        redoc_url=None,
    )
    app.state.site = Site(workspace, settings, clock, token, is_demo, Jobs(workspace, settings, clock))
    for module in _ROUTES:
        app.include_router(module.router)
    for kind in (HTTPException, RequestValidationError, EdgeproofError):
        app.add_exception_handler(kind, refusal)
    app.add_middleware(Guards, host=host, token=token, settings=settings, refuse=refusal)
    return app
