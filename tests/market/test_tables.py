import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

from edgeproof.errors import InputError
from edgeproof.market.clock import DAY, HOUR, parse_time
from edgeproof.market.tables import opening
from edgeproof.market.tables.opening import open_table, open_tables
from edgeproof.market.tables.table import SIMULATED_KEY

MOMENT = parse_time("2024-03-15T14:30", "")
MIDNIGHT = parse_time("2024-03-15", "")


def column(*values):
    return open_table(pl.DataFrame({"x": values})).load(["x"])


def written(tmp_path, text, name="t.csv"):
    (path := tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


@pytest.mark.parametrize(
    "value",
    [
        *(MOMENT // 1000, MOMENT, MOMENT * 1000, MOMENT * 10**6, MOMENT / 1000, str(MOMENT), "1710513000.0"),
        *("2024-03-15T14:30:00Z", "2024-03-15 14:30:00", "2024-03-15t14:30", " 2024-03-15 14:30:00.000 UTC"),
        *("2024-03-15T16:30:00+02:00", "2024-03-15 09:00-0530", "2024-03-15 17:30 GMT+3"),
        *("2024/3/15 14:30", "2024.03.15 14:30", "15.03.2024 14:30", "3/15/2024 2:30:00 PM", "3/15/24 14:30"),
        *(
            "15 Mar 2024 14:30",
            "March 15th, 2024, 2:30 pm",
            "Fri, 15 Mar 2024 14:30:00 GMT",
            "15-Mar-24 14:30",
        ),
        *("20240315T143000Z", "20240315 14:30", 202403151430, 20240315143000),
        datetime(2024, 3, 15, 14, 30, tzinfo=UTC),
    ],
)
def test_every_clear_spelling_of_a_time_is_read(value):
    assert column(value).times("x").tolist() == [MOMENT]


@pytest.mark.parametrize(
    ("values", "times"),
    [
        ([date(2024, 3, 15)], [MIDNIGHT]),
        ([20240315], [MIDNIGHT]),
        (
            ["2024-03-15", "2024-03-15 12-AM", "2024-03-15 12:00 PM"],
            [MIDNIGHT, MIDNIGHT, MIDNIGHT + 12 * HOUR],
        ),
        (["12/03/2024", "15/03/2024"], [MIDNIGHT - 3 * DAY, MIDNIGHT]),
        (["03/12/2024", "03/15/2024"], [MIDNIGHT - 3 * DAY, MIDNIGHT]),
        (["2024-03-15 14:30+00:00", "2024-03-15 16:30+02:00"], [MOMENT, MOMENT]),
        (["2024-03-15 14:30", "2024-03-15 14:30:01", "2024-03-15 16:30+02"], [MOMENT, MOMENT + 1000, MOMENT]),
        ([MOMENT, MOMENT * 1000], [MOMENT, MOMENT]),
        (["2024/03/15 14:30:00.5"], [MOMENT + 500]),
    ],
)
def test_a_column_of_times_is_read_as_a_whole(values, times):
    assert column(*values).times("x").tolist() == times


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["01/01/2024", "01/02/2024"], "row 2: x '01/02/2024' is ambiguous"),
        (["15/03/24"], "ambiguous"),
        (["15/03/2024", "03/15/2024"], "row 2: x '03/15/2024' is not a time"),
        (["2024-02-30"], "not a time"),
        (["2024-02-28 10:00", "2024-02-30 10:00"], "row 2: .* not a time"),
        (["2024-02-28 10:00", "2024-02-28 25:00"], "row 2: .* not a time"),
        (["2024-02-28 10:00", "2024-02-28 10:00 EST"], "row 2: .* not a time"),
        (["2024-03-15 14:30 EST"], "not a time"),
        (["2024-03-15 14:30 AM"], "not a time"),
        ([45366], "not a time"),
        ([MOMENT, None], "row 2: x is empty"),
    ],
)
def test_a_doubtful_time_is_refused(values, message):
    with pytest.raises(InputError, match=message):
        column(*values).times("x")


