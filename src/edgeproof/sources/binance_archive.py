"""Candles from Binance's public archive of monthly and daily zip files."""

import hashlib
import io
import re
import zipfile
import zlib

import numpy as np
import polars as pl

from edgeproof.errors import InputError, ServiceError
from edgeproof.market.clock import DAY, Floats, floor_time, interval_name, parse_interval, to_datetime
from edgeproof.sources.feeds import Feed, Page, as_rows, reading_reply
from edgeproof.sources.http import MEGABYTE, HttpClient
from edgeproof.sources.refusals import HttpError

ARCHIVE = "binance-archive"

# Longer candles straddle files, where one may be cut short.
_INTERVALS = ("1s", "1m", "3m", "5m", "15m", "30m", "1h", "2h", "4h", "6h", "8h", "12h", "1d")
# A month's file comes on the first Monday. Well after that, no file means no trading.
_SURELY_PUBLISHED = 21 * DAY
_LEAST_MICROSECONDS = 1e14


def archive_feed(service: HttpClient, symbol: str, interval: int, now: int, max_megabytes: float) -> Feed:
    if interval not in map(parse_interval, _INTERVALS):
        raise InputError(f"{ARCHIVE} has no {interval_name(interval)} candles. Choose from: {', '.join(_INTERVALS)}.")
    (market, name), frame = _market(symbol), interval_name(interval)
    unpublished: set[int] = set()

    def file(span: str, date: str) -> Floats | None:
        path = f"/data/{market}/{span}/klines/{name}/{frame}/{name}-{frame}-{date}.zip"
        # Volume is in coins, as ccxt gives it. A coin-margined market has contracts in the usual column.
        return _read(service, path, 7 if market == "futures/cm" else 5, max_megabytes)

    def completed(rows: Floats, first_day: int, end: int) -> Floats:
        """Monthly files sometimes lack candles that the daily ones have."""
        days, counts = np.unique(rows[:, 0] // DAY * DAY, return_counts=True)
        whole = set(days[counts >= DAY // interval].tolist())
        short = (day for day in range(first_day, end, DAY) if day not in whole)
        found = (file("daily", f"{to_datetime(day):%Y-%m-%d}") for day in short)
        return np.concatenate([rows, *(more for more in found if more is not None)])

    def page(since: int, end: int) -> Page:
        day, date = floor_time(since, DAY), to_datetime(since)
        month_end = int((np.datetime64(f"{date:%Y-%m}") + 1).astype("datetime64[ms]").astype(np.int64))
        if month_end <= now and month_end not in unpublished:
            if (rows := file("monthly", f"{date:%Y-%m}")) is not None:
                return Page(completed(rows, day, min(end, month_end)), month_end)
            if now - month_end > _SURELY_PUBLISHED:
                return Page(as_rows([]), month_end)
            unpublished.add(month_end)
        rows = file("daily", f"{date:%Y-%m-%d}") if day + DAY <= now else None
        return Page(as_rows([]) if rows is None else rows, day + DAY)

    return page


def _market(symbol: str) -> tuple[str, str]:
    """The archive's folder and name for a symbol, as ccxt writes it."""
    if not (match := re.fullmatch(r"([A-Z0-9]+)/?([A-Z]*)(?::([A-Z0-9]+))?", symbol.upper())):
        raise InputError(f"{ARCHIVE}: write {symbol!r} like BTC/USDT, or for a perp BTC/USDT:USDT or BTC/USD:BTC.")
    base, quote, settled_in = match.groups()
    if settled_in == base:
        return "futures/cm", f"{base}{quote}_PERP"
    return "futures/um" if settled_in else "spot", base + quote


def _read(service: HttpClient, path: str, volume_column: int, max_megabytes: float) -> Floats | None:
    name = f"{service.name}: {path.rpartition('/')[2]}"
    try:
        packed = service.download(path)
    except HttpError as error:
        if error.status == 404:
            return None
        raise
    try:
        checksum = service.download(f"{path}.CHECKSUM")
    except HttpError as error:
        if error.status == 404:
            raise ServiceError(f"{name} has no checksum yet, so it was not used. Try again later.") from None
        raise
    if checksum.lower().split()[:1] != [hashlib.sha256(packed).hexdigest().encode()]:
        raise ServiceError(f"{name} does not match its checksum, so it was not used. Try again later.")

    text = _unpacked(packed, name, max_megabytes)
    if not text[:1].isdigit():  # Some files have a header.
        text = text.partition(b"\n")[2]
    if not text.strip():
        return as_rows([])
    with reading_reply(name):
        cells = pl.read_csv(text, has_header=False, columns=[*range(5), volume_column], infer_schema=False)
        rows: Floats = cells.cast(pl.Float64).to_numpy(writable=True)
    rows[rows[:, 0] >= _LEAST_MICROSECONDS, 0] /= 1000
    return rows


def _unpacked(packed: bytes, name: str, max_megabytes: float) -> bytes:
    try:
        with zipfile.ZipFile(io.BytesIO(packed)) as archive:
            (member,) = archive.infolist()
            if member.file_size <= max_megabytes * MEGABYTE:
                with archive.open(member) as file:
                    # Reading no more than it declares keeps a false size from filling the memory.
                    return file.read(member.file_size)
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError):
        raise ServiceError(f"{name} is not a sound zip of one file, so it was not used.") from None
    raise ServiceError(
        f"{name} unpacks to {member.file_size / MEGABYTE:,.1f} MB, past the size limit of {max_megabytes:g} MB. "
        "Choose a longer interval, or raise download_max_megabytes."
    )
