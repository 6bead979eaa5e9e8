"""Columns of the user's own, such as open interest, beside the candles."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy import inf, nan
from numpy.testing import assert_array_equal, assert_equal
from typer.testing import CliRunner

import edgeproof as ep
from edgeproof.cli import app
from edgeproof.market.candles.files import read_markets
from edgeproof.market.candles.series import columns_of
from edgeproof.market.candles.store import CandleStore
from edgeproof.market.clock import HOUR

PLAIN = ep.simulate_candles(days=4 / 24, interval="1h", symbol="BTC").to_frame()


def write(name, cells, hours=None, heading="Open Interest", price="10.5", separator=";"):
    rows = [["time", "open", "high", "low", "close", "volume", heading]]
    for hour, cell in zip(hours or range(len(cells)), cells, strict=True):
        rows.append([f"2025-01-01 {hour:02}:00", *[price] * 4, "1", cell])
    Path(name).write_text("".join(separator.join(row) + "\n" for row in rows))
    return name


def own(data, **options):
    return dict(read_markets(data, **options)["BTC"].extra)


@pytest.mark.parametrize(
    ("cells", "price", "expected"),
    [
        (["1.5", "", "-2e3"], "10.5", [1.5, nan, -2000]),
        (["NaN", "#N/A", " 3 ", "-", "inf"], "10.5", [nan, nan, 3, nan, inf]),
        (["", ""], "10.5", [nan, nan]),
        (["True", "false", ""], "10.5", [1, 0, nan]),
        (["1,234", "$5"], "10.5", [1234, 5]),
        (["1,234", "5"], "10,5", [1.234, 5]),
        (["1.234", "5"], "10,5", [1234, 5]),
        (["1.234", "5"], "10", [1.234, 5]),
        (["1,25", "5"], "10", [1.25, 5]),
        (["1,234", "5"], "10", None),
        (["bull", "bear"], "10.5", None),
        (["1", "oops", "3"], "10.5", None),
    ],
)
@pytest.mark.parametrize("skip", [False, True])
def test_cells_are_read_like_the_prices_and_never_cost_a_candle(cells, price, expected, skip):
    candles = ep.read_candles(write("BTC.csv", cells, price=price), skip_bad_rows=skip)
    assert (len(candles), columns_of(candles).notes) == (len(cells), ())
    if expected is None:
        with pytest.raises(ep.InputError, match=r"unknown column 'open_interest'.*every cell is a number"):
            candles["open_interest"]
    else:
        assert_array_equal(candles["open_interest"], expected)


@pytest.mark.parametrize("heading", ["Open Interest", "openInterest", "<OPEN-INTEREST>"])
def test_a_column_has_its_tidy_name_and_the_files_own(heading):
    candles = ep.read_candles(write("BTC.csv", ["1", "2", "3"], heading=heading))[1:]
    assert candles["open_interest"].tolist() == candles[heading].tolist() == [2, 3]
    assert candles["Close"].tolist() == [10.5, 10.5]
    with pytest.raises(ValueError, match="read-only"):
        candles[heading][0] = 0


@pytest.mark.parametrize("form", ["frame", "lazy", "pandas", "BTC.parquet", "BTC.jsonl"])
def test_numbers_and_booleans_are_kept_from_every_form(form):
    frame = PLAIN.with_columns(
        pl.Series("Count", [1, None, 3, 4]), flag=pl.Series([True, False, None, True]), note=pl.lit("text")
    )
    if form == "pandas":
        source = pd.DataFrame(frame.to_dict(as_series=False))
    elif "." in form:
        source = form
        frame.with_columns(nested=pl.lit([1])).write_parquet(form) if "parquet" in form else frame.write_ndjson(form)
    else:
        source = frame.lazy() if form == "lazy" else frame
    columns = columns_of(ep.read_candles(source))
    assert_equal(columns.extra, {"count": np.array([1, nan, 3, 4]), "flag": np.array([1, 0, nan, 1])})
    assert columns.fingerprint == columns_of(ep.read_candles(PLAIN)).fingerprint


def test_a_frame_may_change_afterwards():
    values = np.arange(4.0)
    candles = ep.read_candles(PLAIN.with_columns(pl.Series("flow", values)))
    values[0] = 9
    assert candles["flow"][0] == 0


@pytest.mark.parametrize("heading", [";*", "close_time", "index", "ticker", "flow;Flow"])
def test_times_symbols_and_unclear_names_are_not_kept(heading):
    cell = "1;2" if ";" in heading else "1"
    assert not columns_of(ep.read_candles(write("BTC.csv", [cell] * 2, heading=heading))).extra


def test_values_stay_with_their_candles_through_sorting_repeats_and_skipping():
    path = Path(write("BTC.csv", ["3", "", "9", "0", "1", "2"], hours=[3, 1, 4, 0, 1, 2]))
    path.write_text(path.read_text().replace("04:00;10.5", "04:00;-1"))
    assert own(path, skip_bad_rows=True)["open_interest"].tolist() == [0, 1, 2, 3]


def test_each_symbol_of_a_table_gets_its_own_values():
    frame = pl.concat(
        PLAIN.with_columns(symbol=pl.lit(name), flow=pl.int_range(4) + more) for name, more in [("BTC", 0), ("ETH", 10)]
    )
    markets = read_markets(frame.lazy().unique(maintain_order=False))
    assert [each.extra["flow"].tolist() for each in markets.values()] == [[0, 1, 2, 3], [10, 11, 12, 13]]


def test_files_are_joined_and_a_disagreement_is_told():
    files = [
        write("BTC_2025-01.csv", ["1", "2"]),
        write("BTC_2025-02.csv", ["7", "3"], hours=[1, 2]),
        ep.read_candles(write("BTC_2025-03.csv", ["5", "6"], hours=[2, 3], heading="flow")),
    ]
    assert_equal(own(files), {"open_interest": np.array([1, 2, 3, nan]), "flow": np.array([nan, nan, 5, 6])})
    assert [note.code for note in read_markets(files)["BTC"].notes] == ["duplicate_rows", "own_columns_disagree"]


def test_a_longer_candle_has_its_last_known_value():
    candles = ep.read_candles(write("BTC.csv", ["1", "2", "3", "", "", ""]))
    assert_array_equal(candles.resample("2h")["open_interest"], [2, 3, nan])


def test_only_the_second_hash_covers_own_columns_and_funding():
    plain, zeros = columns_of(ep.read_candles(PLAIN)), np.zeros(4)
    assert (plain.inputs_fingerprint, plain.identity) == (None, plain.fingerprint)
    changes = [
        {"extra": {"a": zeros}},
        {"extra": {"b": zeros}},
        {"extra": {"a": zeros + 1}},
        {"funding": zeros},
        {"funding": zeros + nan},
        {"funding": zeros, "always_funded": True},
    ]
    changed = [replace(plain, **change) for change in changes]
    assert {each.fingerprint for each in changed} == {plain.fingerprint}
    assert len({each.identity for each in (plain, *changed)}) == len(changes) + 1


def test_imports_add_columns_to_the_store_and_overwrite_only_when_asked():
    def imported(*arguments):
        result = CliRunner().invoke(app, ["data", "import", *arguments, "--home", "home"])
        assert result.exit_code == 0, result.output
        stored = CandleStore("home/data/candles").get("BTC", HOUR)
        assert_equal(own("home/data/candles"), stored.extra)
        return stored.extra, result.output

    assert imported(write("BTC.csv", ["a", "b"], heading="note"))[0] == {}
    assert_array_equal(imported(write("BTC.csv", ["1", "2"]))[0]["open_interest"], [1, 2])
    extra, output = imported(write("BTC.csv", ["7", "3"], hours=[1, 2]))
    assert (extra["open_interest"].tolist(), "were kept" in output) == ([1, 2, 3], True)
    assert imported("BTC.csv", "--replace")[0]["open_interest"].tolist() == [1, 7, 3]
    extra, _ = imported(write("BTC.csv", ["5", "6"], hours=[2, 3], heading="flow"))
    assert_equal(extra, {"open_interest": np.array([1, 7, 3, nan]), "flow": np.array([nan, nan, 5, 6])})


def test_an_own_column_is_not_taken_for_the_stored_volume():
    CandleStore("store").add(read_markets(write("X.csv", ["5", "6"], heading="volume_btc"), "BTC")["BTC"])
    stored = read_markets("store")["BTC"]
    assert (stored.volume.tolist(), stored.extra["volume_btc"].tolist()) == ([1, 1], [5, 6])
