"""What is a trial, which trials count together, and that none is lost."""

import gzip
import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import edgeproof as ep
from edgeproof.ai_filters.export import EntryLog, write_chunk
from edgeproof.market.clock import DAY, HOUR, NEVER, times_of
from edgeproof.strategies.engines.strategy import ENGINES
from edgeproof.trials.counting import TrialSet, family_of_kind
from edgeproof.trials.ledger import TrialLedger
from edgeproof.trials.record import MOST_POINTS, TrialRecord, trial_key
from tests.validation.sweeps.cases import momentum, random_walk

RELEASE = Path(__file__).parents[1] / "release"
GRID = {"lookback": [2, 4, 8]}


def recorded(home="home"):
    with TrialLedger(home, create=False) as ledger:
        return ledger.counted(None, -NEVER, NEVER, None)


def trial(key="a", **changes):
    facts = {"origin": "backtest", "kind": "signal", "strategy": "s", "start": 0, "end": 10 * DAY, "simulated": False}
    return TrialRecord(key=key, **facts | changes)


def codes(result):
    return [warning.code for warning in result.warnings]


@pytest.mark.parametrize(
    ("change", "count"),
    [
        ({}, 1),
        ({"params": {"lookback": 9}}, 2),
        ({"fee_bps": 3}, 2),
        ({"days": 5}, 2),
        ({"data": random_walk(seed=9)}, 2),
    ],
)
def test_a_repeat_counts_once_and_any_change_counts_again(change, count):
    ep.backtest(momentum(), random_walk(), home="home")
    ep.backtest("momentum.py", **{"data": random_walk(), **change}, home="home")
    assert recorded().count == count


def test_newer_candles_after_the_period_make_no_new_trial():
    for data in (random_walk()[:200], random_walk()):
        ep.backtest(momentum(), data, end="2025-01-06", home="home")
    assert recorded().count == 1


def test_closures_with_one_recipe_are_told_apart():
    def buying_every(hours):
        return ep.array_strategy(minutes=60)(lambda candles: np.arange(len(candles.close)) % hours == 0)

    runs = [ep.backtest(buying_every(hours), random_walk(), home="home") for hours in (5, 7, 5)]
    assert runs[0].recipe == runs[1].recipe
    assert recorded().count == 2


def test_without_a_home_nothing_is_written():
    ep.backtest(momentum(), random_walk())
    ep.sweep("momentum.py", random_walk(), GRID, workers=1)
    assert recorded().count == 0
    assert {path.name for path in Path().iterdir()} <= {"momentum.py", "__pycache__"}


@pytest.mark.parametrize(
    ("rules", "data", "grid"),
    [
        ("cross.py", "candles/AAA.parquet", {"lookback": [3, 4]}),
        ("youngest.toml", "launches.parquet", {"position_pct": [5, 10]}),
        ("trend.toml", "history", {"fast_hours": [3, 5]}),
    ],
)
def test_a_backtest_its_saved_folder_and_its_combination_are_one_trial(rules, data, grid):
    rules, data = RELEASE / "rules" / rules, RELEASE / "files" / "data" / data
    if "launches" in data.name:
        data = ep.simulate_launches(2)
    run = ep.backtest(rules, data, params={name: values[0] for name, values in grid.items()}, home="home")
    ep.save(run, "run")
    assert recorded().keys == {trial_key(run), trial_key(ep.read_run("run"))}
    assert [ep.sweep(rules, data, grid, workers=1, home="home").trials for _ in range(2)] == [2, 2]
    assert recorded().without_returns == 0


@pytest.mark.parametrize("options", [{"workers": 2}, {"workers": 1, "walk_forward": True, "windows": 3}])
def test_a_sweep_records_its_combinations_alone_and_counts_earlier_backtests(options):
    ep.backtest(momentum(), random_walk(seed=9), home="home")
    result = ep.sweep("momentum.py", random_walk(), GRID, home="home", **options)
    assert result.trials == recorded().count == 4
    assert "earlier_trials" in codes(result)


@pytest.mark.parametrize("finish", [False, True])
def test_a_run_that_was_read_on_its_way_counts_once_before_it_is_seen(finish):
    counts = []

    def on_event(event):
        if isinstance(event, ep.events.Progress) and len(counts) < 3:
            job.so_far()
            counts.append(recorded().count)
        elif len(counts) == 3 and not finish:
            job.cancel()

    job = ep.Backtest(momentum(), random_walk(), on_event=on_event, home="home")
    assert job.run().complete == finish
    assert (counts, recorded().count, recorded().without_returns) == ([1, 1, 1], 1, not finish)


