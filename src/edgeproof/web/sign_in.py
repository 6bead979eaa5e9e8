"""Signing in with the access token, and out again."""

import re
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import RedirectResponse

from edgeproof.web.guards import COOKIE, same_secret, session_of
from edgeproof.web.rendering import bare_page
from edgeproof.web.site import ThisSite

# A browser takes //name for another site.
_OWN_PAGE = re.compile(r"(/|(/\w[\w.-]*)+)(\?[!-~]*)?", re.ASCII)

router = APIRouter(include_in_schema=False)


@router.post("/login")
def log_in(
    site: ThisSite, request: Request, token: Annotated[str, Form()] = "", then: Annotated[str, Form()] = "/"
) -> Response:
    response = RedirectResponse(then if _OWN_PAGE.fullmatch(then) else "/", 303)
    if site.token:
        if not same_secret(token.strip(), site.token):
            return bare_page("login.html", status=401, wrong=True, then=then)
        response.set_cookie(COOKIE, session_of(site.token), httponly=True, secure=request.url.scheme == "https")
    return response


@router.post("/logout")
def log_out() -> Response:
    response = RedirectResponse("/login", 303)
    response.delete_cookie(COOKIE)
    return response


@router.get("/login")
def login_form() -> Response:
    return bare_page("login.html", status=200, wrong=False, then="/")
