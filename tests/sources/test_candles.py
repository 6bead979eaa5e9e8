import errno
import os
import subprocess
import sys
import threading
import time
from email.utils import formatdate

import pandas as pd
import polars as pl
import pytest

from edgeproof.errors import InputError, NotEnoughDataError, ServiceError, StrategyError
from edgeproof.market.candles.series import Candles
from edgeproof.market.candles.store import CandleStore
from edgeproof.market.clock import DAY, HOUR, MINUTE, SECOND, WEEK, to_datetime
from edgeproof.sources.candles import fetch_candles
from edgeproof.sources.refusals import PauseError, RegionalBlockError
from tests.sources.market_services import NOW, OPEN, candle, running


@pytest.fixture
def services(monkeypatch):
    with running(monkeypatch) as services:
        yield services


def fetch(services, source="binance", symbol="BTC/USDT", interval="1h", **options):
    options = {"settings": services.settings(candle_days=100), "now": services.now, **options}
    return fetch_candles(source, symbol, interval, CandleStore("store"), **options)


def stored(symbol="BTC/USDT", interval=HOUR):
    frame = Candles(CandleStore("store").get(symbol, interval)).to_frame()
    return [list(row) for row in frame.with_columns(pl.col("time").cast(pl.Int64)).rows()]


def hours(start, end=OPEN):
    return [candle(at) for at in range(start, end, HOUR)]


def klines(*replies):
    """Answers the next calls for candles with these, where None is the true answer."""
    queue = list(replies)
    return lambda request: queue.pop(0) if queue and "klines" in request.path else None


@pytest.mark.parametrize("page", [1000, 170])
def test_every_finished_candle_is_stored_even_if_pages_are_cut_short(services, page):
    services.page, progress = page, []
    fetched = fetch(services, start=OPEN - 2500 * HOUR, on_progress=progress.append)
    assert stored() == hours(OPEN - 2500 * HOUR)
    assert (fetched.added, fetched.last, fetched.warnings) == (2500, OPEN - HOUR, ())
    assert progress == sorted(progress)
    assert progress[-1] == 100


def test_a_top_up_costs_one_call_and_none_when_nothing_has_closed(services):
    fetch(services)
    services.asked()
    assert (fetch(services).added, services.asked()) == (0, [])
    services.now += HOUR
    assert (fetch(services).added, len(services.asked())) == (1, 1)


def test_a_fast_clock_does_not_keep_an_unfinished_candle(services):
    services.fault = lambda request: (*services.binance(request), {"Date": formatdate(NOW / 1000, usegmt=True)})
    assert fetch(services, now=NOW + 3 * HOUR).last == OPEN - HOUR


def test_a_candle_that_just_closed_waits_for_the_next_to_open_or_for_a_moment(services):
    services.now, services.missing = OPEN + SECOND, {OPEN}
    assert fetch(services).last == OPEN - 2 * HOUR
    assert fetch(services, now=OPEN + 5 * SECOND).last == OPEN - HOUR
    services.now = OPEN + 2 * HOUR
    assert fetch(services).last == OPEN + HOUR


def test_gaps_are_reported_and_a_start_asks_for_them_again(services):
    services.missing = {OPEN - 50 * HOUR, OPEN - 49 * HOUR}
    assert fetch(services, start=OPEN - 100 * HOUR).warnings == (
        "BTC/USDT: candles are missing (2, the first at 2025-03-02T10:00:00Z).",
    )
    services.missing = set()
    assert fetch(services, start=OPEN - 120 * HOUR).warnings == ()
    assert stored() == hours(OPEN - 120 * HOUR)


def test_the_end_is_left_out(services):
    fetch(services, start="2025-01-01", end="2025-01-02T00:30")
    assert len(stored()) == 24


def test_an_exchange_that_keeps_only_recent_candles_says_where_they_start(services):
    fetched = fetch(services, "kraken", "BTC/USD")
    assert stored("BTC/USD") == hours(OPEN - 719 * HOUR)
    assert "no candles from 2024-11-24T13:00:00Z until 2025-02-02T13:00:00Z" in fetched.warnings[0]


def test_empty_windows_before_a_listing_and_in_an_outage_are_not_the_end(services):
    services.listed_at, services.missing = OPEN - 900 * HOUR, set(range(OPEN - 800 * HOUR, OPEN - 100 * HOUR, HOUR))
    fetch(services, "coinbaseexchange", "BTC/USD")
    assert stored("BTC/USD") == hours(OPEN - 900 * HOUR, OPEN - 800 * HOUR) + hours(OPEN - 100 * HOUR)