def test_a_run_that_is_interrupted_counts_if_a_listener_heard_it():
    def on_event(event):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ep.backtest(momentum(), random_walk(), on_event=on_event, home="home")
    assert recorded().count == 1
    heard = ep.backtest("momentum.py", random_walk(), on_event=lambda event: None, home="home")
    assert recorded().keys == {trial_key(heard)} == {trial_key(ep.backtest("momentum.py", random_walk()))}


@pytest.mark.parametrize(
    ("change", "counts"),
    [
        ({"strategy": "renamed", "symbols": ("ETH",)}, True),
        ({"kind": "llm_signal"}, True),
        ({"kind": "imported"}, True),
        ({"kind": "token_filter"}, False),
        ({"kind": "dca"}, False),
        ({"simulated": True}, False),
        ({"simulated": None}, True),
        ({"start": 10 * DAY - 1, "end": 20 * DAY}, True),
        ({"start": 10 * DAY, "end": 20 * DAY}, False),
    ],
)
def test_which_trials_count_against_a_signal_strategy(change, counts):
    with TrialLedger(None) as ledger:
        ledger.record_all([trial(**change)])
        assert (
            ledger.count("signal", 0, 10 * DAY, False) == ledger.counted("signal", 0, 10 * DAY, False).count == counts
        )


def test_all_engines_count_together():
    assert {family_of_kind(kind) for kind in (*ENGINES, "engine")} == {"engines"}


def test_stored_returns_are_the_runs_own_and_zero_outside_it():
    run = ep.backtest(momentum(), random_walk(), home="home")
    times, equity = times_of(run.equity["time"]), run.equity["equity"].to_numpy()
    days = times % DAY == 0
    returns = recorded().returns_on(np.concatenate([[0, times[0] - HOUR], times[days], [times[-1], NEVER]]))[0]
    expected = np.diff(np.log([run.cash, run.cash, run.cash, *equity[days], equity[-1], equity[-1]]))[1:]
    assert np.abs(expected).max() > 0.01
    assert returns == pytest.approx(expected, abs=1e-6)


def test_a_long_or_ruined_or_unpriced_run_still_fits():
    long = trial(end=3000 * DAY).with_equity(np.array([DAY, 2000 * DAY]), np.array([5.0, -1.0]), 1)
    unpriced = trial("b").with_equity(np.array([DAY]), np.array([np.nan]), np.nan)
    assert len(long.growth) <= MOST_POINTS + 2
    assert np.isfinite(long.growth).all()
    assert TrialSet([long, unpriced]).without_returns == 1


def test_looks_that_share_a_date_never_share_a_number():
    asked = [("a", 0, 5), ("b", 5, 9), ("c", 0, 9), ("a", 0, 5), ("d", 8, 12), ("e", 11, 14), ("f", 20, 30)]
    with TrialLedger("home") as ledger:
        assert [ledger.look(*each, simulated=False) for each in asked] == [1, 1, 3, 1, 4, 5, 1]
        assert ledger.look("g", 0, 5, simulated=True) == 1


def test_those_who_write_at_once_lose_nothing():
    def work(number):
        with TrialLedger("home") as ledger:
            for each in range(20):
                ledger.record_all([trial(f"{number} {each}"), trial("shared")])
            return ledger.look(str(number), 0, 1, False), ledger.warnings

    with ThreadPoolExecutor(8) as threads:
        assert sorted(threads.map(work, range(8))) == [(number, ()) for number in range(1, 9)]
    assert recorded().count == 161


KILLED = """
import os, sys
from edgeproof.trials.ledger import TrialLedger
from edgeproof.trials.record import TrialRecord

def records():
    yield record("half written")
    os.kill(os.getpid(), 9)

def record(key):
    return TrialRecord(key=sys.argv[1] + key, origin="o", kind="signal", strategy="s", start=0, end=1, simulated=False)

ledger = TrialLedger("home")
for number in range(50):
    ledger.record_all([record(str(number))])
ledger.record_all(records())
"""


def test_processes_that_are_killed_keep_all_that_they_had_recorded():
    children = [subprocess.Popen([sys.executable, "-c", KILLED, name]) for name in "ab"]
    assert [child.wait() for child in children] == [-signal.SIGKILL] * 2
    assert recorded().count == 100


