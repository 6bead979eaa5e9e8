from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

from edgeproof.errors import InputError
from edgeproof.market.candles.files import read_candles, read_markets
from edgeproof.market.candles.series import VALUES, columns_of
from edgeproof.market.clock import MINUTE, parse_time
from edgeproof.market.tables.table import SIMULATED_KEY

START = parse_time("2024-03-15T10:00", "")
HEADER = "time,open,high,low,close,volume"


def frame(minutes=(0, 1, 2), **columns):
    time = [START + round(minute * MINUTE) for minute in minutes]
    values = {"open": 10.0, "high": 12.0, "low": 9.0, "close": 11.0, "volume": 5.0}
    return pl.DataFrame({"time": time, **values, **columns})


def csv(*lines):
    (path := Path("btc.csv")).write_text("\n".join(lines))
    return path


def same(candles, expected):
    return columns_of(candles).fingerprint == columns_of(read_candles(expected)).fingerprint


@pytest.mark.parametrize(
    ("header", "row"),
    [
        (HEADER, "2024-03-15 10:0{},10,12,9,11,5"),
        ("T;O;H;L;C;V", "2024-03-15T12:0{}:00+02:00;10,0;12,0;9,0;11,0;5"),
        ("Close,Low,High,Open,Vol.,Date,Time", "11,9,12,10,5,15.03.2024,10:0{}"),
        ("timestamp,Open Time,open,high,low,close,volume", "2030-01-01,2024-03-15 10:0{},10,12,9,11,5"),
        (",open,high,low,close,volume", "2024-03-15 10:0{},10,12,9,11,5"),
        (f",{HEADER}", "0,2024-03-15 10:0{},10,12,9,11,5"),
        (f"{HEADER},Volume BTC,symbol", "2024-03-15 10:0{},10,12,9,11,55,5,BTCUSD"),
        (f"{HEADER},Volume (BTC),symbol", "2024-03-15 10:0{},10,12,9,11,55,5,BTCUSD"),
    ],
)
def test_columns_are_known_by_their_usual_names(header, row):
    assert same(read_candles(csv(header, *map(row.format, range(3)))), frame())


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("10:02,abc,12,9,11,5", "open 'abc' is not a finite number"),
        ("10:02,10,,9,11,5", "high is empty"),
        ("10:02,10,12,NaN,11,5", "low 'NaN' is not a finite number"),
        ("10:02,10,inf,9,11,5", "high 'inf' is not a finite number"),
        ("10:02,10,12,0,11,5", "low is 0.0, but a price must be above 0"),
        ("10:02,10,12,9,11,-5", "volume is -5.0"),
        ("10:02,10,9,12,11,5", "high 9.0 is below low 12.0"),
        ("10:02,13,12,9,11,5", "open 13.0 is above high 12.0"),
        ("10:02,10,12,9,8,5", "close 8.0 is below low 9.0"),
        ("10:00,10,12,9,10,5", "a duplicate .* disagrees with btc.csv, line 2: close is 10.0 here and 11.0"),
        ("10:00:30,10,12,9,11,5", "the time 2024-03-15T10:00:30Z is off the even 1m grid"),
    ],
)
def test_a_bad_row_is_refused_by_its_line(row, message):
    good = "2024-03-15 10:0{},10,12,9,11,5".format
    with pytest.raises(InputError, match=f"btc.csv, line 5: {message}"):
        read_candles(csv(HEADER, good(0), good(1), "", f"2024-03-15 {row}", good(3)))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("absent.csv", "absent.csv: there is no such file"),
        (".", "a folder"),
        (42, "Give a path"),
        (frame().drop("low"), "no 'low' column"),
        (frame().rename({"time": "Close Time"}), "when each candle closed"),
        (frame().with_columns(close_time="time"), "when each candle closed"),
        (frame([0, 0]), "only one candle"),
        (frame().clear(), "no candles"),
        (frame(symbol=["A", "A", "B"]), r"several symbols \(A, B\)"),
        (frame(symbol=["A", "A", "a"]), "row 3: 'a' is also written 'A'"),
        (frame(symbol=["A", "A", None]), "row 3: symbol is empty"),
        (frame(time=["2024-01-31", "2024-02-29", "2024-03-31"]), "start of their month"),
    ],
)
def test_a_bad_source_is_refused(source, message):
    with pytest.raises(InputError, match=message):
        read_candles(source)


@pytest.mark.parametrize(
    ("minutes", "interval"),
    [([0, 5], "5m"), ([0, 1, 2, 4], "1m"), ([0, 9, 12, 14, 15, 40, 47], "1m"), ([30, 90, 150, 330], "1h")],
)
def test_the_interval_is_the_smallest_spacing(minutes, interval):
    assert read_candles(frame(minutes)).interval == interval


@pytest.mark.parametrize(
    ("minutes", "stray"),
    [
        (range(100), 0.5),
        (range(100), 7.3),
        (range(100), -0.5),
        (range(100), 101.5),
        (range(0, 2400, 240), 60),
        ([0, 9, 12, 14, 15, 40, 47], 14.5),
    ],
)
def test_one_stray_row_does_not_set_the_interval(minutes, stray):
    with pytest.raises(InputError, match=r"row 1: .* off the even"):
        read_candles(frame([stray, *minutes]))


