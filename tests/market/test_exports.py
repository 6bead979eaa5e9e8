"""Candle files in the forms that exchanges and charting tools give them."""

import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import edgeproof as ep
from edgeproof.errors import InputError
from edgeproof.market.candles.files import read_candles, read_markets
from edgeproof.market.candles.series import VALUES, columns_of
from edgeproof.market.clock import HOUR, iso, parse_time

START = parse_time("2024-03-15T10:00", "")
CANDLE = [1010.5, 1012.5, 1009.5, 1011.5, 1500]
BINANCE = "{ms},1010.5,1012.5,1009.5,1011.5,1500,{end},7,8,9,10,0"
METATRADER = "<DATE>\t<TIME>\t<OPEN>\t<HIGH>\t<LOW>\t<CLOSE>\t<TICKVOL>\t<VOL>\t<SPREAD>"

FORMS = {
    "binance": ("", BINANCE),
    "binance in microseconds": ("", BINANCE.replace("}", "}000")),
    "kraken": ("", "{s},1010.5,1012.5,1009.5,1011.5,1500,7"),
    "bybit": ("", "2024.03.15 {h}:00,1010.5,1012.5,1009.5,1011.5,1500"),
    "bybit with decimal commas": ("", "2024.03.15 {h}:00;1010,5;1012,5;1009,5;1011,5;1500,0"),
    "bybit with a title and currency": ("Prices\n", "2024.03.15 {h}:00\t$1010.5\t$1012.5\t$1009.5\t$1011.5\t1500"),
    "metatrader 4": ("", "2024.03.15,{h}:00,1010.5,1012.5,1009.5,1011.5,1500"),
    "metatrader 5": (METATRADER, "2024.03.15\t{h}:00:00\t1010.5\t1012.5\t1009.5\t1011.5\t1500\t0\t3"),
    "metatrader 5 with volume": (METATRADER, "2024.03.15\t{h}:00:00\t1010.5\t1012.5\t1009.5\t1011.5\t7\t1500\t3"),
    "tradingview": ("time,open,high,low,close,Volume", "{s},1010.5,1012.5,1009.5,1011.5,1500"),
    "cryptodatadownload": (
        "https://example.com\nUnix,Date,Symbol,Open,High,Low,Close,Volume BTC,Volume USDT",
        "{ms},2024-03-15,BTCUSDT,1010.5,1012.5,1009.5,1011.5,1500,7",
    ),
    "yfinance": (
        "Price,Close,High,Low,Open,Volume\nTicker,X,X,X,X,X\nDatetime,,,,,",
        "2024-03-15 {h}:00:00+0000,1011.5,1012.5,1009.5,1010.5,1500",
    ),
    "yfinance by ticker": (
        "Ticker,X,X,X,X,X\nPrice,Open,High,Low,Close,Volume\nDate,,,,,",
        "2024-03-15 {h}:00:00+00:00,1010.5,1012.5,1009.5,1011.5,1500",
    ),
    "investing": (
        '"Date","Price","Open","High","Low","Vol.","Change %"',
        '"03/15/2024 {h}:00","1,011.5","1,010.5","1,012.5","1,009.5","1.50K","2.89%"',
    ),
    "investing in German": (
        "Date;Price;Open;High;Low;Vol.",
        "15.03.2024 {h}:00;1.011,5;1.010,5;1.012,5;1.009,5;0,0015M",
    ),
    "coinmarketcap": (
        "timeOpen;timeClose;name;open;high;low;close;volume;timestamp",
        '"2024-03-15T{h}:00:00.000Z";"2024-03-15T{h}:59:59.999Z";"1";1010.5;1012.5;1009.5;1011.5;1500;"{end}"',
    ),
}