def test_a_sweep_records_each_result_before_it_saves_it(monkeypatch):
    def die(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("edgeproof.validation.sweeps.store.TrialStore.add", die)
    with pytest.raises(KeyboardInterrupt):
        ep.sweep(momentum(), random_walk(), GRID, workers=1, home="home")
    assert recorded().count == 1


@pytest.mark.parametrize("fault", ["a file in its place", "damaged", "from a later release"])
def test_a_workspace_that_cannot_be_used_gets_a_warning_and_loses_nothing(fault):
    path = Path("home" if fault == "a file in its place" else "home/trials.sqlite")
    path.parent.mkdir(exist_ok=True)
    if fault == "from a later release":
        with closing(sqlite3.connect(path)) as db:
            db.executescript("PRAGMA journal_mode = WAL; PRAGMA user_version = 99")
    else:
        path.write_text("not a database" * 100)
    before = path.read_bytes()
    assert codes(ep.backtest(momentum(), random_walk(), home="home")).count("ledger_unusable") == 1
    result = ep.sweep("momentum.py", random_walk(), GRID, workers=1, home="home")
    assert (result.trials, codes(result).count("ledger_unusable")) == (3, 1)
    with TrialLedger("home") as ledger, pytest.raises(ep.InputError, match="cannot be written"):
        ledger.look("a", 0, 1, False)
    assert path.read_bytes() == before


def test_a_ledger_that_can_only_be_read_keeps_its_trials_and_its_seal():
    with TrialLedger("home") as ledger:
        ledger.record_all([trial()])
        ledger.seal_from(DAY)
        ledger._db.run("PRAGMA query_only = ON")
        ledger.record_all([trial("b")])
        assert (ledger.count(), ledger.seal, codes(ledger)) == (2, DAY, ["ledger_unusable"])
    assert recorded().count == 1


@pytest.fixture
def released():
    for path in (RELEASE / "files" / "home").rglob("*.sqlite.gz"):
        copy = Path("home", path.relative_to(RELEASE / "files" / "home")).with_suffix("")
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(gzip.decompress(path.read_bytes()))


def test_the_first_releases_counts_are_taken_in_once_even_by_several_at_once(released):
    with ThreadPoolExecutor(4) as threads:
        assert {each.count for each in threads.map(recorded, ["home"] * 8)} == {230}
    with TrialLedger("home") as ledger:
        assert [ledger.count("token_filter", simulated=each) for each in (True, False)] == [226, 226]
        swept = ledger.counted("signal", -NEVER, NEVER, True)
    assert 100 * np.expm1(swept.returns_on(np.array([0, NEVER]))[:, 0]) == pytest.approx(
        [record.return_pct for record in swept.records], abs=1e-4
    )


def test_a_damaged_saved_sweep_blocks_nothing_and_is_read_once_it_is_restored(released):
    path = next(Path("home/sweeps").iterdir())
    whole = path.read_bytes()
    path.write_bytes(b"x" * 5000)
    assert "earlier_trials_unreadable" in codes(ep.backtest(momentum(), random_walk(), home="home"))
    path.write_bytes(whole)
    assert recorded().count == 231


@pytest.mark.parametrize("corrected", [False, True])
def test_a_migrated_combination_that_is_swept_again_counts_once(corrected):
    ep.sweep(momentum(), random_walk(), GRID, workers=1, folder="home/sweeps")
    with closing(sqlite3.connect(next(Path("home/sweeps").glob("*.sqlite")))) as db:
        if corrected:
            db.execute("UPDATE trials SET revision = 0, equity = ?", [np.linspace(1000, 2000, 500).tobytes()])
        db.executescript("ALTER TABLE trials DROP COLUMN trial_key; PRAGMA user_version = 2")
    assert recorded().count == 3
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("edgeproof.validation.sweeps.resuming._may_be_corrected", lambda *_: True)
        results = [ep.sweep("momentum.py", random_walk(), GRID, workers=1, home="home") for _ in range(2)]
    assert [(each.resumed, each.trials) for each in results] == [(0 if corrected else 3, 3), (3, 3)]


def test_every_threshold_is_a_trial_and_earlier_filters_count():
    log = EntryLog()
    dataset = write_chunk(ep.backtest(momentum(), random_walk(), entry_gate=log), log, "chunks")

    def judged(divisor, home="home"):
        return ep.ai_train(
            dataset, gate=lambda payload: 1 + payload["signal"]["timestamp"] // HOUR % divisor % 5, home=home
        )

    first, again, other = judged(5), judged(5), judged(7)
    assert recorded().count == 10
    assert first.score == again.score == judged(5, None).score
    assert ("earlier_trials" in codes(again), "earlier_trials" in codes(other)) == (False, True)
    assert "2 variants" in other.verdict
    assert replace(other.score, p_value_adjusted=None) == replace(judged(7, None).score, p_value_adjusted=None)