@pytest.mark.parametrize(
    ("values", "numbers"),
    [
        (["1.234", " 2e3 "], [1.234, 2000]),
        (["1,234", "1,234.5"], [1234, 1234.5]),
        (["1,234", "0,123"], [1.234, 0.123]),
        (["1.234", "1.234,5"], [1234, 1234.5]),
        (["1 234,5", "1\xa0234,5", "-1,5E-3"], [1234.5, 1234.5, -0.0015]),
        (["1'234.5", "$1,234,567"], [1234.5, 1234567]),
        (["-$1.5", "$-1.5", "2.5 €", "₹3"], [-1.5, -1.5, 2.5, 3]),
    ],
)
def test_numbers_are_read_with_the_decimal_mark_that_fits(values, numbers):
    assert column(*values).floats("x")[0].tolist() == numbers


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["5", "1,234"], "row 2: x '1,234' is ambiguous"),
        (["1.5", "2.5", "3,5"], "row 3: x '3,5' does not fit the decimal point"),
        (["1.5", "1.2K"], "row 2: x '1.2K' is not a finite number"),
        (["1,2,3"], "not a finite number"),
        ([float("inf")], "not a finite number"),
        ([True], "not a finite number"),
        (["1", " "], "row 2: x is empty"),
        ([[1]], "plain values"),
    ],
)
def test_a_doubtful_number_is_refused(values, message):
    with pytest.raises(InputError, match=message):
        column(*values).floats("x")


def test_an_optional_cell_may_be_empty_but_not_wrong():
    np.testing.assert_equal(column("1,5", "", None, "NaN").floats("x", optional=True)[0], [1.5, *[np.nan] * 3])
    assert column("Yes", "0", "").booleans("x", optional=True).to_list() == [True, False, None]
    with pytest.raises(InputError, match="'abc'"):
        column("", "abc").floats("x", optional=True)
    with pytest.raises(InputError, match="row 2: x 'maybe' is not true or false"):
        column("true", "maybe").booleans("x", optional=True)


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("a,b c,d\n1,2,3\n4,5,6\n", 3),
        ("\ufeff A ;B-C;D\r\n1;2;3\r\n4;5;6", 3),
        ("a\tb c\td\n\n1\t2\t3\n\t\t\n\n4\t5\t6\n\n", 6),
        ("\n\nPrices\n\nRows,2\na,b c,d\n1,2,3\n  \n4,5,6\n", 9),
        ("Prices,,,\n,,,\na,b c,d,\n1,2,3,\n4,5,6,\n", 5),
        ('a,b c,d\n1,2,"two\n\nlines"\n4,5,6\n', 5),
        ("a,b c,d\r\n1,2,3\n\r\n4,5,6\r", 4),
        ("Made 1 June, 2025\na;b c;d\n1,0;2,0;3,0\n4,0;5,0;6,0\n", 4),
        ("a,b c,d\n1,2,w;x;y;z\n4,5,w;x;y;z\n", 3),
        ("d,a,b c\n#x,1,2\n#y,4,5\n", 3),
    ],
)
def test_text_is_read_however_it_was_saved_and_rows_know_their_line(tmp_path, text, line):
    rows = open_table(path := written(tmp_path, text)).load(["a", "b_c"])
    assert [values.tolist() for values in rows.floats("a", "b_c")] == [[1, 4], [2, 5]]
    assert rows.place(1) == f"{path}, line {line}"


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.csv", "", "empty"),
        ("t.csv", "1,2,3\n4,5,6\n", "no header"),
        ("t.csv", "1,2,3\na,b,c\n4,5,6\n", "no header"),
        ("t.csv", "a,b,c\n1,2,3\n4,5\n", "line 3: the row has fewer cells"),
        ("t.csv", "a,b,c\n1,2,3\n4,5,6,7\n", "line 3: the row has more cells"),
        pytest.param("t.csv", "a,b\n" + "1,2\n" * 50_000 + "4,5,6\n", "line 50002: .* more cells", id="late"),
        ("t.csv", "a,b,A\n1,2,3\n", "several columns are named 'a'"),
        ("t.csv", "a,b\n1,2\n".encode("utf-16"), "UTF-8"),
        ("t.csv", "a,b\n1,é\n".encode("cp1252"), "UTF-8"),
        ("t.csv", 'a,b\n1,2\n3,"4\n5,6\n', "line 3: a quote opens here"),
        ("t.csv", 'a,b\n1,"2"5\n3,4\n', "line 2: .* every quote closed"),
        ("t.parquet", "a,b\n1,2\n", "cannot read it"),
        ("t.jsonl", '{"a": 1}\n\n{"a": \n', "line 3: .* JSON"),
        ("t.zip", "", "cannot unzip"),
        ("t.gz", "", "Unpack it"),
        ("t.feather", "a,b", "cannot read it"),
        ("t.json", '{"a": 1}', "not a JSON array"),
        ("t.json", "[[1, 2], [3", "not JSON"),
        ("t.json", "[[1, 2], [3]]", "row 2: its shape"),
    ],
)
def test_a_broken_file_is_refused(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message):
        open_table(written(tmp_path, text, name)).load(["a"])


