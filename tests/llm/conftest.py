from contextlib import ExitStack

import pytest

from edgeproof.llm.model import Model
from tests.llm.asking import ANSWER, NAMES


@pytest.fixture
def model(model_server, tmp_path):
    """Makes models that share the stand-in server and one file of recordings, as successive runs would."""
    model_server.script = lambda messages: ANSWER
    with ExitStack() as stack:

        def make(provider="openai", name=None, **settings):
            settings = {"base_url": model_server.url(provider), "recordings": tmp_path / "r.sqlite"} | settings
            return stack.enter_context(Model(name or NAMES[provider], **settings))

        yield make
