"""What spreadsheets and vendors write in cells."""

import gzip
from pathlib import Path

import pytest

from edgeproof.errors import InputError
from edgeproof.market.clock import iso
from edgeproof.market.tables import text_files
from edgeproof.market.tables.opening import DataFile, open_table


def rows_of(*lines, required=(), **options):
    Path("t.csv").write_text("\n".join(lines))
    table = open_table(DataFile("t.csv", **options))
    return table.load(table.columns, required=required)


def test_a_file_has_one_decimal_mark_in_all_of_its_columns():
    rows = rows_of("pnl;stake;holders;age;dex", "1,5;2.500;2.200;0,5;v2", "-2;1.000;N/A;3;v3")
    assert rows.floats("stake")[0].tolist() == [2500, 1000]
    assert [rows.inferred(name).to_list() for name in ("holders", "age", "dex")] == [
        [2200, None],
        [0.5, 3],
        ["v2", "v3"],
    ]
    rows = rows_of("pnl;holders;share", "1.5;2,200;2.200", "2;17;1")
    assert rows.floats("holders")[0].tolist() == rows.inferred("holders").to_list() == [2200, 17]
    assert rows.inferred("share").to_list() == [2.2, 1]


def test_brackets_are_a_minus():
    rows = rows_of("a;pnl", "1;(21.4)", "1;($1,021.40)", "1;$(3)", "1;5", "1;7.5-")
    assert rows.floats("pnl")[0].tolist() == [-21.4, -1021.4, -3, 5, -7.5]
    assert rows_of("a;x", "1;(21.4)", "1;\u22122").inferred("x").to_list() == [-21.4, -2]


def test_a_percent_sign_is_read_only_in_a_column_of_percentages():
    rows = rows_of("apy_pct,price", "4.25%,4.25%")
    assert rows.floats("apy_pct")[0].tolist() == [4.25]
    with pytest.raises(InputError, match="not a finite number"):
        rows.floats("price")


@pytest.mark.parametrize("second", ["45444.04167", "45444,0416666667"])
def test_serial_dates_are_on_the_users_clock(second):
    times = rows_of("time;x", "45444;1", f"{second};1", timezone="UTC+3").times("time")
    assert list(map(iso, times)) == ["2024-05-31T21:00:00Z", "2024-05-31T22:00:00Z"]


def test_a_total_under_serial_dates_is_the_row_that_is_named():
    with pytest.raises(InputError, match="line 4: date 'Total' is not a time"):
        rows_of("date,x", "45444,1", "45445,1", "Total,2").times("date")


def test_row_numbers_are_not_serial_dates():
    with pytest.raises(InputError, match="not a time"):
        rows_of("index,x", "45444,1", "45445,1").times("index")


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    "clock", [["01:00", "02:00", "02:00", "03:00"], ["01:30", "02:00", "02:30", "02:00", "02:30", "03:00"]]
)
def test_the_hour_that_comes_twice_is_read_in_order(clock, order):
    lines = [f"2024-10-27 {time},1" for time in clock][::order]
    times = rows_of("time,x", *lines, timezone="Europe/Berlin").times("time")[::order]
    assert len(set(times[1:] - times[:-1])) == 1
    assert iso(times[-1]) == "2024-10-27T02:00:00Z"


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("Total,3", "a total"),
        ("UTC,USD", "units"),
        (",3", "a total"),
        ("2024-01-09,x", "number"),
        ("2024-01-09,", "empty"),
        ("2024-01-09,1,2", "more cells"),
    ],
)
def test_a_refusal_names_the_flag_that_gets_through(row, cause):
    def read(**options):
        rows = rows_of("date,x", "2024-01-01,1", "2024-01-02,2", row, required=("date", "x"), **options)
        return len(rows.times("date")), rows.floats("x")[0].tolist()

    with pytest.raises(InputError, match=f"line 4.*{cause}.*--skip-bad-rows"):
        read()
    assert read(skip_bad_rows=True) == (2, [1, 2])


def test_a_fault_of_most_rows_advises_neither_skipping_nor_deleting():
    with pytest.raises(InputError, match="--date-format") as refusal:
        rows_of("time,x", "week 1,1", "week 2,2").times("time")
    assert "delete" not in str(refusal.value)
    assert "--skip" not in str(refusal.value)


@pytest.mark.parametrize(
    ("name", "text"), [("t.csv.gz", "a,x\n1,2\n"), ("t.json.gz", '[{"x": 2}]'), ("t.jsonl.gz", '{"x": 2}\n')]
)
def test_gzip(name, text, monkeypatch):
    Path(name).write_bytes(packed := gzip.compress(text.encode()))
    assert open_table(name).load(["x"]).floats("x")[0].tolist() == [2]
    Path(name).write_bytes(packed[:-9])
    with pytest.raises(InputError, match="cannot unpack"):
        open_table(name)
    Path(name).write_bytes(packed)
    monkeypatch.setattr(text_files, "MAX_UNZIPPED_BYTES", 5)
    with pytest.raises(InputError, match="over the limit"):
        open_table(name)
