import shutil

import polars as pl
import pytest
from fastapi.testclient import TestClient

from edgeproof.agents.store import AgentStore
from edgeproof.web.app import create_app
from edgeproof.web.jobs import running
from edgeproof.web.settings import open_workspace
from tests.agents.helpers import DATA, Clock, add_loser, reviewed
from tests.web.helpers import MARKUP, replay
from tests.web.workbench import CANDLES, client_of, csv, upload


@pytest.fixture(scope="session")
def _prepared(tmp_path_factory):
    workspace = open_workspace(tmp_path_factory.mktemp("web"))
    workspace.snapshots.mkdir(parents=True)
    DATA.with_columns(pl.col("token") + MARKUP).write_parquet(workspace.snapshots / "launches.parquet")
    with AgentStore(workspace.folder, Clock()) as store:
        add_loser(store)
        assert reviewed(store).proposal == 1
        store.db.run("UPDATE proposals SET analysis = ?", f"A model wrote {MARKUP}")
    return workspace.folder


@pytest.fixture(scope="session")
def replayed(_prepared, tmp_path_factory):
    """A test that uses this gets a `workspace` in which the worker has replayed the snapshots."""
    workspace = open_workspace(shutil.copytree(_prepared, tmp_path_factory.mktemp("replayed") / "home"))
    replay(workspace, Clock())
    return workspace.folder


@pytest.fixture
def workspace(request, _prepared, tmp_path):
    """The agent `bot`, its proposal 1, and snapshots whose tokens have markup in their names."""
    source = request.getfixturevalue("replayed") if "replayed" in request.fixturenames else _prepared
    return open_workspace(shutil.copytree(source, tmp_path / "home"))


@pytest.fixture
def in_process(monkeypatch):
    """Jobs run without starting Python again, for the tests that are not about their process."""
    monkeypatch.setattr(running, "in_a_process", lambda task, work, *_: task.run(work))


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def store(workspace, clock):
    with AgentStore(workspace.folder, clock) as opened:
        yield opened


@pytest.fixture
def connect(workspace, clock):
    """A client that calls the app in this process, with no socket."""
    return lambda **options: TestClient(create_app(workspace, clock=clock, **options), base_url="http://127.0.0.1:8000")


@pytest.fixture
def client(connect):
    return connect()


@pytest.fixture
def home(tmp_path):
    """A workspace that does not exist yet."""
    return open_workspace(tmp_path / "new")


@pytest.fixture
def newcomer(home, in_process):
    return client_of(home)


@pytest.fixture
def stocked(newcomer):
    """Its workspace has hourly candles of BTCUSDT."""
    assert upload(newcomer, {"BTCUSDT_1h.csv": csv(CANDLES)}).status_code == 200
    return newcomer
