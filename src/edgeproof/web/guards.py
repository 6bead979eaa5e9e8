"""What a request must pass before any handler sees it."""

import hmac
import ipaddress
import re
from collections.abc import Callable
from dataclasses import dataclass

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from edgeproof.errors import InputError
from edgeproof.web.settings import WebSettings

COOKIE = "edgeproof_session"
SHORTEST_TOKEN = 16
UPLOAD_PATHS = ("/data", "/results", "/api/data", "/api/results")

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d{1,5})?", re.ASCII)
_HEADERS = {
    # Plotly styles its charts inline. No inline script runs, so text that became markup would still be inert.
    b"content-security-policy": b"default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
    b"img-src 'self' data:; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    b"x-content-type-options": b"nosniff",
    b"referrer-policy": b"same-origin",
    b"cross-origin-resource-policy": b"same-origin",
    b"cache-control": b"no-store",
}


def check_access(host: str, token: str | None, settings: WebSettings) -> None:
    """Refuses to start a server that others could reach without a token."""
    make = 'Set EDGEPROOF_TOKEN, for example to what `python -c "import secrets; print(secrets.token_hex())"` prints.'
    if token is None and not _is_loopback(host):
        raise InputError(f"Others could reach {host or 'every address'} and approve changes. {make}")
    if token is None and settings.web_allowed_hosts:
        raise InputError(f"web_allowed_hosts lets others in through a proxy, so it needs an access token. {make}")
    if token is not None and not re.fullmatch(rf"[!-~]{{{SHORTEST_TOKEN},}}", token):
        raise InputError(f"An access token needs {SHORTEST_TOKEN} or more ASCII characters, without spaces. {make}")


def session_of(token: str) -> str:
    """What a browser keeps in place of the token."""
    return hmac.new(token.encode(), b"edgeproof session", "sha256").hexdigest()


def same_secret(given: str, wanted: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), wanted.encode())


@dataclass
class Guards:
    app: ASGIApp
    host: str
    token: str | None
    settings: WebSettings
    refuse: Callable[[Request, Exception], Response]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                own = dict(message["headers"])
                message["headers"] = [*message["headers"], *(pair for pair in _HEADERS.items() if pair[0] not in own)]
            await send(message)

        request = Request(scope, receive)
        try:
            self._check_host(request)
            self._check_origin(request)
            self._check_token(request)
            limited = self._limited(request)
            # An upload goes to disk as it comes. Any other body is measured before a handler can act.
            is_upload = scope["path"] in UPLOAD_PATHS
            unread = [] if is_upload else [{"type": "http.request", "body": await Request(scope, limited).body()}]
        except HTTPException as refusal:
            return await self.refuse(request, refusal)(scope, receive, send_with_headers)
        except ClientDisconnect:
            return None

        async def receive_again() -> Message:
            return unread.pop() if unread else await limited()

        return await self.app(scope, receive_again, send_with_headers)

    def _check_host(self, request: Request) -> None:
        """Another site can point its own name at this machine, but it cannot pose as a bare address."""
        match = _HOST.fullmatch(request.headers.get("host", "").lower())
        name = (match[1] or match[2]) if match else ""
        named = name in {each.lower() for each in (self.host, *self.settings.web_allowed_hosts)}
        if not (name and (named or _is_loopback(name) or (self.token and _address(name)))):
            raise HTTPException(400, "This server does not answer to that name. If it should, set web_allowed_hosts.")

    def _check_origin(self, request: Request) -> None:
        """Browsers say where a POST comes from, and a page cannot change that. Other clients say nothing."""
        if request.method in ("GET", "HEAD"):
            return
        host, origin = request.headers["host"].lower(), request.headers.get("origin")
        elsewhere = origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}")
        if elsewhere or request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
            raise HTTPException(403, "This request came from another site, so nothing was changed.")

    def _check_token(self, request: Request) -> None:
        path = request.scope["path"]
        if self.token is None or path in ("/login", "/logout") or path.startswith("/static/"):
            return
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        by_header = scheme.lower() == "bearer" and same_secret(given, self.token)
        if not (by_header or same_secret(request.cookies.get(COOKIE, ""), session_of(self.token))):
            advice = "Send the access token, as in `Authorization: Bearer TOKEN`."
            raise HTTPException(401, advice, {"WWW-Authenticate": "Bearer"})

    def _limited(self, request: Request) -> Receive:
        """A body is counted as it is read, since it need not declare its length."""
        setting = "web_max_upload_bytes" if request.scope["path"] in UPLOAD_PATHS else "web_max_body_bytes"
        most, received = getattr(self.settings, setting), 0
        too_large = HTTPException(413, f"The request is larger than {most:,} bytes ({setting}).")
        if re.fullmatch(r"[0-9]+", declared := request.headers.get("content-length", "")) and float(declared) > most:
            raise too_large

        async def receive() -> Message:
            nonlocal received
            message = await request.receive()
            if (received := received + len(message.get("body", b""))) > most:
                raise too_large
            return message

        return receive


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def _is_loopback(name: str) -> bool:
    return name == "localhost" or bool((address := _address(name)) and address.is_loopback)
