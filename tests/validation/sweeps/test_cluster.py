"""A real scheduler and two workers, each a process of its own, on loopback."""

import json
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

import edgeproof as ep
from edgeproof.trials.ledger import TrialLedger
from edgeproof.validation.sweeps import sweep
from tests.validation.sweeps.cases import momentum, random_walk

distributed = pytest.importorskip("distributed")

_LOCAL = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
# A worker that takes lookback 7 says so and hangs, so that it is killed with work in hand. The next one goes through.
_HANG_ONCE = """
    if lookback == 7 and "WORKER" in os.environ and not Path("held").exists():
        Path("holding").write_text(os.environ["WORKER"]); Path("holding").rename("held"); time.sleep(120)
"""


def wait_for(path):
    for _ in range(1200):
        if Path(path).exists() and (text := Path(path).read_text()):
            return text
        time.sleep(0.05)
    raise TimeoutError(path)


@pytest.fixture
def start():
    with ExitStack() as stack:

        def run(program, *arguments):
            command = [sys.executable, "-m", f"distributed.cli.dask_{program}", *_LOCAL, *arguments]
            process = stack.enter_context(subprocess.Popen(command))
            stack.callback(process.kill)
            return process

        yield run


def test_a_cluster_that_loses_a_worker_gives_the_local_results(start, monkeypatch):
    grid = {"lookback": range(2, 14), "minutes": [120, 240]}
    local = sweep(momentum(_HANG_ONCE.strip()), random_walk(4), grid, workers=1)

    start("scheduler", "--port", "0", "--scheduler-file", "scheduler.json")
    workers = {}
    for name in "ab":
        with monkeypatch.context() as patch:
            patch.setenv("WORKER", name)
            arguments = "--scheduler-file", "scheduler.json", "--no-nanny", "--nthreads", "1", "--local-directory", name
            workers[name] = start("worker", *arguments)
    address = json.loads(wait_for("scheduler.json"))["address"]
    with distributed.Client(address, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=60)

    with ThreadPoolExecutor(1) as killer:
        killed = killer.submit(lambda: workers[wait_for("held")].kill())
        remote = sweep("momentum.py", random_walk(4), grid, scheduler=address, home="home")
        killed.result()
    assert sum(worker.poll() is None for worker in workers.values()) == 1
    assert (remote.ranking, remote.failures) == (local.ranking, ())
    with TrialLedger("home") as ledger:
        assert ledger.counted("signal", 0, 2**62, True).count == 24
    assert remote.equity.equals(local.equity)


def test_an_unreachable_scheduler_gets_a_clear_message(monkeypatch):
    monkeypatch.setattr("edgeproof.validation.sweeps.cluster.CONNECT_SECONDS", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(ep.ServiceError, match=f"No Dask scheduler answers at {address}"):
            sweep(momentum(), random_walk(), {"lookback": [2, 4]}, scheduler=address)
