"""Hyperliquid's most traded perps: hourly candles and funding."""

import re
from functools import partial
from typing import Any

import polars as pl

from edgeproof.errors import ServiceError
from edgeproof.market.clock import HOUR, floor_time, iso, time_column, times_of
from edgeproof.notices import Notice
from edgeproof.sources.feeds import Page, after, as_rows, reading_reply, settled
from edgeproof.sources.history import folder
from edgeproof.sources.history.job import Job
from edgeproof.sources.http import HttpClient

_REACH = 5_000 * HOUR  # Older candles no longer exist.
_LARGEST_RATE = 0.1
_LONGEST_PERIOD = 9 * HOUR
# So many rows of a reply weigh as much as one more call.
_CANDLES_A_CALL, _PAYMENTS_A_CALL = 1_200, 400


def refresh_perps(job: Job) -> None:
    settings, start = job.settings, max(job.start, job.now - _REACH)
    with settings.service("Hyperliquid", settings.hyperliquid_url, settings.hyperliquid_calls_per_minute) as service:
        listed, ranked = _markets(service)
        held = folder.held_coins(job.root / "perp")
        job.warnings += [
            Notice("market_delisted", f"{coin}: Hyperliquid no longer lists it.") for coin in held if coin not in listed
        ]

        def update(coin: str) -> None:
            # Funding comes first, since a candle without it would make holding the perp look free.
            _add_funding(job, service, coin, start)
            feed = partial(_candles, service, coin, job.now)
            job.candles(job.root / "perp" / f"{coin}.parquet", feed, start, fill_gaps=False)

        job.each([coin for coin in dict.fromkeys([*ranked[: settings.perp_count], *held]) if coin in listed], update)


def _markets(service: HttpClient) -> tuple[set[str], list[str]]:
    """Every name, and those still trading by their volume over the last day."""
    with reading_reply(service.name):
        meta, contexts = service.post("/info", {"type": "metaAndAssetCtxs"})
        volumes = {
            market["name"]: float(context["dayNtlVlm"] or 0)
            for market, context in zip(meta["universe"], contexts, strict=True)
            # The name becomes a file's.
            if not market.get("isDelisted") and re.fullmatch(r"\w+", market["name"])
        }
        return {market["name"] for market in meta["universe"]}, sorted(volumes, key=lambda coin: -volumes[coin])


def _candles(service: HttpClient, coin: str, now: int, since: int, end: int) -> Page:
    request = {"coin": coin, "interval": "1h", "startTime": since, "endTime": end}
    with reading_reply(service.name):
        reply = _list(service.post("/info", {"type": "candleSnapshot", "req": request}))
        rows = as_rows([[candle[key] for key in "tohlcv"] for candle in reply])
    service.charge(len(rows) / _CANDLES_A_CALL)
    kept = settled(rows, HOUR, now, service.its_time)
    return Page(kept, after(rows, since, HOUR, otherwise=end) if len(kept) == len(rows) else end)


def _add_funding(job: Job, service: HttpClient, coin: str, start: int) -> None:
    path = job.root / "funding.parquet"
    stored = folder.read(path)
    paid = None if stored is None else stored.filter(symbol=coin)["time"]
    cursor = floor_time(start, HOUR) if paid is None or paid.is_empty() else int(times_of(paid)[-1]) + 1
    rates: dict[int, float] = {}
    try:
        while cursor <= floor_time(job.now, HOUR):
            request = {"type": "fundingHistory", "coin": coin, "startTime": cursor, "endTime": job.now}
            with reading_reply(service.name):
                page = {int(row["time"]): float(row["fundingRate"]) for row in _list(service.post("/info", request))}
            service.charge(len(page) / _PAYMENTS_A_CALL)
            if not (times := sorted(time for time in page if cursor <= time <= job.now)):
                break
            for time in times:
                if not abs(page[time]) <= _LARGEST_RATE:
                    raise ServiceError(f"{service.name} sent the impossible funding rate {page[time]} for {iso(time)}.")
                rates[time] = page[time]
            cursor = times[-1] + 1
    finally:
        rows = pl.DataFrame([time_column("time", list(rates)), pl.Series("rate", list(rates.values()), pl.Float64)])
        job.added += folder.add(path, rows.with_columns(symbol=pl.lit(coin)), ["symbol", "time"])
    if job.now - cursor > _LONGEST_PERIOD:
        text = f"{coin}: {service.name} has no funding after {iso(floor_time(cursor, HOUR))}."
        job.warnings.append(Notice("funding_ends_early", text))


def _list(reply: Any) -> list[Any]:
    if not isinstance(reply, list):
        raise TypeError
    return reply