def test_impossible_candles_are_left_out_and_counted(services):
    rows = hours(OPEN - 5 * HOUR)
    rows[1][3], rows[2][4], rows[3][0] = 0, None, rows[3][0] + MINUTE
    services.fault = klines((200, rows))
    assert "were left out (3," in fetch(services, start=OPEN - 5 * HOUR).warnings[-1]
    assert stored() == [rows[0], rows[4]]


def test_passing_failures_are_retried(services):
    services.fault = klines((429, {"code": -1003, "msg": "Too many"}, {"Retry-After": 17}), (502, b""), (None, None))
    assert fetch(services, start=OPEN - DAY).added == 24
    assert {17, 2, 4} <= set(services.sleeps)


def test_what_came_before_a_failure_is_kept_and_the_next_run_goes_on(services):
    services.fault = klines(None, *[(503, b"")] * 5)
    with pytest.raises(ServiceError, match="HTTP 503") as caught:
        fetch(services, start=OPEN - 1500 * HOUR)
    assert "127.0.0.1" not in str(caught.value)
    assert (len(stored()), fetch(services).added) == (1000, 500)


@pytest.mark.parametrize(("status", "kind"), [(451, RegionalBlockError), (403, RegionalBlockError), (418, PauseError)])
def test_a_block_or_a_ban_is_not_retried(services, status, kind):
    services.fault = lambda request: (status, {"code": 0, "msg": "Service unavailable from a restricted location"})
    with pytest.raises(kind, match=f"HTTP {status}"):
        fetch(services)
    assert len(services.asked()) == 1


@pytest.mark.parametrize(
    ("reply", "seconds"),
    [
        ((418, {"code": -1003, "msg": "Way too much request weight used"}, {"Retry-After": 7200}), 7200),
        ((429, {"code": -1003, "msg": "Too many requests"}, {"Retry-After": 900}), 900),
        ((403, b"403, access too frequent"), 600),
        ((403, b"<h1>403 ERROR</h1> Request blocked."), 600),
    ],
)
def test_no_call_is_made_until_a_ban_is_over(services, monkeypatch, reply, seconds):
    services.fault, began, clock = klines(reply), time.monotonic(), time.monotonic
    for symbol, passed in (("BTC/USDT", 0), ("ETH/USDT", seconds - 60 - (clock() - began))):
        monkeypatch.setattr(time, "monotonic", lambda passed=passed: clock() + passed)
        with pytest.raises(PauseError, match="rate limit"):
            fetch(services, symbol=symbol)
    assert len(services.asked("klines")) == 1
    monkeypatch.setattr(time, "monotonic", lambda: clock() + seconds)
    assert fetch(services).added


