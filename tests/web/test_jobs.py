"""Jobs, in real processes."""

import time

import pytest

from edgeproof.market.candles.files import read_markets
from edgeproof.market.candles.store import CandleStore
from tests.web.helpers import configure
from tests.web.workbench import CANDLES, ENDLESS, LATER, client_of, put_strategy


@pytest.fixture
def client(home):
    CandleStore(home.candles).add(read_markets(CANDLES, "BTC")["BTC"])
    configure(home, "web_backtests_at_once = 1")
    return client_of(home)


def until(client, address, condition):
    while not condition(job := client.get(address).json()):
        assert job["status"] == "running", job
        time.sleep(0.05)
    return job


def test_a_job_shows_its_progress_and_a_cancelled_one_leaves_no_run_and_frees_its_place(client, home):
    put_strategy(home, "endless.py", ENDLESS)
    started = client.post("/api/backtests", json={"strategy": "endless.py", "days": 30}, headers=LATER)
    assert (started.status_code, started.json()["status"]) == (202, "running")
    address = started.headers["location"]
    assert until(client, address, lambda job: job["done_pct"])["stage"] == "Backtesting"
    assert "Backtest endless.py" in client.get("/runs").text
    assert client.post("/api/backtests", json={"strategy": "example"}).status_code == 429
    assert client.post(f"{address}/cancel").json()["status"] == "cancelled"
    assert client.get("/api/runs").json()["runs"] == []

    address = client.post("/api/backtests", json={"strategy": "example"}, headers=LATER).headers["location"]
    done = until(client, address, lambda job: job["status"] == "done")
    assert client.post(f"{address}/cancel").json() == done
    assert [run["id"] for run in client.get("/api/runs").json()["runs"]] == done["result"]["runs"]


@pytest.mark.parametrize(("fault", "status", "said"), [("1 / 0", 422, "ZeroDivision"), ("os._exit(3)", 500, "log")])
def test_a_job_that_fails_says_so(client, home, fault, status, said):
    put_strategy(home, "bad.py", ENDLESS.replace("import time", "import os").replace("time.sleep(0.1)", fault))
    answer = client.post("/api/backtests", json={"strategy": "bad.py"})
    assert (answer.status_code, said in answer.json()["detail"]) == (status, True)
    assert [job["status"] for job in client.get("/api/jobs").json()["jobs"]] == ["failed"]
    assert said in client.get("/runs").text
