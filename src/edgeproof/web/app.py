"""Puts the web app together."""

import threading
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from edgeproof.agents.store import Clock, wall_clock
from edgeproof.agents.workspace import Workspace
from edgeproof.errors import EdgeproofError
from edgeproof.web import api, editor, pages, rendering
from edgeproof.web.guards import Guards, check_access
from edgeproof.web.settings import WebSettings
from edgeproof.web.site import Site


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
    slots = threading.Semaphore(settings.web_backtests_at_once)
    app.state.site = Site(workspace, settings, clock, token, is_demo, slots)
    for router in (api.router, pages.router, editor.router, rendering.router):
        app.include_router(router)
    for kind in (HTTPException, RequestValidationError, EdgeproofError):
        app.add_exception_handler(kind, _refusal)
    app.add_middleware(Guards, host=host, token=token, settings=settings, refuse=_refusal)
    return app


def _refusal(request: Request, error: Exception) -> Response:
    """One message: as JSON for the API, and as a page for a browser."""
    status, message, headers = 422, str(error), None
    if isinstance(error, HTTPException):
        status, message, headers = error.status_code, error.detail, error.headers
    elif isinstance(error, RequestValidationError):
        first = error.errors()[0]
        message = f"{'.'.join(map(str, first['loc'])).removeprefix('body.')}: {first['msg']}."
        if tuple(first["loc"]) == ("body",):
            message = "Send a JSON object, with the header `Content-Type: application/json`."
    response: Response
    if request.scope["path"].startswith(("/api/", "/openapi.json")):
        response = api.Json({"detail": message}, status)
    elif status == 401:
        then = request.scope["path"] if request.method == "GET" else "/"
        response = rendering.bare_page("login.html", status=status, wrong=False, then=then)
    else:
        response = rendering.bare_page("problem.html", status=status, code=status, message=message)
    response.headers.update(headers or {})
    return response
