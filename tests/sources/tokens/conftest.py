import pytest

from tests.sources.tokens.helpers import Clock


@pytest.fixture
def clock():
    return Clock()
