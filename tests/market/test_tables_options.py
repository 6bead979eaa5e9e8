import zipfile
from datetime import datetime
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

from edgeproof.agents.trade_files import read_trades
from edgeproof.errors import InputError
from edgeproof.market.clock import HOUR, Period, iso, parse_time
from edgeproof.market.snapshots.files import read_snapshots
from edgeproof.market.tables import text_files
from edgeproof.market.tables.file_options import FileOptions
from edgeproof.market.tables.opening import DataFile, open_table, open_tables
from edgeproof.validation.curves import read_curve

NOON = parse_time("2024-07-01T12:00", "")


def times(*values, name="x", **options):
    table = open_table(pl.DataFrame({name: values}), options=FileOptions(**options))
    return table.load([name]).times(name).tolist()


def csv(*lines, **options):
    Path("t.csv").write_text("\n".join(lines))
    return DataFile("t.csv", **options)


@pytest.mark.parametrize("timezone", ["Europe/Athens", "UTC+3", "gmt+03:00", "+0300"])
@pytest.mark.parametrize("value", ["2024-07-01 15:00", "1 Jul 2024 3 PM", datetime.fromisoformat("2024-07-01T15:00")])
def test_a_time_zone_is_the_clock_of_times_without_an_offset(value, timezone):
    assert times(value, timezone=timezone) == [NOON]


@pytest.mark.parametrize(
    "value",
    [NOON, "2024-07-01T12:00Z", "2024-07-01 12:00:00+00:00", "2024-07-01 14:00+02:00", "1 Jul 2024 12:00 UTC"],
)
def test_a_time_that_says_its_zone_keeps_it(value):
    assert times(value, timezone="Asia/Tokyo") == [NOON]


def test_so_do_typed_times_and_a_column_named_for_utc():
    frame = pd.DataFrame({"x": pd.to_datetime(["2024-07-01 14:00+02:00"])})
    assert open_table(frame, options=FileOptions("Asia/Tokyo")).load("x").times("x").tolist() == [NOON]
    assert times("2024-07-01 12:00", name="time_utc", timezone="Asia/Tokyo") == [NOON]


def test_an_offset_may_be_behind_utc_and_a_zone_follows_the_seasons():
    assert times("2024-07-01 08:30", timezone="UTC-3:30") == [NOON]
    found = times("2024-01-01 12:00", "2024-07-01 12:00", "2024-07-01 12:00Z", timezone="America/New_York")
    assert [iso(time)[11:16] for time in found] == ["17:00", "16:00", "12:00"]


@pytest.mark.parametrize("value", ["2024-03-31 03:30", "2024-10-27 03:30"])
def test_a_time_that_daylight_saving_skips_or_repeats_is_refused(value):
    with pytest.raises(InputError, match=r"row 2: .* daylight saving"):
        times("2024-01-01 00:00", value, timezone="Europe/Athens")


def test_a_period_is_cut_from_local_times_after_they_are_moved():
    pl.DataFrame({"time": [NOON, NOON + 3 * HOUR]}).cast(pl.Datetime("ms")).write_parquet("t.parquet")
    table = open_table(DataFile("t.parquet", "UTC+3")).between("time", NOON, NOON + HOUR)
    assert table.load(["time"]).times("time").tolist() == [NOON]


@pytest.mark.parametrize(
    ("value", "date_format"),
    [
        ("01/07/2024 12:00", "%d/%m/%Y %H:%M"),
        ("01/07/2024 12:00", "%d/%m/%Y"),
        ("7/1/24 12:00", "%m/%d/%Y %H:%M"),
        ("2024-01-07 12h00", "%Y-%d-%m %Hh%M"),
        ("2407011200", "%y%m%d%H%M"),
        ("01.07.2024 14:00 +0200", "%d.%m.%Y %H:%M %z"),
        ("2024-07-01T12:00Z", "%d/%m/%Y"),
        (NOON, "%d/%m/%Y"),
    ],
)
def test_a_date_format_settles_what_is_in_doubt(value, date_format):
    assert times(value, date_format=date_format) == [NOON]


