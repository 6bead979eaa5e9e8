import pytest

from tests.release.entry_points import WRITTEN_AT, clock_at, copy_files


@pytest.fixture
def files(tmp_path, monkeypatch):
    """A copy of the release's files in the current folder, at the moment that it wrote them."""
    monkeypatch.chdir(tmp_path)
    copy_files()
    with clock_at(WRITTEN_AT):
        yield