@pytest.mark.parametrize(("source", "symbol"), [("kraken", "BTC/USD"), ("binance", "BTC/USDT")])
@pytest.mark.parametrize(("interval", "days"), [("1w", 7), ("2w", 14)])
def test_weeks_start_on_monday_and_last_seven_days_at_every_exchange(services, source, symbol, interval, days):
    services.page = 5
    fetched = fetch(services, source, symbol, interval)
    assert (fetched.warnings, fetched.added >= 100 // days - 1) == ((), True)
    services.now += 2 * WEEK
    assert fetch(services, source, symbol, interval).added == 14 // days
    for opens, *values in stored(symbol, days * DAY):
        _, first, high, low, last, _ = zip(*(candle(opens + day * DAY, DAY) for day in range(days)), strict=True)
        assert (to_datetime(opens).weekday(), values) == (0, [first[0], max(high), min(low), last[-1], 7 * days])
    assert opens + days * DAY <= services.now < opens + 2 * days * DAY


def test_a_week_that_lacks_a_day_is_left_out(services):
    services.missing = {OPEN // DAY * DAY - 30 * DAY}
    assert [warning.code for warning in fetch(services, interval="1w").warnings] == ["missing_candles"]


def test_gate_gives_the_latest_candles_that_it_still_serves(services):
    fetched = fetch(services, "gate", interval="1m")
    assert 9950 < fetched.added <= 10_000
    assert ([warning.code for warning in fetched.warnings], fetched.last) == (["candles_start_late"], NOW - MINUTE)


@pytest.mark.parametrize("symbol", ["BTC/USDT", "BTCUSDT"])
def test_a_spot_download_needs_no_futures_host(services, symbol):
    services.fault = lambda request: None if request.path.startswith("/api/") else (404, b"")
    assert fetch(services, symbol=symbol).added


def test_a_perp_is_looked_for_after_a_spot_download(services):
    fetch(services)
    services.asked()
    with pytest.raises(InputError, match="unknown symbol"):
        fetch(services, symbol="BTC/USDT:USDT")
    assert services.asked("/fapi/")


def test_a_kill_loses_nothing_that_was_saved_and_doubles_nothing(services):
    reached, killed, start = threading.Event(), threading.Event(), OPEN - 8000 * HOUR

    def stall(request):
        if int(request.query.get("startTime", 0)) == start + 6000 * HOUR and not reached.is_set():
            reached.set()
            killed.wait(60)

    services.fault = stall
    script = f"""
import time; time.sleep = lambda seconds: None
from edgeproof.sources.candles import *
settings = DownloadSettings(**{services.values()})
fetch_candles("binance", "BTC/USDT", "1h", CandleStore("store"), start={start}, settings=settings, now={NOW})
"""
    with subprocess.Popen([sys.executable, "-c", script]) as process:
        arrived = reached.wait(60)
        process.kill()
    killed.set()
    assert arrived
    assert stored() == hours(start, start + 5000 * HOUR)
    assert fetch(services).added == 3000
    assert stored() == hours(start)


def test_a_full_disk_is_named_and_leaves_the_store_as_it_was(services, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    fetch(services, start=OPEN - DAY)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match="disk is full"):
        fetch(services, start=OPEN - 2 * DAY)
    assert stored() == hours(OPEN - DAY)


@pytest.mark.parametrize(
    ("options", "kind", "words"),
    [
        ({"source": "binanse"}, InputError, "Did you mean 'binance'"),
        ({"symbol": "BTC/USTD"}, InputError, "Did you mean 'BTC/USDT'"),
        ({"interval": "30d"}, InputError, "no 30d candles. Choose from: 1s, 1m"),
        ({"start": NOW + DAY}, InputError, "is empty"),
        ({"end": "2020-01-01"}, NotEnoughDataError, "no finished 1h candles"),
    ],
)
def test_bad_requests_say_what_to_change(services, options, kind, words):
    with pytest.raises(kind, match=words):
        fetch(services, **options)


def test_without_ccxt_the_message_says_what_to_install(services, monkeypatch):
    monkeypatch.setitem(sys.modules, "ccxt", None)
    with pytest.raises(InputError, match="Run: pip install ccxt"):
        fetch(services)


NAMES = ["time", "open", "high", "low", "close", "volume"]


@pytest.mark.parametrize(
    "shape",
    [
        lambda rows: rows,
        lambda rows: [[at // 1000, *map(str, values)] for at, *values in rows],
        lambda rows: [(to_datetime(at), *values) for at, *values in reversed(rows)],
        lambda rows: pl.DataFrame(rows, NAMES, orient="row"),
        lambda rows: pd.DataFrame([row[1:] for row in rows], [to_datetime(row[0]) for row in rows], NAMES[1:]),
    ],
)
def test_a_function_is_paged_and_its_open_candle_dropped(services, shape):
    def mine(symbol, interval, start, end):
        assert (symbol, interval, end) == ("BTC/USDT", "1h", to_datetime(OPEN))
        return shape(services.candles(round(start.timestamp() * 1000), HOUR, 10))

    fetch(services, mine, start=OPEN - DAY)
    assert stored() == hours(OPEN - DAY)


@pytest.mark.parametrize(
    ("function", "kind", "words"),
    [
        (lambda *_: 1 / 0, StrategyError, "ZeroDivisionError"),
        (lambda *_: None, InputError, "must return a frame or a list of rows"),
        (lambda *_: [[OPEN, 1]], InputError, "must return"),
        (lambda *_: [candle(OPEN - HOUR), candle(OPEN - HOUR + MINUTE)], InputError, "less than 1h apart"),
        (lambda *_: [], NotEnoughDataError, "no finished"),
    ],
)
def test_a_faulty_function_is_told_why(services, function, kind, words):
    with pytest.raises(kind, match=words):
        fetch(services, function)


def test_another_exchange_cannot_continue_a_series(services):
    fetch(services, "kraken", "BTC/USD", start=OPEN - 9 * HOUR, end=OPEN - 5 * HOUR)
    store = CandleStore("store")
    store.add(columns := store.get("BTC/USD", HOUR), replace=True)  # as an import does
    services.asked()
    with pytest.raises(InputError, match="are from kraken, so coinbaseexchange cannot"):
        fetch(services, "coinbaseexchange", "BTC/USD")
    with pytest.raises(InputError, match="are from kraken"):
        store.add(columns, source="okx")
    assert (len(stored("BTC/USD")), services.asked()) == (4, [])


def test_continuing_imported_candles_is_warned_of_once(services):
    fetch(services, start=OPEN - 9 * HOUR, end=OPEN - 5 * HOUR)
    store = CandleStore("store")
    columns = store.get("BTC/USDT", HOUR)
    store.path("BTC/USDT", HOUR).unlink()
    store.add(columns)
    assert "continue imported ones" in fetch(services, end=OPEN - HOUR).warnings[0]
    assert fetch(services).warnings == ()