def lines(row):
    hours = {10 + at: START + at * HOUR for at in range(3)}
    return [row.format(h=hour, ms=ms, s=ms // 1000, end=ms + HOUR - 1) for hour, ms in hours.items()]


def csv(*rows, name="btc.csv"):
    (path := Path(name)).write_text("\n".join(rows))
    return path


def dated(*dates, name="btc.csv"):
    return csv("date,open,high,low,close,volume", *(f"{date},10,12,9,11,5" for date in dates), name=name)


def assert_right(candles):
    assert columns_of(candles).time.tolist() == [START, START + HOUR, START + 2 * HOUR]
    assert [getattr(candles, name).tolist() for name in VALUES] == [[value] * 3 for value in CANDLE]


@pytest.mark.parametrize("skip", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_candles(form, skip):
    header, row = FORMS[form]
    assert_right(read_candles(csv(header, *lines(row)), skip_bad_rows=skip))


def test_so_do_zip_feather_and_json():
    with zipfile.ZipFile("BTC-1h.zip", "w") as archive:
        archive.writestr("BTC-1h.csv", "\n".join(lines(BINANCE)))
    csv("[", ",".join(lines('[{ms},"1010.5",1012.5,1009.5,1011.5,1500]')), "]", name="BTC-1h.json")
    read_candles("BTC-1h.zip").to_frame().rename({"time": "date"}).write_ipc("BTC-1h.feather", compression="lz4")
    for kind in ("zip", "json", "feather"):
        assert_right(read_candles(f"BTC-1h.{kind}"))
    assert read_markets(".")["BTC"].duplicates == 6


def test_yfinance_names_its_ticker_and_its_frames_are_read_too():
    header, row = FORMS["yfinance"]
    path = csv(header, *lines(row))
    assert read_candles(path).symbol == "X"
    assert_right(read_candles(pd.read_csv(path, header=[0, 1], index_col=0, parse_dates=True)))


@pytest.mark.parametrize("name", ["Coinbase_BTCUSD_1h", "BTC-USDT", "BTCETH", "BTC"])
def test_the_coins_own_volume_is_found_by_the_file_name(name):
    rows = lines("{s},1010.5,1012.5,1009.5,1011.5,7,7,1500")
    assert_right(read_candles(csv("time,open,high,low,close,volume,Volume USDT,Volume BTC", *rows, name=f"{name}.csv")))


def test_a_broker_clock_is_warned_of_until_it_is_stated():
    path = csv(*lines(FORMS["bybit"][1]))
    assert "--timezone" in columns_of(read_candles(path)).notes[0]
    for stated in (columns_of(read_candles(path, timezone="UTC+3")), read_markets(path, timezone="UTC+3")["btc"]):
        assert (stated.time[0], stated.notes) == (START - 3 * HOUR, ())


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (lines("{s},10,12,9,11,10.5,5,7"), "no header"),
        (lines("{s},9,12,10,11,5"), "line 1: open 9.0 is below low"),
        ([str(START - HOUR), *lines(BINANCE)], "line 1: the row has fewer cells"),
    ],
)
def test_a_file_without_a_header_must_fit_a_known_form(rows, message):
    with pytest.raises(InputError, match=message):
        read_candles(csv(*rows))


@pytest.mark.parametrize(
    ("dates", "first", "interval"),
    [
        (["11/01/2023", "12/01/2023", "01/01/2024"], "2023-11-01T00", "1mo"),
        (["01/01/2024", "01/12/2023", "01/11/2023"], "2023-11-01T00", "1mo"),
        (["01/02/2024 22:00", "01/02/2024 23:00", "02/02/2024 00:00"], "2024-02-01T22", "1h"),
        (["02/03/2024", "02/04/2024", "02/05/2024"], "2024-02-03T00", "1d"),
    ],
)
def test_the_only_evenly_spaced_reading_of_day_and_month_is_taken(dates, first, interval):
    candles = read_candles(dated(*dates))
    assert (str(candles.time[0])[:13], candles.interval) == (first, interval)


@pytest.mark.parametrize(
    "dates",
    [
        ["01/01/2024", "01/02/2024", "01/03/2024"],
        ["01/02/2024 10:00", "01/02/2024 11:00", "01/02/2024 12:00"],
        ["02/03/2024", "02/04/2024", "02/06/2024"],
    ],
)
def test_otherwise_the_format_is_asked_for(dates):
    with pytest.raises(InputError, match=r"ambiguous.*--date-format"):
        read_candles(dated(*dates))
    assert len(read_candles(dated(*dates), date_format="%m/%d/%Y")) == 3


def test_a_monthly_candle_is_known_when_its_month_ends():
    path = dated("2024-01-01", "2024-02-01", "2024-04-01")
    ends = [iso(time)[:13] for time in columns_of(read_candles(path)).close_time]
    assert ends == ["2024-02-01T00", "2024-03-01T00", "2024-05-01T00"]
    local = columns_of(read_candles(dated("2024-09-01", "2024-10-01", "2024-11-01"), timezone="Europe/Athens"))
    assert [iso(time)[:13] for time in local.close_time] == ["2024-09-30T21", "2024-10-31T22", "2024-11-30T22"]


def test_monthly_candles_are_not_traded_on_or_taken_for_days_with_gaps():
    @ep.strategy
    def idle(market):
        return None

    months = dated("2024-01-01", "2024-02-01", name="btc_1mo.csv")
    with pytest.raises(InputError, match="monthly candles"):
        ep.backtest(idle, months)
    with pytest.raises(InputError, match="monthly candles"):
        read_candles(months).resample("1w")
    (days,) = read_markets([months, dated("2024-03-01", "2024-03-02", "2024-03-03", name="btc_1d.csv")]).values()
    assert (len(days), [note.code for note in days.notes]) == (3, ["coarser_candles_unused"])


def test_days_that_daylight_saving_makes_uneven_are_refused():
    with pytest.raises(InputError, match="daylight saving"):
        read_candles(dated(*pl.date_range(pl.date(2024, 3, 20), pl.date(2024, 4, 9), eager=True)), timezone="CET")


def test_bad_rows_can_be_left_out_with_a_count():
    good = [f"2024-03-15 {hour}:00,10,12,9,11,5" for hour in range(10, 20)]
    tails = ["10,12,0,11,5", "13,12,9,11,5", "10,,9,11,5", "x,12,9,11,5", "10,12,9,11,-1", "10,12", "10,12,9,11,5,6"]
    bad = [f"2024-03-16 1{at}:00,{tail}" for at, tail in enumerate(tails)]
    header = "time,open,high,low,close,volume"
    columns = columns_of(read_candles(csv(header, *good[:5], *bad, header, *good[5:]), skip_bad_rows=True))
    assert columns.time.tolist() == [START + at * HOUR for at in range(10)]
    assert columns.notes == ("btc.csv: bad rows were left out (8).",)


def test_a_file_of_mostly_bad_rows_is_refused_even_so():
    with pytest.raises(InputError, match="line 1: most rows are bad"):
        read_candles(csv(*lines("{s},9,12,10,11,5")), skip_bad_rows=True)


# For each file: its rows, its interval, and its last candle's time, close and volume.
RECORDED = {
    "binance_futures/*": (1440, "1m", "2022-09-05T23:59", 19784.9, 198.722),
    "binance_spot_ms/*.csv": (720, "1m", "2022-08-14T11:59", 1990.15, 163.0768),
    "binance_spot_us/*": (24, "1h", "2025-07-13T23:00", 119086.64, 364.38555),
    "bybit/*": (1500, "15m", "2023-01-16T11:45", 1542.15, 2104.13),
    "coinmarketcap/*": (144, "1mo", "2025-03-01T00:00", 82548.9109608694, 1133328839500.75),
    "cryptodatadownload/Binance*": (998, "1d", "2024-08-08T00:00", 61685.99, 48349.52949),
    "cryptodatadownload/Coinbase*": (1498, "1h", "2019-10-17T09:00", 8035.88, 61.25),
    "freqtrade/*.json": (497, "5m", "2025-07-01T17:20", 2431.09, 797.5307),
    "investing/*": (175, "1mo", "2025-04-01T00:00", 84931.6, 1_290_000),
    "kraken/*": (2000, "1m", "2023-01-05T09:40", 16802.62, 0.00119),
    "metatrader5/*Daily*": (999, "1d", "2021-09-25T00:00", 42683.64, 12909415),
    "metatrader5/*H1*": (1999, "1h", "2019-03-25T07:00", 3995.89, 4754),
    "tradingview/*5.csv": (1700, "5m", "2022-12-07T04:15", 1261.85, 48.6135),
    "tradingview/*1D.csv": (1239, "1d", "2023-01-28T00:00", 23078.8, 27162.176),
    "yfinance/*": (1497, "1m", "2025-05-09T05:26", 102640.6875, 0),
}


@pytest.mark.parametrize("pattern", RECORDED)
def test_real_exports_are_read_as_they_are(real_data, pattern):
    (path,) = real_data.glob(f"exports/{pattern}")
    options = {"bybit": {"timezone": "UTC+3"}, "investing": {"skip_bad_rows": True}}.get(path.parent.name, {})
    candles = read_candles(path, **options)
    found = (len(candles), candles.interval, str(candles.time[-1])[:16], candles.close[-1], candles.volume[-1])
    assert found == RECORDED[pattern]


def test_real_packed_exports_equal_their_contents(real_data):
    (archive,) = real_data.glob("exports/binance_spot_ms/*.zip")
    with zipfile.ZipFile(archive) as opened:
        rows = np.loadtxt(opened.extract(opened.namelist()[0]), delimiter=",")
    np.testing.assert_equal(read_candles(archive).to_frame().cast(pl.Float64).to_numpy(), rows[:24, :6])
    (both,) = read_markets(real_data / "exports/freqtrade").values()
    assert (len(both), both.duplicates) == (2662, 497)


def test_a_real_low_of_zero_is_refused_by_its_line(real_data):
    with pytest.raises(InputError, match=r"line 176: low is 0.0.* 2 rows .* --skip-bad-rows"):
        read_markets(real_data / "exports/investing")
