"""Stand-ins for the services behind the downloads, each with its paging, limits and errors."""

from __future__ import annotations

import hashlib
import io
import math
import re
import socket
import time
import uuid
import zipfile
from contextlib import contextmanager

import numpy as np

from edgeproof.market.clock import DAY, HOUR, MINUTE, iso, parse_interval, parse_time
from edgeproof.sources import exchanges
from edgeproof.sources.settings import DownloadSettings
from tests.service_server import serve

NOW = parse_time("2025-03-04T12:30", "now")
OPEN = NOW - 30 * MINUTE  # the hour that is still going on


def candle(opens, length=HOUR):
    first, last = (round(100 + 10 * math.sin(at / (3 * DAY)), 4) for at in (opens, opens + length))
    return [opens, first, max(first, last) + 0.5, min(first, last) - 0.5, last, 7.0]


def zipped(text):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(zipfile.ZipInfo("candles.csv"), text, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def pool(number, symbol, exposure="single", **more):
    key = str(uuid.UUID(int=number))
    labels = {"pool": key, "project": "aave-v3", "chain": "Base", "symbol": symbol, "exposure": exposure}
    return {**labels, "apy": 20.0, "tvlUsd": 5e7, **more}


class Services:
    """All of them on one port. `fault` may answer a request in their place."""

    def __init__(self):
        self.now, self.listed_at, self.missing = NOW, NOW - 400 * DAY, set()
        self.coins, self.page = ["BTC", "ETH"], 1000
        self.perps = {"BTC": 9e9, "ETH": 5e9, "kPEPE": 1e6}
        self.pools = [pool(1, "USDC"), pool(2, "WETH-USDC", "multi", apy=80.0)]
        self.charted = {each["pool"]: each for each in self.pools}
        self.gwei = 2
        self.not_in_monthly_files = set()
        self.fault = lambda request: None
        self.sleeps, self.server = [], None

    def values(self, **more):
        """Settings that send every call here."""
        url = self.server.url
        return {
            "exchange_urls": dict.fromkeys(("binance", "kraken", "coinbaseexchange", "gate"), url),
            **dict.fromkeys(("binance_archive_url", "hyperliquid_url", "defillama_url"), url),
            "gas_nodes": {"Base": f"{url}/rpc"},
            "spot_coins": ["BTC", "ETH"],
            "history_days": 40,
            **more,
        }

    def settings(self, **more):
        return DownloadSettings(**self.values(**more))

    def asked(self, words=""):
        """The requests since the last look that have these words."""
        requests, self.server.requests = self.server.requests, []
        return [request for request in requests if words in request.path + request.body.decode()]

    def candles(self, since, length, most, until=math.inf):
        """Like a real exchange, it includes the candle that is still open."""
        first = -(-max(since, self.listed_at) // length) * length
        times = range(first, int(min(self.now, until)) + 1, length)[: most + len(self.missing)]
        return [candle(at, length) for at in times if at not in self.missing][:most]

    def __call__(self, request):
        routes = {"/0/": self.kraken, "/data/": self.archive, "/info": self.hyperliquid, "/rpc": self.node}
        routes |= {"/pools": self.llama, "/chart/": self.llama, "/products": self.coinbase, "/currenc": self.coinbase}
        routes |= {"/api/v4/": self.gate}
        route = next((route for start, route in routes.items() if request.path.startswith(start)), self.binance)
        return self.fault(request) or route(request)

    def binance(self, request):
        query = request.query
        if request.path.endswith("/exchangeInfo"):
            coins = self.coins if request.path.startswith("/api/") else []
            usual = {"quoteAsset": "USDT", "status": "TRADING", "filters": []}
            return 200, {"symbols": [{"symbol": f"{coin}USDT", "baseAsset": coin, **usual} for coin in coins]}
        length, most = parse_interval(query["interval"]), min(int(query["limit"]), self.page)
        rows = self.candles(int(query["startTime"]), length, most)
        return 200, [[at, *map(str, values), at + length - 1, "0", 1, "0", "0", "0"] for at, *values in rows]

    def kraken(self, request):
        if request.path.endswith("/Assets"):
            return 200, {"error": [], "result": {}}
        if request.path.endswith("/AssetPairs"):
            pair = {"altname": "XBTUSD", "base": "XXBT", "quote": "ZUSD", "pair_decimals": 1, "lot_decimals": 8}
            return 200, {"error": [], "result": {"XXBTZUSD": pair}}
        # Its candles count from 1970, so weeks start on Thursday, and what ccxt calls 2w lasts 15 days.
        length = int(request.query["interval"]) * MINUTE
        since = max(int(request.query["since"]) * 1000, self.now - 720 * length)
        rows = [[at // 1000, *map(str, row[:4]), "0", str(row[4]), 1] for at, *row in self.candles(since, length, 720)]
        return 200, {"error": [], "result": {"XXBTZUSD": rows}}

    def gate(self, request):
        if not request.path.endswith("/candlesticks"):
            pair = {"id": "BTC_USDT", "base": "BTC", "quote": "USDT", "trade_status": "tradable"}
            return 200, [pair] if request.path.endswith("/spot/currency_pairs") else []
        since, until = (int(request.query[name]) * 1000 for name in ("from", "to"))
        if since < self.now - 10_000 * (length := parse_interval(request.query["interval"])):
            words = "Candlestick too long ago. Maximum 10000 points ago are allowed"
            return 400, {"label": "INVALID_PARAM_VALUE", "message": words}
        rows = self.candles(since, length, 1000, until)
        return 200, [[*map(str, (at // 1000, 0, c, h, low, o, size)), "true"] for at, o, h, low, c, size in rows]

    def coinbase(self, request):
        if not request.path.endswith("/candles"):
            return 200, [{"id": "BTC-USD", "status": "online"}] if request.path == "/products" else []
        since, until = (parse_time(request.query[name], name) for name in ("start", "end"))
        assert until - since <= 300 * HOUR
        rows = self.candles(since, HOUR, 300, until)
        return 200, [[at // 1000, low, high, first, last, size] for at, first, high, low, last, size in rows[::-1]]

    def archive(self, request):
        date, checksum = re.search(r"-1h-([-\d]+)\.zip(\.CHECKSUM)?$", request.path).groups()
        start, end = (int((np.datetime64(date) + step).astype("datetime64[ms]").astype(int)) for step in (0, 1))
        rows = self.candles(start, HOUR, 744, end - 1)
        if not rows or end + (6 * DAY if "/monthly/" in request.path else 0) > self.now:
            return 404, b"<Error><Code>NoSuchKey</Code></Error>"
        if "/monthly/" in request.path:
            rows = [row for row in rows if row[0] not in self.not_in_monthly_files]
        spot = "/spot/" in request.path
        unit = 1000 if spot and date >= "2025" else 1
        lines = []
        for at, *prices, coins in rows:
            # A coin-margined market counts contracts first, and has the coins where others have dollars.
            first, second = (coins * 300, coins) if "/cm/" in request.path else (coins, coins * prices[3])
            lines.append(",".join(map(str, [at * unit, *prices, first, (at + HOUR) * unit - 1, second, 1, 0, 0, 0])))
        header = [] if spot else ["open_time,open,high,low,close,volume,close_time,a,b,c,d,e"]
        packed = zipped("\n".join(header + lines))
        return 200, f"{hashlib.sha256(packed).hexdigest()}  file.zip\n".encode() if checksum else packed

    def hyperliquid(self, request):
        body = request.json.get("req", request.json)
        if request.json["type"] == "metaAndAssetCtxs":
            universe = [{"name": name, "isDelisted": not volume} for name, volume in self.perps.items()]
            return 200, [{"universe": universe}, [{"dayNtlVlm": str(volume)} for volume in self.perps.values()]]
        if body["coin"] not in self.perps:
            return 500, None
        if request.json["type"] == "candleSnapshot":
            since = max(body["startTime"] // HOUR * HOUR, self.now - 5000 * HOUR + 1)
            rows = self.candles(since, HOUR, 5000, body["endTime"])
            return 200, [{"t": at, **dict(zip("ohlcv", map(str, row), strict=True))} for at, *row in rows]
        hours = range(max(body["startTime"], self.listed_at) // HOUR * HOUR + 48, self.now + 1, HOUR)
        times = [at for at in hours if body["startTime"] <= at <= body["endTime"]][:500]
        return 200, [{"coin": body["coin"], "fundingRate": "0.00005", "time": at} for at in times]

    def llama(self, request):
        if request.path == "/pools":
            return 200, {"status": "success", "data": self.pools}
        known = self.charted.get(request.path.rpartition("/")[2])
        days = range(NOW // DAY * DAY - 60 * DAY, self.now, DAY) if known else ()
        times = [min(day + 23 * HOUR + MINUTE, self.now - 20 * MINUTE) for day in days]
        rows = [{"timestamp": iso(at), "apy": known["apy"], "tvlUsd": known["tvlUsd"]} for at in times]
        return 200, {"status": "success", "data": rows}

    def node(self, request):
        assert request.json["method"] == "eth_gasPrice"
        return 200, {"jsonrpc": "2.0", "id": 1, "result": hex(self.gwei * 10**9)}


@contextmanager
def running(monkeypatch):
    """Nothing sleeps, and a call that is meant for any other host fails before it leaves."""
    services, resolve = Services(), socket.getaddrinfo

    def loopback_only(host, *others, **options):
        assert host == "127.0.0.1"
        return resolve(host, *others, **options)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
    monkeypatch.setattr(time, "sleep", services.sleeps.append)
    exchanges._client.cache_clear()
    with serve(services) as services.server:
        yield services
