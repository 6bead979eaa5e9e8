"""Candles from any exchange that ccxt knows."""

import functools
import importlib
import math
import re
import threading
import time
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from edgeproof.errors import InputError, ServiceError, unknown_name
from edgeproof.market.clock import DAY, MINUTE, WEEK, interval_name, parse_interval
from edgeproof.proxies import is_local
from edgeproof.retries import Attempt, download_wait, header_time, is_transient, with_retries
from edgeproof.sources.feeds import Feed, Page, UnknownMarketError, after, as_rows, from_days, reading_reply, settled
from edgeproof.sources.refusals import HttpError, Refusals
from edgeproof.sources.settings import DownloadSettings

_MARKETS_LIFETIME_SECONDS = 3600
_USUAL_PAGE, _SAFE_WINDOW = 100, 200
# Gate refuses a page that starts before its oldest candle.
_TOO_OLD = re.compile(r"too long ago\W+Maximum (\d+) points")


def exchange_client(name: str, settings: DownloadSettings) -> "ExchangeClient":
    """One client is kept for each exchange, since loading its markets costs far more than a page of candles."""
    return _client(
        name, settings.exchange_urls.get(name), settings.download_attempts, settings.download_timeout_seconds
    )


class ExchangeClient:
    def __init__(self, name: str, url: str | None, attempts: int, timeout_seconds: float) -> None:
        try:
            ccxt = self._ccxt = importlib.import_module("ccxt")
        except ImportError:
            raise InputError(
                f"Downloads from {name} need ccxt. Run: pip install ccxt. The source binance-archive works without it."
            ) from None
        if name not in ccxt.exchanges:
            raise InputError(unknown_name("source", name, [*ccxt.exchanges, "binance-archive"]))
        self.name, self._url, self._attempts = name, url, attempts
        self._api = getattr(ccxt, name)({"timeout": round(timeout_seconds * 1000)})
        if url is not None:
            if not re.match(r"https?://[^/]", url):
                raise InputError(f"The address of {name} must be a URL that starts with http:// or https://.")
            self._api.urls["api"] = _moved(self._api.urls["api"], url.rstrip("/"))
        self._api.session.trust_env = not (url and is_local(url))  # Left to itself, ccxt ignores the proxy.
        # ccxt's errors hide the status, and make a regional block look like a passing fault.
        self._reply: Any = None
        self._api.session.hooks["response"].append(lambda reply, **_: setattr(self, "_reply", reply))
        self._lock = threading.RLock()
        self._refusals = Refusals(name, lambda: time.monotonic(), bans_with_403=True)
        self._markets_at = -math.inf
        # Futures are listed by other hosts, which may be out of reach, so they are loaded only once one is wanted.
        self._listing = self._api.options.get("fetchMarkets")
        self._every_type = self._listing.get("types") if isinstance(self._listing, dict) else None
        self._spot_only = isinstance(self._every_type, list) and "spot" in self._every_type

    def feed(self, symbol: str, interval: int, now: int) -> Feed:
        if not self._api.has.get("fetchOHLCV"):
            raise InputError(f"{self.name} offers no candles. Choose another source.")
        even = [name for name in self._api.timeframes or () if re.fullmatch(r"[1-9]\d*[smhdw]", name)]  # no months
        offered = {parse_interval(name): name for name in even}
        if interval > DAY and DAY in offered and (interval in offered or interval % WEEK == 0):
            # Exchanges disagree on the day that starts a week, and even on the length of two.
            return from_days(self.feed(symbol, DAY, now), interval)
        if interval not in offered:
            raise InputError(
                f"{self.name} has no {interval_name(interval)} candles. Choose from: {', '.join(offered.values())}."
            )

        def page(since: int, end: int) -> Page:
            with self._lock, reading_reply(self.name):
                market = self._market(symbol)
                size = self._page_size(market)
                try:
                    candles = self._call(
                        lambda: self._api.fetch_ohlcv(market["symbol"], offered[interval], since, size)
                    )
                except HttpError as error:
                    most = _TOO_OLD.search(str(error))
                    # With a margin, since the limit moves on while we ask.
                    if most and since < (oldest := now - (int(most[1]) - 2) * interval + 5 * MINUTE) - interval:
                        return Page(as_rows([]), oldest)
                    raise
                rows, its_time = as_rows(candles), header_time(self._reply.headers.get("Date"))
            # Some exchanges answer for a window only, so an empty page may be an outage, or come before a listing.
            until = after(rows, since, interval, otherwise=since + min(size, _SAFE_WINDOW) * interval)
            kept = settled(rows, interval, now, its_time)
            return Page(kept, until if len(kept) == len(rows) else end)

        return page

    def _market(self, symbol: str) -> Any:
        if ":" not in symbol:
            self._load_markets_for(symbol)
        if self._spot_only and not self._lists(symbol) and (":" in symbol or "/" not in symbol):
            self._spot_only, self._markets_at = False, -math.inf
        self._load_markets_for(symbol)
        if not self._lists(symbol):
            raise UnknownMarketError(f"{self.name}: {unknown_name('symbol', symbol, self._api.markets):.300}")
        return self._api.market(symbol)

    def _lists(self, symbol: str) -> bool:
        return symbol in (self._api.markets or ()) or symbol in (self._api.markets_by_id or ())

    def _load_markets_for(self, symbol: str) -> None:
        if not self._lists(symbol) and time.monotonic() - self._markets_at > _MARKETS_LIFETIME_SECONDS:
            if self._every_type:
                self._listing["types"] = ["spot"] if self._spot_only else self._every_type
            if not self._call(lambda: self._api.load_markets(reload=True)):
                raise ServiceError(f"{self.name} lists no markets. Check its address, or try later.")
            self._markets_at = time.monotonic()

    def _page_size(self, market: Any) -> int:
        features = self._api.features or {}
        for key in (market["type"], *([market["subType"]] if market.get("subType") else []), "fetchOHLCV"):
            features = features.get(key) or {}
        return int(features.get("limit") or _USUAL_PAGE)

    def _call(self, request: Callable[[], Any]) -> Any:
        last = with_retries(lambda: self._attempt(request), self._attempts, download_wait, time.sleep)
        if isinstance(last.result, HttpError):
            raise last.result
        return last.result

    def _attempt(self, request: Callable[[], Any]) -> Attempt[Any]:
        """Its result is the answer, or the error to raise if no other attempt does better."""
        self._refusals.check()
        self._reply = None
        try:
            return Attempt(request())
        except self._ccxt.BaseError as error:
            status, headers = getattr(self._reply, "status_code", None), getattr(self._reply, "headers", {})
            if status:
                self._refusals.read(status, self._reply.text, headers.get("Retry-After"))
            transient = isinstance(error, self._ccxt.OperationFailed) or is_transient(status or 0)
            cause = f"{type(error).__name__}, HTTP {status}" if status else type(error).__name__
            failure = HttpError(f"{self.name} failed ({cause}): {self._public(str(error))}", status)
            return Attempt(failure, transient, headers.get("Retry-After"))

    def _public(self, text: str) -> str:
        text = re.sub(r"https?://\S+", "(its address)", text.removeprefix(self.name))
        for secret in filter(None, urlsplit(self._url or "").path.split("/")):
            text = text.replace(secret, "...")
        return " ".join(text.split())[:200]


_client = functools.lru_cache(maxsize=16)(ExchangeClient)


def _moved(urls: Any, base: str) -> Any:
    """An exchange has many hosts, nested in dicts. All of them go to `base`, and keep their paths."""
    if isinstance(urls, dict):
        return {key: _moved(url, base) for key, url in urls.items()}
    return base + re.sub(r"^\w+://[^/]*", "", urls) if isinstance(urls, str) else urls