@pytest.mark.parametrize(("value", "date_format"), [("07/15/2024", "%d/%m/%Y"), ("2024-01-07 12:00", "%Y-%d-%m")])
def test_a_date_that_contradicts_the_format_is_refused(value, date_format):
    with pytest.raises(InputError, match="is not a time"):
        times(value, date_format=date_format)


@pytest.mark.parametrize(
    "options",
    [
        *({"timezone": zone} for zone in ("Mars/Olympus", "UTC+30", 3)),
        *({"date_format": layout} for layout in ("DD/MM/YYYY", "%d/%M/%Y", "%d/%m/%Y %H:%M %Z", "", 3)),
    ],
)
def test_a_wrong_option_is_refused(options):
    with pytest.raises(InputError, match=r"--timezone|--date-format"):
        FileOptions(**options)


def test_options_reach_the_snapshots_in_a_folder():
    good = [f"01/07/2024 15:0{minute},A,1.5" for minute in range(5)]
    csv("time,token,price_usd", *good, "soon,A,1", "01/07/2024 15:06,A,#REF!", "01/07/2024 15:07,A", ",A,1")
    folder = DataFile(".", "UTC+3", "%d/%m/%Y", skip_bad_rows=True)
    snapshots = read_snapshots([folder], {}, Period(start=NOON))
    assert (snapshots.start, len(snapshots.rows.token)) == (NOON, 5)
    assert folder.options.take_notes() == ("t.csv: bad rows were left out (4).",)
    assert folder.options.take_notes() == ()


def test_options_reach_trades_and_an_open_one_is_not_a_bad_row():
    trade = "{},01/07/2024 15:00,{},{}".format
    rows = [trade(name, "01/07/2024 16:00", pnl) for name, pnl in (("A", 1), ("B", 2), ("C", "oops"))]
    file = csv("symbol,entry_time,exit_time,pnl", *rows, trade("D", "", ""))
    file = DataFile(file.path, "UTC+3", "%d/%m/%Y", skip_bad_rows=True)
    assert [(trade["symbol"], trade["entry_time"]) for trade in read_trades(file, 1000)[0]] == [
        ("A", NOON),
        ("B", NOON),
    ]
    assert file.options.take_notes() == ("t.csv: bad rows were left out (1).",)


def test_an_empty_equity_is_a_bad_row():
    file = csv("date,equity", "2024-07-01,5", "2024-07-02,", "2024-07-03,6", "2024-07-04,7", skip_bad_rows=True)
    assert read_curve(file, "baseline").equity.tolist() == [5, 6, 7]
    assert file.options.take_notes() == ("t.csv: bad rows were left out (1).",)


def test_an_open_quote_is_not_skipped_with_the_rows_that_it_swallows():
    with pytest.raises(InputError, match="line 5: a quote opens here"):
        open_table(csv("a,b", "1,2", "1,2", "1,2", '3,"4', "5,6", skip_bad_rows=True))


def zipped(**members):
    with zipfile.ZipFile("t.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return "t.zip"


def test_a_zip_is_read_as_its_one_table():
    members = {"../in/t.csv": "a,b\n\n1,2\n", "__MACOSX/._t.csv": "", "README": ""}
    assert open_table(zipped(**members)).load("a").place(0) == "t.zip, line 3"
    with pytest.raises(InputError, match="holds 2 CSV files"):
        open_table(zipped(**members, **{"u.csv": ""}))


def test_a_zip_that_is_too_large_or_damaged_is_refused(monkeypatch):
    path = Path(zipped(**{"t.csv": "a,b\n" + "1,2\n" * 1000}))
    content = bytearray(path.read_bytes())
    content[45] ^= 0xFF
    path.write_bytes(content)
    with pytest.raises(InputError, match="cannot unzip"):
        open_table(path)
    monkeypatch.setattr(text_files, "MAX_UNZIPPED_BYTES", 1000)
    with pytest.raises(InputError, match="over the limit"):
        open_table(path)


def test_a_folder_gives_json_rows_but_not_json_settings():
    Path("rows.json").write_text('[{"a": 1}, {"a": "2", "b": null}]')
    Path("state.json").write_text('{"a": 3}')
    (table,) = open_tables(".")
    assert table.load("a").floats("a")[0].tolist() == [1, 2]
