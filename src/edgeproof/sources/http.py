"""One polite HTTP client for every outside service: time-outs, a rate limit, retries and a size limit."""

import json
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import Any

import httpx

from edgeproof.errors import InputError
from edgeproof.proxies import proxy_options
from edgeproof.retries import Attempt, download_wait, header_time, is_transient, with_retries
from edgeproof.sources.refusals import HttpError, Refusals

MEGABYTE = 1_000_000

# From a reply's status and content to the status that it amounts to, for a service that hides errors in the content.
StatusReader = Callable[[int, bytes], int]


class HttpClient(AbstractContextManager["HttpClient"]):
    """A service at a base address, for one thread. Messages give its name, never the address, which may hold a key."""

    def __init__(
        self,
        name: str,
        base_url: str,
        *,
        calls_per_minute: float | None = None,
        headers: Mapping[str, str] | None = None,
        sleep: Callable[[float], object] = time.sleep,
        clock: Callable[[], float] = time.monotonic,
        attempts: int = 5,
        timeout_seconds: float = 30.0,
        max_megabytes: float = 200.0,
    ) -> None:
        try:
            self._base = httpx.URL(base_url)
        except httpx.InvalidURL:
            self._base = httpx.URL()
        if self._base.scheme not in ("http", "https") or not self._base.host:
            raise InputError(f"The address of {name} must be a URL that starts with http:// or https://.")
        self.name = name
        self.its_time: int | None = None  # The service's own clock, at its latest reply.
        self._headers = {"User-Agent": "edgeproof", **(headers or {})}
        self._sleep, self._clock = sleep, clock
        self._attempts, self._timeout_seconds, self._max_megabytes = attempts, timeout_seconds, max_megabytes
        # Even spacing also keeps to limits that count by the second.
        self._spacing = 60 / calls_per_minute if calls_per_minute else 0.0
        self._free_at = float("-inf")
        self._refusals = Refusals(name, clock)
        self._client: httpx.Client | None = None

    def get(self, path: str = "", params: Mapping[str, Any] | None = None) -> Any:
        return self._parsed(self._call("GET", path, params=params))

    def post(self, path: str, body: Any, status_of: StatusReader | None = None) -> Any:
        return self._parsed(self._call("POST", path, body=body, status_of=status_of))

    def download(self, path: str) -> bytes:
        return self._call("GET", path)

    def charge(self, calls: float) -> None:
        """Counts more against the rate limit, for a service that weighs a call by its size."""
        self._free_at += calls * self._spacing

    def close(self) -> None:
        if self._client is not None:
            self._client.close()
            self._client = None

    def __exit__(self, *_: object) -> None:
        self.close()

    def __del__(self) -> None:
        if hasattr(self, "_client"):
            self.close()

    def _call(
        self,
        method: str,
        path: str,
        *,
        params: Mapping[str, Any] | None = None,
        body: Any = None,
        status_of: StatusReader | None = None,
    ) -> bytes:
        url = self._url(path, params)
        last = with_retries(
            lambda: self._attempt(method, url, body, status_of), self._attempts, download_wait, self._sleep
        )
        status, content, problem = last.result
        if status is not None and 200 <= status < 300:
            return content
        if not last.transient:
            raise HttpError(f"{self.name} {problem}.", status, content)
        raise HttpError(f"{self.name} {problem}. Gave up after attempt {self._attempts}.", status, content)

    def _attempt(
        self, method: str, url: httpx.URL, body: Any, status_of: StatusReader | None
    ) -> Attempt[tuple[int | None, bytes, str]]:
        """The status, the content, and the words for it if it is a failure."""
        self._refusals.check()
        self._take_turn()
        try:
            status, content, retry_after = self._send(method, url, body)
        except httpx.TimeoutException:
            return Attempt((None, b"", "did not answer in time"), transient=True)
        except httpx.HTTPError as error:  # Its text may quote the address.
            return Attempt((None, b"", f"could not be reached ({type(error).__name__})"), transient=True)
        status = status_of(status, content) if status_of else status
        if status >= 400:
            self._refusals.read(status, content.decode(errors="replace"), retry_after)
        problem = f"answered HTTP {status}" + (" (too many requests)" if status == 429 else "")
        return Attempt((status, content, problem), is_transient(status), retry_after)

    def _url(self, path: str, params: Mapping[str, Any] | None) -> httpx.URL:
        """Keeps the base's own path and query, either of which may hold a key."""
        path, _, query = path.partition("?")
        url = self._base.copy_with(path=f"{self._base.path.rstrip('/')}/{path.lstrip('/')}") if path else self._base
        url = url.copy_merge_params(query) if query else url
        return url.copy_merge_params(params) if params else url

    def _take_turn(self) -> None:
        now = self._clock()
        if self._free_at > now:
            self._sleep(self._free_at - now)
        self._free_at = max(now, self._free_at) + self._spacing

    def _send(self, method: str, url: httpx.URL, body: Any) -> tuple[int, bytes, str | None]:
        if self._client is None:
            self._client = httpx.Client(headers=self._headers, timeout=self._timeout_seconds, **proxy_options(str(url)))
        # The time-out is for each read, so a trickle needs a limit of its own.
        deadline = self._clock() + 20 * self._timeout_seconds
        with self._client.stream(method, url, json=body) as reply:
            self.its_time = header_time(reply.headers.get("Date"))
            content = bytearray()
            for chunk in reply.iter_bytes():
                content += chunk
                if len(content) > self._max_megabytes * MEGABYTE:
                    limit = f"the size limit of {self._max_megabytes:g} MB"
                    raise HttpError(f"{self.name} sent a reply past {limit}.", reply.status_code)
                if self._clock() > deadline:
                    raise httpx.ReadTimeout("too slow")
            return reply.status_code, bytes(content), reply.headers.get("Retry-After")

    def _parsed(self, content: bytes) -> Any:
        try:
            return json.loads(content)
        except ValueError:
            raise HttpError(f"{self.name} sent a reply that is not JSON. Check its address.", 200, content) from None
