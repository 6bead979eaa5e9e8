"""A refusal is one plain message: as JSON for the API, and as a page for a browser."""

from collections.abc import Mapping
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from edgeproof.storage.home import with_home
from edgeproof.web.api import Json, wants_job
from edgeproof.web.rendering import bare_page

_NO_PAGE = "There is no page at this address."
_SEND_JSON = "Send a JSON object, with the header `Content-Type: application/json`."


def refusal(request: Request, error: Exception) -> Response:
    path = request.scope["path"]
    is_api = path.startswith(("/api/", "/openapi.json")) or wants_job(request)
    status, message, headers = 422, str(error), None
    if isinstance(error, HTTPException):
        status, message, headers = error.status_code, error.detail, error.headers
    elif isinstance(error, RequestValidationError):
        first = error.errors()[0]
        status, message = (404, _NO_PAGE) if first["loc"][0] == "path" and not is_api else (422, _in_words(first))
    message = _NO_PAGE if message == "Not Found" else with_home(message, request.app.state.site.workspace.folder)
    response: Response
    if is_api:
        response = Json({"detail": message}, status)
    elif status == 401:
        asked_for = f"{path}?{request.scope['query_string'].decode('latin-1')}".removesuffix("?")
        response = bare_page(
            "login.html", status=status, wrong=False, then=asked_for if request.method == "GET" else "/"
        )
    else:
        response = bare_page("problem.html", status=status, code=status, message=message)
    response.headers.update(headers or {})
    return response


def _in_words(problem: Mapping[str, Any]) -> str:
    """One of the validator's findings."""
    kind, (place, *names) = problem["type"], problem["loc"]
    if kind == "json_invalid":
        return f"The body is not valid JSON, from character {names[0] + 1:,} on. {_SEND_JSON}"
    if not names:
        return _SEND_JSON
    name = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in names).lstrip(".")
    if kind == "missing":
        return f"{name} needs a value."
    if kind == "extra_forbidden":
        return f"{name} is not a field of this request. The page /docs lists them."
    # Past a comma, the text of a value that cannot be parsed only says the same in the validator's terms.
    why = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    why = why.partition(",")[0] if kind.endswith("_parsing") else why
    subject = f"{problem['input']!r} in the address is not allowed" if place == "path" else name
    return f"{subject}: {why.replace('a valid integer', 'a whole number').replace('a valid ', 'a ').rstrip('.')}."
