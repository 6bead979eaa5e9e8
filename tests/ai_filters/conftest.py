import pytest

from edgeproof.llm.model import Model
from tests.ai_filters.rows import echo


@pytest.fixture
def model(model_server):
    """Makes models that share one server and one file of recordings."""
    model_server.script = echo
    made = []

    def make(name="ollama/small", **settings):
        made.append(Model(name, recordings="recordings.sqlite", base_url=model_server.url("ollama"), **settings))
        return made[-1]

    yield make
    for each in made:
        each.close()
