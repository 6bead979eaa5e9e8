"""Loading compiled code from Numba's cache."""

import numba
import pytest

from edgeproof.execution.kernel.compiling.compiled import _load_directly


def successor(number):
    return number + 1


def compiled():
    dispatcher = numba.njit(successor, cache=True)
    _load_directly(dispatcher)
    dispatcher.compile((numba.int64,))
    return dispatcher


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"], ids=["index", "code"])
def test_a_damaged_cache_is_replaced(pattern, tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    compiled()
    (file,) = tmp_path.rglob(pattern)
    file.write_bytes(b"")
    assert compiled()(1) == 2
    assert compiled().stats.cache_hits
