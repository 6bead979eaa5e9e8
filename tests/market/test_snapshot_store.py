import errno
import os
import subprocess
import sys
import time

import polars as pl
import pytest

from edgeproof.errors import InputError
from edgeproof.market.clock import HOUR, MINUTE, Period, parse_time
from edgeproof.market.snapshots.files import read_snapshots
from edgeproof.market.snapshots.store import SnapshotStore
from edgeproof.storage.atomic import write_parquet

START, STEP = parse_time("2026-09-14", "start"), 5 * MINUTE


def rows(**fields):
    return pl.DataFrame({"token": ["base:a", "base:b"], "price_usd": [1, 2], **fields})


@pytest.fixture
def store(tmp_path):
    return SnapshotStore(tmp_path / "snapshots")


def fill(store, steps):
    for step in steps:
        assert store.add(START + step * STEP, rows())


def test_an_empty_store_has_no_times(store):
    assert (store.times(), store.latest_time(), len(store.read()), store.prune(START)) == ([], None, 0, 0)
    assert not store.add(START, rows().clear())


def test_snapshots_in_any_order_are_read_as_a_folder_with_a_file_an_hour(store):
    fill(store, [30, *range(14)])
    expected = [START + step * STEP for step in (*range(14), 30)]
    assert read_snapshots(store.folder, {}, Period()).times.tolist() == store.times() == expected
    assert (store.latest_time(), store.latest_time(expected[-1])) == (expected[-1], expected[-2])
    assert len(list(store.folder.iterdir())) == 3


def test_the_newest_are_read_without_opening_older_hours(store, caplog):
    fill(store, range(26))
    (store.folder / "2026-09-14T00.parquet").write_bytes(b"damaged")
    assert read_snapshots(store.read(store.latest_time() - 2 * STEP), {}, Period()).times.tolist() == [
        START + n * STEP for n in (23, 24, 25)
    ]
    assert not caplog.messages


@pytest.mark.parametrize("kept", [0, 7, 300])
def test_a_damaged_hour_is_a_gap_that_is_named(store, caplog, kept):
    fill(store, range(36))
    path = store.folder / "2026-09-14T01.parquet"
    path.write_bytes(path.read_bytes()[:kept])
    whole = read_snapshots(store.folder, {}, Period())
    assert whole.times.tolist() == store.times() == [START + n * STEP for n in (*range(12), *range(24, 36))]
    assert [(note.code, path.name in note) for note in whole.notes] == [("damaged_hours", True)]
    assert whole.fetch_row(START, "base:b")["price_usd"] == 2
    assert not read_snapshots(store.folder, {}, Period(START + 2 * HOUR)).notes
    assert "price_usd" in store.fields()
    assert ["T01.parquet: the file is damaged" in message for message in caplog.messages] == [True]
    with pytest.raises(InputError, match="damaged"):
        store.add(START + HOUR, rows())
    with pytest.raises(InputError, match="cannot read it"):
        read_snapshots(path, {}, Period())
    path.rename(store.folder / "export.parquet")
    with pytest.raises(InputError, match="cannot read it"):
        read_snapshots(store.folder, {}, Period())


def test_a_stored_snapshot_is_never_revised(store):
    fill(store, [0])
    assert not store.add(START, rows(price_usd=[5, 6]))
    assert store.read()["price_usd"].to_list() == [1, 2]


def test_a_field_may_appear_later_but_not_change_its_type(store):
    fill(store, range(13))
    store.add(START + 13 * STEP, rows(mood=[1, None]))
    store.add(START + 14 * STEP, rows(mood=[0.5, 2]))
    mood = read_snapshots(store.folder, {"mood": "number"}, Period()).rows.fields["mood"]
    assert mood[mood == mood].tolist() == [1, 0.5, 2]
    with pytest.raises(InputError, match="'mood' holds Float64"):
        store.add(START + 15 * STEP, rows(mood=["up", "down"]))


def test_a_token_has_one_row(store):
    with pytest.raises(InputError, match="each token once"):
        store.add(START, rows(token=["base:a", "base:a"]))


def test_pruning_keeps_every_hour_that_a_span_touches(store):
    fill(store, range(0, 72, 6))
    assert store.prune(START + 5 * HOUR + STEP, [(START + HOUR + 30 * MINUTE, START + 3 * HOUR)]) == 2
    assert sorted({(time - START) // HOUR for time in store.times()}) == [1, 2, 3, 5]


def test_a_later_format_is_refused(store):
    write_parquet(rows(), store.folder / "2026-09-14T00.parquet", format_version=2)
    with pytest.raises(InputError, match="Upgrade edgeproof"):
        store.add(START, rows())


def test_a_full_disk_is_named_and_loses_nothing(store, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    fill(store, [0])
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        with pytest.raises(InputError, match="the disk is full"):
            fill(store, [1])
    assert store.times() == [START]
    fill(store, [1])


WRITER = f"""
import sys, pathlib, polars as pl
from edgeproof.market.snapshots.store import SnapshotStore
store = SnapshotStore(pathlib.Path(sys.argv[1]))
rows = pl.DataFrame({{"token": [f"base:{{n}}" for n in range(500)], "price_usd": 1.0}})
while True:
    store.add(time := (store.latest_time() or {START}) + {STEP}, rows)
    print(time, flush=True)
"""


def test_a_kill_loses_nothing_and_doubles_nothing(store):
    for delay in (0.003, 0.05, 0.12):
        with subprocess.Popen([sys.executable, "-c", WRITER, store.folder], stdout=subprocess.PIPE) as writer:
            first = writer.stdout.readline()
            time.sleep(delay)
            writer.kill()
            confirmed = int([first, *writer.stdout][-1])
        snapshots = read_snapshots(store.folder, {}, Period())
        assert snapshots.times.tolist() == list(range(START + STEP, snapshots.end, STEP))
        assert snapshots.end > confirmed
        assert (len(snapshots.rows), snapshots.notes) == (500 * len(snapshots.times), ())
