import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from edgeproof.validation.sweeps import cores, sweep
from tests.validation.sweeps.cases import GRID, momentum, random_walk

# With no `__main__` guard, and data too large for a pipe's buffer.
SCRIPT = """
import edgeproof as ep
try:
    result = ep.sweep("momentum.py", ep.simulate_candles(20, interval="5m"), {"lookback": [2, 4, 8]}, workers=2)
    print(len(result.ranking.rows), "rows")
except KeyboardInterrupt:
    print("stopped")
"""
# The script's own process waits for a worker, which then prints and does `{then}`.
SHARED = """if os.getppid() == {test}:
        for _ in range(6000 if lookback == 4 else 0):
            if Path("working").exists(): break
            time.sleep(0.01)
    else:
        print("noise", flush=True); Path("working").touch(); {then}"""


def start(then):
    momentum(SHARED.format(test=os.getpid(), then=then))
    Path("signal.py").write_text("raise SystemExit('not the standard library')")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    Path("scripts").mkdir()
    Path("scripts/sweep.py").write_text(SCRIPT)
    return subprocess.Popen([sys.executable, "scripts/sweep.py"], start_new_session=True, **pipes)


def test_a_plain_script_runs_once_and_workers_stay_out_of_its_output():
    with start("pass") as script:
        output, errors = script.communicate(timeout=120)
    assert output == "3 rows\n"
    assert set(errors.split()) == {"noise"}


def test_a_short_sweep_starts_no_worker(monkeypatch):
    started = []
    monkeypatch.setattr(cores, "_ALONE_SECONDS", 600)
    monkeypatch.setattr(cores, "_pools", lambda *given: started.append(given) or ())
    assert len(sweep(momentum(), random_walk(), GRID, workers=2).ranking.rows) == 8
    assert not started


@pytest.mark.parametrize("ending", ["kill", "Ctrl-C"])
def test_no_worker_outlives_the_sweep(ending):
    with start("time.sleep(600)") as script:
        while not Path("working").exists():
            assert script.poll() is None
            time.sleep(0.01)
        children = psutil.Process(script.pid).children(recursive=True)
        if ending == "kill":
            script.kill()
        else:
            time.sleep(1)  # until it only waits for the worker, which is when Ctrl-C is easiest to miss
            os.killpg(script.pid, signal.SIGINT)
        try:
            # Every child holds standard error open, so this returns only when all have ended.
            output, errors = script.communicate(timeout=60)
        except subprocess.TimeoutExpired:
            for child in children:
                child.kill()
            raise
    assert children
    if ending == "Ctrl-C":
        assert (output, errors) == ("stopped\n", "noise\n")
