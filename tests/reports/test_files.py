import errno
import json
from pathlib import Path
from typing import get_type_hints

import polars as pl
import pytest

import edgeproof as ep
from edgeproof.errors import InputError
from edgeproof.reports.documents.run import run_document
from edgeproof.reports.saving import save
from tests.reports.runs import make_run, trades


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


def test_save_writes_the_run_and_returns_its_report(tmp_path):
    run, folder = make_run(), tmp_path / "runs" / "first"
    assert save(run, str(folder)) == folder / "report.html"
    frames = {"trades.parquet": run.trades, "equity.parquet": run.equity, "decisions.parquet": run.decisions}
    assert contents(folder).keys() == {"run.json", "report.md", "report.html", *frames}
    assert json.loads((folder / "run.json").read_text()) == run_document(run)
    assert all(pl.read_parquet(folder / name).equals(frame) for name, frame in frames.items())


def test_saving_again_replaces_the_run_and_leaves_other_files(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    save(make_run(), tmp_path)
    save(make_run(strategy="second"), tmp_path)
    assert json.loads((tmp_path / "run.json").read_text())["strategy"] == "second"
    assert len(contents(tmp_path)) == 7


@pytest.mark.parametrize("folder", ["file", "file/inside"])
def test_a_folder_that_cannot_be_made_is_bad_input(tmp_path, folder):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=r"Cannot write to .*file.*Choose a folder"):
        save(make_run(), tmp_path / folder)


def test_a_folder_in_the_way_is_kept_and_nothing_is_written(tmp_path):
    (tmp_path / "report.html").mkdir()
    with pytest.raises(InputError, match=r"report\.html: it is a folder"):
        save(make_run(), tmp_path)
    assert contents(tmp_path) == {"report.html": False}


@pytest.mark.parametrize(("step", "succeeding"), [("write_bytes", 3), ("replace", 6), ("replace", 11)])
def test_a_failure_midway_leaves_the_earlier_run_whole(tmp_path, monkeypatch, step, succeeding):
    save(make_run(), tmp_path)
    earlier, real, calls = contents(tmp_path), getattr(Path, step), iter(range(100))

    def failing_once(*arguments):
        if next(calls) == succeeding:
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(*arguments)

    monkeypatch.setattr(Path, step, failing_once)
    with pytest.raises(InputError, match="No space left"):
        save(make_run(strategy="second", trades=trades([7])), tmp_path)
    assert contents(tmp_path) == earlier


def test_only_a_result_can_be_saved(tmp_path):
    with pytest.raises(ep.InputError, match="not a dict"):
        ep.save({}, tmp_path)


def test_the_types_of_results_are_public():
    assert {"Comparison", "GateResult", "Sweep"} <= set(ep.__all__)
    returned = [get_type_hints(function)["return"] for function in (ep.compare, ep.gate, ep.sweep)]
    assert [returned[0].__orig_bases__[0], *returned[1:]] == [list[ep.Comparison], ep.GateResult, ep.Sweep]
