"""DefiLlama's lending and LP pools, at about one point a day."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl

from edgeproof.errors import ServiceError
from edgeproof.market.clock import DAY, TIME_TYPE, floor_time, parse_time
from edgeproof.market.history.files import History
from edgeproof.market.history.hourly import DOLLAR, HourlyHistory
from edgeproof.market.symbols import coin_name
from edgeproof.sources.feeds import reading_reply
from edgeproof.sources.history import folder
from edgeproof.sources.history.job import Job
from edgeproof.sources.history.spot import spot_coins
from edgeproof.sources.http import HttpClient

_BEHIND = 2 * DAY
_GIVEN_UP = 30 * DAY
_CHARTS_A_SAVE = 200


class Point(NamedTuple):
    time: int
    apy_pct: float | None
    tvl_usd: float | None


@dataclass(frozen=True)
class ListedPool:
    id: str
    pool: str  # the name that reports show
    chain: str
    symbol: str
    kind: str
    latest: Point


_LABELS = ("id", "pool", "chain", "symbol", "kind")
_POINT = pl.Schema({"time": pl.Int64, "apy_pct": pl.Float64, "tvl_usd": pl.Float64})


def refresh_pools(job: Job) -> None:
    """A pool's past takes a call of its own. After that, one call for the list adds a point to every pool."""
    settings, path = job.settings, job.root / "pools.parquet"
    held = _held(folder.read(path))
    pending: list[pl.DataFrame] = []

    def flush() -> None:
        frames = pending.copy()
        pending.clear()
        if frames:
            job.added += folder.add(path, pl.concat(frames), ["pool", "time"])

    with settings.service("DefiLlama", settings.defillama_url, settings.defillama_calls_per_minute) as service:
        listed = _listed(service, job, {pool.pool for pool in held.values()})
        new = [
            pool
            for pool in _priced(listed.values(), job)
            if pool.id not in held and (pool.latest.tvl_usd or 0) >= settings.pool_min_tvl_usd
        ]
        charts: dict[str, ListedPool] = {}
        for pool in held.values():
            age, today = job.now - pool.latest.time, listed.get(pool.id)
            if today is None or age > _BEHIND:
                # A pool leaves the list as it collapses, which is when its points matter most.
                if job.thorough and (today is not None or age <= _GIVEN_UP):
                    charts[pool.pool] = pool
            # The list repeats old figures for up to a week, and those are no new point.
            elif pool.latest.time < floor_time(job.now, DAY) and today.latest[1:] != pool.latest[1:]:
                pending.append(_frame(pool, [today.latest]))
        charts |= {pool.pool: pool for pool in sorted(new, key=lambda pool: -(pool.latest.tvl_usd or 0))}

        def update(name: str) -> None:
            pool = charts[name]
            since = pool.latest.time + 1 if pool.id in held else job.start
            points = [point for point in _chart(service, pool.id) if since <= point.time <= job.now]
            pending.append(_frame(pool, points if points or pool.id in held else [pool.latest]))
            if len(pending) >= _CHARTS_A_SAVE:
                flush()

        try:
            job.each(charts, update)
        finally:
            flush()


def _held(stored: pl.DataFrame | None) -> dict[str, ListedPool]:
    if stored is None:
        return {}
    lasts = stored.unique("id", keep="last", maintain_order=True).with_columns(pl.col("time").cast(pl.Int64))
    return {
        row["id"]: ListedPool(**{name: row[name] for name in _LABELS}, latest=Point(*(row[name] for name in _POINT)))
        for row in lasts.iter_rows(named=True)
    }


def _listed(service: HttpClient, job: Job, taken: set[str]) -> dict[str, ListedPool]:
    pools = {}
    with reading_reply(service.name):
        if not (rows := _data(service.get("/pools"))):
            raise ServiceError(f"{service.name} lists no pools. Check its address, or try later.")
        # The list has no times. Its figures were known on receipt, which may be long after the refresh began.
        received = job.clock()
        for row in rows:
            key, chain, symbol = row["pool"], row.get("chain"), row.get("symbol")
            if not (chain and symbol and re.fullmatch(r"[\w-]+", key)):
                continue
            exposure = row.get("exposure") or ("multi" if "-" in symbol else "single")
            name = f"{row['project']} {symbol} {key[:8]}"
            taken.add(name := name + key[8:] if name in taken else name)
            kind = "lending" if exposure == "single" else "lp"
            pools[key] = ListedPool(key, name, chain, symbol, kind, _point(received, row))
    return pools


def _priced(pools: Collection[ListedPool], job: Job) -> list[ListedPool]:
    """Those that an engine could hold, found by the engines' own reading of a symbol."""
    kinds = {f"{pool.kind} {pool.symbol}": pool for pool in pools}
    rows = [(name, 1, "", pool.symbol, pool.kind, 0.0, 0.0) for name, pool in kinds.items()]
    frame = pl.DataFrame(rows, ["pool", "time", "chain", "symbol", "kind", "apy_pct", "tvl_usd"], orient="row")
    series = HourlyHistory.of(History(pools=frame), 0, job.aliases).pools if rows else {}
    coins = {DOLLAR, *map(coin_name, spot_coins(job))}
    return [pool for pool in pools if coins.issuperset(series[f"{pool.kind} {pool.symbol}"].coins)]


def _chart(service: HttpClient, key: str) -> list[Point]:
    with reading_reply(service.name):
        rows = _data(service.get(f"/chart/{key}"))
        # Each row is its day's last sample, so its time of day must stay.
        return [_point(parse_time(row["timestamp"], service.name), row) for row in rows]


def _data(reply: Any) -> list[Any]:
    if reply["status"] != "success" or not isinstance(reply["data"], list):
        raise ValueError
    return reply["data"]


def _point(time: int, row: Mapping[str, Any]) -> Point:
    apy, tvl = (None if row.get(key) is None else float(row[key]) for key in ("apy", "tvlUsd"))
    return Point(time, apy, tvl)


def _frame(pool: ListedPool, points: list[Point]) -> pl.DataFrame:
    frame = pl.DataFrame(points, _POINT, orient="row")
    labels = {name: pl.lit(getattr(pool, name)) for name in _LABELS}
    return frame.with_columns(pl.col("time").cast(TIME_TYPE), **labels)
