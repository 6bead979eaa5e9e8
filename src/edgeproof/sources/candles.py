"""Keeps the candle store up to date from an exchange, Binance's archive, or a user's function."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from edgeproof.errors import EdgeproofError, InputError, NotEnoughDataError, exit_as_error, strategy_error
from edgeproof.market.candles.series import VALUES
from edgeproof.market.candles.store import CandleStore
from edgeproof.market.clock import DAY, Floats, Moment, interval_name, iso, parse_interval, parse_time, to_datetime
from edgeproof.market.tables.opening import open_table
from edgeproof.notices import Notice
from edgeproof.sources.binance_archive import ARCHIVE, archive_feed
from edgeproof.sources.exchanges import exchange_client
from edgeproof.sources.feeds import Feed, Fetched, Page, Progress, after, as_rows, download
from edgeproof.sources.settings import DownloadSettings

# An exchange's ccxt id, "binance-archive", or a function of symbol, interval, start and end.
CandleSource = str | Callable[[str, str, datetime, datetime], Any]


def fetch_candles(
    source: CandleSource,
    symbol: str,
    interval: str,
    store: CandleStore,
    *,
    start: int | Moment | None = None,
    end: int | Moment | None = None,
    settings: DownloadSettings,
    now: int,
    on_progress: Progress | None = None,
) -> Fetched:
    """Adds the finished candles that the store lacks. Whole numbers are times in milliseconds.

    Without `start` it goes on from the last stored candle. With it, it also asks again for every gap since then.
    """
    length = parse_interval(interval)
    stop = now if end is None else min(_time(end, "end"), now)
    origin = origin_of(source, symbol)
    store.require_source(symbol, length, origin)
    stored = store.get(symbol, length)
    imported = stored is not None and store.source(symbol, length) is None
    held = np.empty(0, np.int64) if stored is None else stored.time
    if start is not None:
        if (begin := _time(start, "start")) >= stop:
            raise InputError(f"The period from {iso(begin)} to {iso(stop)} is empty. Choose an earlier start.")
    elif len(held) and held[0] < stop:
        begin = int(held[-1]) + length
    else:
        begin = stop - round(settings.candle_days * DAY)
    save = partial(store.add, source=origin)
    with open_feed(source, symbol, length, settings, now) as feed:
        fetched = download(feed, symbol, length, held, save, start=begin, end=stop, on_progress=on_progress)
    if not fetched.stored:
        problem = f"There are no finished {interval} candles of {symbol} from {iso(begin)} to {iso(stop)}"
        raise NotEnoughDataError(" ".join([f"{problem}. Check the symbol and the period.", *fetched.warnings]))
    if imported and fetched.added:
        warning = Notice(
            "mixed_candle_sources",
            f"{symbol}: candles from {origin} now continue imported ones. Check that both are of one market.",
        )
        return replace(fetched, warnings=(*fetched.warnings, warning))
    return fetched


def origin_of(source: CandleSource, symbol: str) -> str:
    """The name that the store records, which is the same for every way to one exchange's candles."""
    if not isinstance(source, str):
        return f"the function {getattr(source, '__name__', type(source).__name__)}"
    is_binance = source == ARCHIVE or (source in ("binanceusdm", "binancecoinm") and ":" in symbol)
    return "binance" if is_binance else source


@contextmanager
def open_feed(source: CandleSource, symbol: str, interval: int, settings: DownloadSettings, now: int) -> Iterator[Feed]:
    if not isinstance(source, str):
        yield _function_feed(source, symbol, interval)
    elif source == ARCHIVE:
        url, rate = settings.binance_archive_url, settings.binance_archive_calls_per_minute
        with settings.service("Binance's archive", url, rate) as service:
            yield archive_feed(service, symbol, interval, now, settings.download_max_megabytes)
    else:
        yield exchange_client(source, settings).feed(symbol, interval, now)


def _time(moment: int | Moment, name: str) -> int:
    return int(moment) if isinstance(moment, int | np.integer) else parse_time(moment, name)


def _function_feed(function: Callable[[str, str, datetime, datetime], Any], symbol: str, interval: int) -> Feed:
    name = f"The source {getattr(function, '__name__', 'function')}"

    @exit_as_error()
    def page(since: int, end: int) -> Page:
        try:
            result = function(symbol, interval_name(interval), to_datetime(since), to_datetime(end))
        except EdgeproofError:
            raise
        except Exception as error:
            raise strategy_error(f"{name} failed", error) from error
        rows = _rows_of(result, name)
        # Of finer candles, those on the boundaries would pass for whole ones.
        if (np.diff(np.unique(rows[:, 0])) < interval).any():
            raise InputError(f"{name} returned candles that are less than {interval_name(interval)} apart.")
        return Page(rows, after(rows, since, interval, otherwise=end))

    return page


def _rows_of(result: Any, name: str) -> Floats:
    columns = ["time", *VALUES]
    wanted = f"{name} must return a frame or a list of rows, with {', '.join(columns)}."
    if isinstance(result, Sequence) and not isinstance(result, str | bytes):
        try:
            cells = {column: [row[at] for row in result] for at, column in enumerate(columns)}
            result = pl.DataFrame(cells, strict=False)
        except (LookupError, TypeError):
            raise InputError(wanted) from None
    if not hasattr(result, "shape") or not hasattr(result, "columns"):
        raise InputError(wanted)
    if not len(result):
        return as_rows([])
    table = replace(open_table(result), name=name)
    clock = table.require("time", "open_time", "timestamp", "index")
    rows = table.load([clock, *VALUES])
    return np.column_stack([rows.times(clock), *rows.floats(*VALUES)])
