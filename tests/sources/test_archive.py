import hashlib

import pytest

from edgeproof.errors import InputError, ServiceError
from edgeproof.market.candles.store import CandleStore
from edgeproof.market.clock import DAY, HOUR, parse_time
from edgeproof.sources.candles import fetch_candles
from tests.sources.market_services import NOW, candle, running, zipped


@pytest.fixture
def services(monkeypatch):
    with running(monkeypatch) as services:
        yield services


def fetch(services, symbol="BTC/USDT", interval="1h", start="2024-12-30", end=None, **settings):
    options = {"start": start, "end": end, "settings": services.settings(**settings), "now": services.now}
    return fetch_candles("binance-archive", symbol, interval, CandleStore("store"), **options)


def always(packed):
    checksum = hashlib.sha256(packed).hexdigest().encode()
    return lambda request: (200, checksum if request.path.endswith("CHECKSUM") else packed)


@pytest.mark.parametrize(
    ("symbol", "folder"),
    [
        ("BTC/USDT", "spot/monthly/klines/BTCUSDT"),
        ("btcusdt", "spot/monthly/klines/BTCUSDT"),
        ("BTC/USDT:USDT", "futures/um/monthly/klines/BTCUSDT"),
        ("BTC/USD:BTC", "futures/cm/monthly/klines/BTCUSD_PERP"),
    ],
)
def test_months_then_days_in_either_unit_up_to_yesterday(services, symbol, folder):
    fetch(services, symbol)
    candles = CandleStore("store").get(symbol, HOUR)
    assert candles.time.tolist() == list(range(parse_time("2024-12-30", ""), NOW // DAY * DAY, HOUR))
    assert candles.close.tolist() == [candle(at)[4] for at in candles.time.tolist()]
    assert set(candles.volume) == {7}
    zips = [request.path for request in services.asked() if request.path.endswith(".zip")]
    assert zips[0].startswith(f"/data/{folder}/1h/")
    # February's file is not out yet, so its days are taken one by one.
    assert len(zips) == 3 + 28 + 3


def test_days_that_a_monthly_file_lacks_come_from_the_daily_files(services):
    hours = range(parse_time("2025-01-01", ""), parse_time("2025-02-01", ""), HOUR)
    services.not_in_monthly_files = {*hours[:24], *hours[150:160], *hours[-48:]}
    fetched = fetch(services, start="2025-01-01", end="2025-01-31")
    assert (fetched.added, fetched.warnings, len(services.asked())) == (30 * 24, (), 2 * (1 + 3))


def test_a_top_up_takes_only_new_days(services):
    fetch(services, start="2025-03-01")
    services.asked()
    assert (fetch(services, start=None).added, services.asked()) == (0, [])
    services.now += DAY
    assert (fetch(services, start=None).added, len(services.asked())) == (24, 2)


def test_months_before_a_listing_cost_one_call_each(services):
    services.listed_at = parse_time("2024-12-10", "")
    fetched = fetch(services, start="2024-01-01", end="2025-01-01")
    assert (fetched.first, len(services.asked())) == (services.listed_at, 11 + 2 + 9)
    assert "until 2024-12-10" in fetched.warnings[0]


@pytest.mark.parametrize(("reply", "words"), [((200, b"0" * 64), "does not match"), ((404, b""), "has no checksum")])
def test_a_file_that_cannot_be_verified_stops_the_download_there(services, reply, words):
    services.fault = lambda request: request.path.endswith("2025-01.zip.CHECKSUM") and reply
    with pytest.raises(ServiceError, match=f"2025-01.zip {words}"):
        fetch(services)
    assert len(CandleStore("store").get("BTC/USDT", HOUR)) == 48


@pytest.mark.parametrize(
    ("packed", "words"),
    [
        (zipped("1" * 2_000_000), "unpacks to 2.0 MB, past the size limit of 1 MB"),
        (bytes(2_000_000), "past the size limit of 1 MB"),
        (b"<html>", "not a sound zip"),
        (zipped("1,2,3,4,5,six"), "unknown shape"),
    ],
    ids=["unpacked", "packed", "no zip", "no candles"],
)
def test_oversized_and_broken_files_are_refused(services, packed, words):
    services.fault = always(packed)
    with pytest.raises(ServiceError, match=words):
        fetch(services, download_max_megabytes=1)


@pytest.mark.parametrize("options", [{"symbol": "BTC-USDT?"}, {"interval": "1w"}])
def test_what_the_archive_cannot_have_is_refused_unasked(services, options):
    with pytest.raises(InputError):
        fetch(services, **options)
    assert services.asked() == []


@pytest.mark.parametrize(
    ("name", "interval", "rows"),
    [
        ("binance_spot_ms/BTCUSDT-1h-2022-09-07.zip", "1h", 24),
        ("binance_spot_us/BTCUSDT-1h-2025-07-13.csv", "1h", 24),
        ("binance_futures/BTCUSDT-1m-2022-09-05.csv", "1m", 1440),
    ],
)
def test_real_files(services, real_data, name, interval, rows):
    content, day = (real_data / "exports" / name).read_bytes(), parse_time(name[-14:-4], "")
    services.now, services.fault = day + 2 * DAY, always(content if name.endswith("zip") else zipped(content))
    fetched = fetch(services, interval=interval, start=day, end=day + DAY)
    assert (fetched.first, fetched.added, fetched.warnings) == (day, rows, ())
