from pathlib import Path

import pytest

from edgeproof.storage.home import DEFAULT_HOME, with_home


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("`edgeproof worker`, `edgeproof x`", "`edgeproof worker --home 'a b'`, `edgeproof x --home 'a b'`"),
        ("`edgeproof data --help`, `edgeproof worker --home c`, edgeproof itself", None),
    ],
)
def test_commands_in_a_text_name_their_workspace(text, expected):
    assert with_home(text, Path("a b")) == (expected or text)
    assert with_home(text, DEFAULT_HOME) == text
