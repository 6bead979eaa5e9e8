import pytest

import edgeproof as ep
from edgeproof.agents.store import AgentStore
from tests.agents.helpers import Clock


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def store(tmp_path, clock):
    with AgentStore(tmp_path / "home", clock) as opened:
        yield opened


@pytest.fixture
def model(model_server):
    with ep.Model("ollama/test", base_url=model_server.url("ollama"), model_retries=0) as opened:
        yield opened