def test_a_huge_file_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(opening, "MAX_FILE_BYTES", 4)
    with pytest.raises(InputError, match="over the limit"):
        open_table(written(tmp_path, "a,b\n1,2\n"))


WRITERS = {"csv": "write_csv", "parquet": "write_parquet", "jsonl": "write_ndjson"}


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize("name", ["a*", "a[1]", "a, 'b\" c", "a?", "{a}", "a=1"])
def test_a_file_name_is_never_a_pattern(tmp_path, kind, name):
    for stem, value in ((name, 1), ("a1", 2)):
        with (tmp_path / f"{stem}.{kind}").open("wb") as file:
            getattr(pl.DataFrame({"a": [value], "b": [0]}), WRITERS[kind])(file)
    assert open_table(f"{name}.{kind}").load(["a"]).floats("a")[0].tolist() == [1]


@pytest.mark.parametrize(("kind", "place"), [("csv", "line 3"), ("parquet", "row 2"), ("jsonl", "line 2")])
def test_some_days_of_some_columns_keep_their_place(tmp_path, kind, place):
    time = pl.Series([MIDNIGHT + n * DAY for n in range(3)]).cast(pl.Datetime("ms", "Asia/Tokyo"))
    frame = pl.DataFrame({"Time": time.dt.cast_time_unit("ns"), "a": [1, 2, 3], "b": "junk"})
    getattr(frame, WRITERS[kind])(tmp_path / f"t.{kind}")
    (tmp_path / "README.md").write_text("not a table")
    (table,) = open_tables(tmp_path, {"time", "a"}.__contains__)
    rows = table.between("time", MIDNIGHT + DAY, MIDNIGHT + 2 * DAY).load(["a"])
    assert table.columns == ["time", "a", "b"]
    assert rows.floats("a")[0].tolist() == [2]
    assert rows.place(0).endswith(place)


def test_a_json_field_may_first_appear_late(tmp_path):
    path = written(tmp_path, "\n".join(map(json.dumps, [{"a": 1}] * 500 + [{"a": 1.5, "b": 2}])), "t.jsonl")
    assert [values[-1] for values in open_table(path).load("ab").floats("a", "b", optional=True)] == [1.5, 2]


def test_pandas_columns_of_every_kind_are_read():
    frame = pd.DataFrame(
        {"A": pd.array([1, None], dtype="Int64"), "b": ["x", None], "c": pd.array([True, None])},
        index=pd.date_range("2024-03-15 23:30", periods=2, freq="h", tz="Asia/Tokyo"),
    )
    rows = open_table(frame).load(["index", "a", "b", "c"])
    assert rows.times("index").tolist() == [MOMENT, MOMENT + HOUR]
    np.testing.assert_equal(rows.floats("a", optional=True)[0], [1, np.nan])
    assert rows.texts("b", optional=True).to_list() == ["x", None]
    assert rows.booleans("c", optional=True).to_list() == [True, None]


def test_parquet_says_if_it_is_simulated_and_needs_no_heavy_import():
    pl.DataFrame({"a": [1]}).write_parquet("real.parquet")
    pl.DataFrame({"a": [1]}).write_parquet("made.parquet", metadata={SIMULATED_KEY: "true"})
    assert [table.simulated for table in open_tables(".")] == [True, False]
    code = (
        "import sys; from edgeproof.market.tables.opening import open_table; open_table('real.parquet').load('a'); "
        "assert not {'duckdb', 'pandas'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_rewritten_csv_is_read_anew_and_threads_may_read_side_by_side(tmp_path):
    def reread(name):
        path, seen = tmp_path / f"{name}.csv", []
        for number in range(3):
            path.write_text(f"a,b\n{name},{number}\n")
            os.utime(path, (0, 0))
            seen += open_table(path).load("ab").frame["a", "b"].rows()
        return seen

    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(reread, "xyz")) == [[(name, number) for number in "012"] for name in "xyz"]
