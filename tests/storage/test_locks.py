from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from edgeproof.errors import InputError
from edgeproof.storage.locks import file_lock, is_held


def test_threads_take_turns():
    count = Path("count")
    count.write_text("0")

    def add(_):
        with file_lock(Path("new/.lock")):
            count.write_text(str(int(count.read_text()) + 1))

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(add, range(40)))
    assert count.read_text() == "40"


def test_a_lock_that_cannot_be_made_is_bad_input():
    Path("file").touch()
    with pytest.raises(InputError, match="cannot write it"), file_lock(Path("file/.lock")):
        pass


def test_a_look_at_a_lock_leaves_it_free():
    path = Path(".lock")
    assert not is_held(path)
    with file_lock(path, wait=False):
        assert is_held(path)
    assert not is_held(path)