@pytest.mark.parametrize(
    ("source", "expected", "note"),
    [
        (frame([2, 0, 1], close=[12, 10, 11]), frame(close=[10, 11, 12]), "sorted"),
        (frame([0, 1, 1, 2]), frame(), "duplicate"),
        (frame(volume=None), frame(volume=0), "no 'volume' column"),
        (frame().drop("volume"), frame(volume=0), "no 'volume' column"),
        (frame().rename({"volume": "Volume (XYZ)"}), frame(volume=0), "rename it 'volume'"),
    ],
)
def test_a_harmless_fault_is_mended_with_a_note(source, expected, note):
    candles = read_candles(source)
    (found,) = columns_of(candles).notes
    assert note in found
    assert same(candles, expected)


@pytest.mark.parametrize(
    ("name", "symbol"),
    [
        ("BTCUSDT_1m", "BTCUSDT"),
        ("ETH_USDT-5m", "ETH_USDT"),
        ("1INCH-2024-03", "1INCH"),
        ("BTC-USD", "BTC-USD"),
        ("ETHUSDT_15_2023-01-01_2023-01-31", "ETHUSDT"),
        ("XBTUSD_1440", "XBTUSD"),
        ("Bitcoin Historical Data", "Bitcoin"),
        ("SOL/1m/2024-03", "SOL"),
    ],
)
def test_the_symbol_comes_from_the_file_name(name, symbol):
    frame().write_parquet(f"{name}.parquet", mkdir=True)
    assert read_candles(f"{name}.parquet").symbol == symbol


def test_a_symbol_chooses_among_several_or_names_the_only_one():
    both = pl.concat([frame(symbol="ETH", close=10.0), frame(symbol="BTC")])
    assert list(read_markets(both)) == ["BTC", "ETH"]
    assert read_candles(both, "ETH").close.tolist() == [10, 10, 10]
    assert list(read_markets(both, "ETH")) == ["ETH"]
    assert list(read_markets(frame())) == ["ASSET"]
    assert list(read_markets(read_candles(frame()), "SOL")) == ["SOL"]
    with pytest.raises(InputError, match="Did you mean 'ETH'"):
        read_candles(both, "eth")


@pytest.mark.parametrize("kind", [pl.DataFrame, lambda arrays: pd.DataFrame(arrays, copy=False)])
def test_candles_share_no_memory_with_a_frame(kind):
    arrays = {column.name: column.to_numpy().copy() for column in frame()}
    columns = columns_of(read_candles(kind(arrays)))
    for name in ("time", *VALUES):
        assert arrays[name].flags.writeable
        assert getattr(columns, name).flags.c_contiguous
        assert not np.shares_memory(getattr(columns, name), arrays[name])


def test_a_pandas_index_gives_the_times():
    index = pd.date_range("2024-03-15 10:00", periods=3, freq="min")
    source = pd.DataFrame({"Open": 10, "High": 12, "Low": 9, "Close": 11, "Volume": 5}, index=index)
    assert same(read_candles(source), frame())


def test_candles_pass_through_untouched():
    candles = read_candles(frame(), "BTC")
    for data in (candles, [candles], {"BTC": candles}):
        assert read_markets(data)["BTC"] is columns_of(candles)


def test_a_folder_merges_the_files_of_each_symbol():
    frame([0, 1, 2]).write_csv("BTC-1m-2024-01.csv")
    frame([2, 3]).write_parquet("BTC-1m-2024-02.parquet", metadata={SIMULATED_KEY: "true"})
    frame().write_csv("ETH.csv")
    found = [(name, len(market), market.simulated) for name, market in read_markets(".").items()]
    assert found == [("BTC", 4, True), ("ETH", 3, False)]
    frame([3, 4], close=10).write_csv("BTC-1m-2024-03.csv")
    with pytest.raises(InputError, match=r"03.csv, line 2: .* disagrees with .*02.parquet, row 2"):
        read_markets(".")
    assert list(read_markets(".", "ETH")) == ["ETH"]


def test_a_mapping_names_frames_and_joins_their_parts():
    markets = read_markets({"B": [frame(), read_candles(frame([3, 4]))], "A": frame()})
    assert [(market.symbol, len(market)) for market in markets.values()] == [("A", 3), ("B", 5)]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([], "empty"),
        (".", "no Parquet, CSV or JSON Lines file"),
        ([frame(), frame([3, 4])], "several frames have no symbol"),
        ({"A": frame(), "B": frame([0, 5])}, "share one clock"),
        ({"A": [frame([0, 60, 120]), frame([30, 90, 150])]}, "on one grid"),
        ({"A": frame(), "B": frame(low=0)}, r"data\['B'\], row 1: low is 0"),
        (read_candles(frame())[:0], "no candles"),
    ],
)
def test_markets_that_do_not_fit_together_are_refused(data, message):
    with pytest.raises(InputError, match=message):
        read_markets(data)
