import math
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import edgeproof as ep
from edgeproof.market.clock import Period
from edgeproof.market.snapshots.files import read_snapshots, row_fetcher
from tests.strategies.tokens.helpers import RULES, at, frame, random_rows, row, series

WRITERS = {"parquet": pl.DataFrame.write_parquet, "csv": pl.DataFrame.write_csv, "jsonl": pl.DataFrame.write_ndjson}


def saved(table, name):
    Path(name).parent.mkdir(exist_ok=True)
    WRITERS[name.rpartition(".")[2]](table, name)
    return name


def as_folder(table):
    for number, suffix in enumerate(WRITERS):
        saved(table.gather_every(3, number), f"parts/{number}.{suffix}")
    return "parts"


FORMS = {
    **{suffix: lambda table, suffix=suffix: saved(table, f"rows.{suffix}") for suffix in WRITERS},
    "folder": as_folder,
    "pandas": lambda table: pd.DataFrame(table.to_dicts()),
    "lazy": pl.DataFrame.lazy,
    "unix times": lambda table: table.with_columns(pl.col("time").dt.epoch("s")),
    "another zone": lambda table: table.with_columns(pl.col("time").dt.convert_time_zone("Asia/Kolkata")),
    "categories": lambda table: table.with_columns(pl.col(pl.String).cast(pl.Categorical)),
}


def read(data, **fields):
    return read_snapshots(data, fields, Period())


@pytest.mark.parametrize("form", FORMS)
def test_the_form_of_the_data_changes_nothing(form):
    table = frame(random_rows(5, odd=[None, 0.0, -1.0]))
    filters = {"age": {"min": 1}, "chain": {"one_of": ["base", "bnb"]}, "verified": {"equals": True}}
    rules = RULES | {"filters": filters}
    expected, run = (ep.backtest(rules, data, start=at(60)) for data in (table, FORMS[form](table)))
    assert len(run.trades) > 5
    assert run.trades.equals(expected.trades)
    assert run.equity.equals(expected.equity)
    assert (run.funnel, run.recipe) == (expected.funnel, expected.recipe)


@pytest.mark.parametrize("form", ["parquet", "csv"])
@pytest.mark.parametrize("field", ["price_usd", "depth_usd"])
def test_impossible_values_are_untradable_and_counted(form, field):
    values = [math.nan, math.inf, -math.inf, -1.0, 0.0, None, 1.0]
    snapshots = read(FORMS[form](frame(series("a", field, values))))
    assert snapshots.rows.tradable.tolist() == [False] * 5 + [field == "depth_usd", True]
    assert snapshots.bad_rows == 4


def test_three_columns_are_enough():
    rows = read(frame([row(0, "a")]).select("time", "token", "price_usd")).rows
    assert rows.active[0]
    assert rows.tradable[0]
    assert [rows.value(name, 0) for name in ("depth_usd", "fee_bps", "tax_bps")] == [None] * 3


def test_a_column_that_one_file_lacks_is_unknown_there():
    rows = read([frame([row(0, "a")]), frame([row(5, "a", age=0)])], age="number").rows
    assert [rows.value("age", place) for place in (0, 1)] == [None, 0]


def test_a_view_holds_one_time_and_is_read_only():
    view = read(frame(series("a", "price_usd", [1, 2, 3]))).at(1)
    assert view.fields["price_usd"].tolist() == [2]
    assert not any(array.flags.writeable for array in (view.token, view.active, view.tradable, *view.fields.values()))


def test_unused_columns_are_never_read():
    unreadable = frame([row(0, "a"), row(5, "a")]).lazy().with_columns(unused=pl.col("token").cast(pl.Int64))
    assert len(ep.backtest(RULES, unreadable).trades) == 1


def test_days_outside_the_period_are_never_read():
    table = frame(series("a", "price_usd", [1, 2, 3], every=1440))
    table.write_parquet("rows.parquet", compression="uncompressed", row_group_size=1)
    stored = Path("rows.parquet").read_bytes()
    # A stored text is preceded by its length, so this wrecks the first day's page of tokens.
    Path("rows.parquet").write_bytes(stored.replace(b"\x01\x00\x00\x00a", b"\xff\xff\xff\x7fa", 1))
    with pytest.raises(ep.InputError):
        ep.backtest(RULES, "rows.parquet")
    assert ep.backtest(RULES, "rows.parquet", start=at(1440)).funnel["rows_seen"] == 2


def test_a_full_row_is_fetched_on_request():
    data = saved(frame(series("a", "note", ["x", "y"]) + series("b", "note", ["p", "q"])), "rows.parquet")
    snapshots = read(data)
    assert "note" not in snapshots.rows.fields
    assert row_fetcher(data)(int(snapshots.times[1]), "b")["note"] == "q"
    assert row_fetcher(data)(int(snapshots.times[1]), "c") == {}


def test_a_row_repeated_in_another_file_counts_once():
    table = frame(series("a", "price_usd", [1, 2], note="x"))
    snapshots = read([saved(table, f"rows.{suffix}") for suffix in WRITERS])
    assert np.array_equal(snapshots.rows.fields["price_usd"], [1, 2])
    assert "duplicate" in snapshots.notes[0]


@pytest.mark.parametrize("change", [{"price_usd": 2.0}, {"sellable": False}, {"depth_usd": None}, {"note": "y"}])
def test_two_different_rows_for_one_token_and_time_are_refused(change):
    rows = [row(0, "base:0x1", note="x"), row(0, "b"), row(0, "base:0x1", note="x") | change]
    with pytest.raises(ep.InputError, match=rf"line 4.*base:0x1.*line 2.*{next(iter(change))}"):
        read(saved(frame(rows), "rows.csv"))


@pytest.mark.parametrize("name", ["time", "token"])
def test_a_row_without_its_time_or_token_is_refused(name):
    with pytest.raises(ep.InputError, match=rf"row 2.*{name}"):
        read(frame([row(0, "a"), row(5, "a") | {name: None}]))


@pytest.mark.parametrize("change", [{"price_usd": 1.5}, {"sellable": False}, {"token": "c"}, {"time": at(5)}])
def test_the_fingerprint_follows_the_data(change):
    one, other = (read(frame([row(0, "a"), row(0, "b") | edit])).fingerprint for edit in ({}, change))
    assert one != other


@pytest.mark.parametrize("suffix", WRITERS)
def test_rows_that_the_recorder_missed_are_counted_once_in_a_warning(suffix):
    table = pl.DataFrame({"time": [at(0), at(5), at(10)], "token": "base:a", "price_usd": [1.0, None, None]})
    marked = table.with_columns(missed=pl.Series([False, True, None]))
    files = [saved(pl.concat([marked, marked]), f"a.{suffix}"), saved(table.with_columns(token=pl.lit("b")), "b.csv")]
    assert "the recorder missed: 1 of 6." in read(files).notes[-1]
    assert read(table).notes == read(table.with_columns(missed=7)).notes == ()
