import errno
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from edgeproof.errors import InputError
from edgeproof.market.candles.files import read_markets
from edgeproof.market.candles.series import CandleColumns
from edgeproof.market.candles.store import CandleStore
from edgeproof.market.clock import HOUR, MINUTE, MONTH, parse_time
from edgeproof.storage.atomic import write_parquet
from edgeproof.storage.locks import file_lock

START = parse_time("2024-03-15", "")
store = CandleStore("store")


def candles(steps, symbol="BTC", interval=MINUTE, price=10.0):
    time = START + (np.array(steps) * interval).astype(np.int64)
    return CandleColumns(symbol, interval, time, *[np.full(len(time), price)] * 5)


def test_candles_merge_and_only_new_ones_count():
    assert (store.series(), store.get("BTC", MINUTE)) == ([], None)
    assert [store.add(candles(steps)) for steps in ([2, 3], [0, 3, 5], [2], [])] == [2, 2, 0, 0]
    assert store.get("BTC", MINUTE).fingerprint == candles([0, 2, 3, 5]).fingerprint


def test_a_conflict_changes_nothing_unless_it_may_replace():
    store.add(candles([0, 1]))
    with pytest.raises(InputError, match=r"00:01:00Z is already stored with open 10.0, not 11.0"):
        store.add(candles([1, 2], price=11.0))
    assert store.get("BTC", MINUTE).close.tolist() == [10, 10]
    assert store.add(candles([1, 2], price=11.0), replace=True) == 1
    assert store.get("BTC", MINUTE).close.tolist() == [10, 11, 11]


def test_candles_on_another_grid_are_refused():
    store.add(candles([0, 1]))
    with pytest.raises(InputError, match="off the grid"):
        store.add(candles([2.5, 3.5]))


def test_months_merge_too():
    for day in ("2024-01-01", "2024-02-01", "2024-03-01"):
        store.add(replace(candles([0], interval=MONTH), time=np.array([parse_time(day, "")])))
    assert read_markets("store")["BTC"].close_time[-1] == parse_time("2024-04-01", "")


def test_the_simulated_label_is_kept_and_never_mixed():
    store.add(replace(candles([0, 1]), simulated=True))
    assert store.get("BTC", MINUTE).simulated
    assert read_markets("store")["BTC"].simulated
    with pytest.raises(InputError, match="simulated and real"):
        store.add(candles([2]))


def test_any_symbol_comes_back_exactly_and_is_never_a_path():
    symbols = sorted(["BTC/USDT:USDT", "BTC-USDT-USDT", "../up", "kPEPE", "KPEPE", "币", "x" * 400])
    for symbol in symbols:
        store.add(candles([0, 1], symbol))
    assert store.series() == [(symbol, MINUTE) for symbol in symbols]
    assert list(read_markets("store")) == symbols
    assert len({path.name.lower() for path in Path("store").glob("*.parquet")}) == len(symbols)


def test_the_folder_gives_each_symbol_at_its_finest_stated_interval():
    store.add(candles([0, 1, 2], interval=HOUR))
    store.add(candles([0, 5, 10]))
    assert read_markets("store")["BTC"].interval == MINUTE
    with pytest.raises(InputError, match="of BTC, not ETH"):
        read_markets("store", "ETH")


def test_a_later_format_is_refused():
    write_parquet(pl.DataFrame({"a": [1]}), store.path("BTC", MINUTE), candles_format=2)
    with pytest.raises(InputError, match="Upgrade"):
        store.add(candles([0]))


def test_writers_at_once_lose_nothing():
    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(lambda at: store.add(candles([at, at + 1])), range(20))) == 21
    assert len(store.get("BTC", MINUTE)) == 21


def test_a_full_disk_is_named_and_harms_nothing(monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    store.add(candles([0, 1]))
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match="the disk is full"):
        store.add(candles([2]))
    assert len(store.get("BTC", MINUTE)) == 2
    assert not list(Path("store").glob("*.tmp"))


def test_a_writer_killed_midway_leaves_the_store_whole_and_unlocked():
    store.add(candles([0, 1]))
    code = (
        "import os, sys; from edgeproof.market.candles.store import CandleStore; store = CandleStore('store'); "
        "os.fsync = lambda _: (print(flush=True), sys.stdin.read()); "
        "store.add(store.get('BTC', 60000), replace=True)"
    )
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        with pytest.raises(InputError, match="holds this lock"), file_lock(Path("store/.lock"), wait=False):
            pass
        writer.kill()
    assert len(read_markets("store")["BTC"]) == 2
    (draft,) = Path("store").glob("*.tmp")
    os.utime(draft, (0, 0))
    assert store.add(candles([2])) == 1
    assert not draft.exists()
