"""A loopback HTTP server that plays an outside service, and a clock that makes waiting free."""

from __future__ import annotations

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    query: dict[str, str]
    headers: dict[str, str]  # Names are in lower case.
    body: bytes

    @property
    def json(self) -> Any:
        return json.loads(self.body)


@dataclass
class Server:
    """`answer` maps a request to (status, body) or (status, body, headers), and may be swapped at any time.

    A body that is not bytes is sent as JSON. A status of None drops the connection.
    """

    answer: Callable[[Request], tuple]
    url: str = ""
    requests: list[Request] = field(default_factory=list)


@dataclass
class FakeTime:
    """Pass `sleep=fake.sleep, clock=fake.clock`."""

    now: float = 0.0
    sleeps: list[float] = field(default_factory=list)

    def sleep(self, seconds: float) -> None:
        self.sleeps.append(seconds)
        self.now += seconds

    def clock(self) -> float:
        return self.now


@contextmanager
def serve(answer: Callable[[Request], tuple]) -> Iterator[Server]:
    """Runs the server for the block. An exception in `answer` is raised again at its end."""
    server = Server(answer)
    bugs: list[Exception] = []

    class Handler(BaseHTTPRequestHandler):
        def reply(self) -> None:
            url = urlsplit(self.path)
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = {name.lower(): value for name, value in self.headers.items()}
            request = Request(self.command, unquote(url.path), dict(parse_qsl(url.query)), headers, sent)
            server.requests.append(request)
            try:
                status, body, *more = server.answer(request)
            except Exception as error:
                bugs.append(error)
                status, body, more = 400, None, []
            if status is None:
                return
            content = body if isinstance(body, bytes) else json.dumps(body).encode()
            usual = {
                "Content-Type": "application/json",
                "Content-Length": len(content),
                "Date": self.date_time_string(),
            }
            with suppress(ConnectionError):
                self.send_response_only(status)
                for name, value in {**usual, **(more[0] if more and more[0] else {})}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(content)

        do_GET = do_POST = reply  # noqa: N815

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as httpd:
        server.url = f"http://127.0.0.1:{httpd.server_port}"
        thread = threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True)
        thread.start()
        try:
            yield server
        finally:
            httpd.shutdown()
            thread.join()
            if bugs:
                raise bugs[0]
