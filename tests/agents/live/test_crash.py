"""The real command, killed again and again, ends where one that was left alone does."""

import multiprocessing
import random
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest

from edgeproof.agents.store import AgentStore
from edgeproof.cli import main
from tests.agents.live.helpers import HOME, assert_as_backtest, logged, replay, strategy_of, write_data

KINDS = ("callback", "tokens", "trend")
KILLS_EACH = 8


def steps_taken(goal=0, process=None):
    """Waits for `goal` steps. It closes the database again, so that each new process has to recover it."""
    with closing(sqlite3.connect(HOME / "edgeproof.sqlite", timeout=30)) as db:
        while (count := db.execute("SELECT count(*) FROM steps").fetchone()[0]) < goal and process.is_alive():
            time.sleep(0.005)
    return count


def add_agents():
    with AgentStore(HOME) as store:
        for kind in KINDS:
            store.add(kind, strategy_of(kind), by="ann")


@pytest.mark.skipif(sys.platform == "win32", reason="there is no SIGKILL")
def test_kills_at_random_moments_lose_and_double_nothing(monkeypatch):
    paths = [write_data(kind) for kind in KINDS]
    add_agents()
    replay(*paths)
    expected, chance, moments, before = logged(), random.Random(0), [], 0
    with AgentStore(HOME) as store:
        for (count,) in store.db.all("SELECT count(*) FROM steps GROUP BY book ORDER BY book"):
            moments += sorted(before + chance.randrange(1, count * 4 // 5) for _ in range(KILLS_EACH))
            before += count
    shutil.rmtree(HOME)
    add_agents()

    arguments = ["worker", f"--home={HOME}", *(f"--replay={path}" for path in paths)]
    # Forked from a process that has done the imports, which would take most of the time.
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["pytest", "edgeproof.cli", "edgeproof.agents.live.background_jobs", "filelock"])
    monkeypatch.setattr(sys, "argv", ["edgeproof", *arguments])  # which each new process is given
    reached = []
    for moment in moments:
        goal = max(moment, steps_taken() + 1)
        process = processes.Process(target=main, daemon=True)
        process.start()
        steps_taken(goal, process)
        time.sleep(chance.uniform(0, 0.004))  # so that it is not always just after a commit
        process.kill()
        process.join()
        assert process.exitcode in (0, -9)
        reached.append(steps_taken())
    assert len(set(reached)) > KILLS_EACH
    subprocess.run([sys.executable, "-m", "edgeproof", *arguments], check=True, stdout=subprocess.DEVNULL)

    for kind, path in zip(KINDS, paths, strict=True):
        assert_as_backtest(kind, strategy_of(kind), path)
    assert logged() == expected
    assert len({message["id"] for message in expected}) == len(expected)
