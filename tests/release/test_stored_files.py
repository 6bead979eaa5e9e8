"""Every kind of file that the release wrote is read whole, and can be added to."""

import html
import json
from importlib.metadata import version
from pathlib import Path

import polars as pl
import pytest

from tests.model_server import PROVIDERS, ModelServer
from tests.release import cases
from tests.release.entry_points import document, stored_snapshots, web_client
from tests.release.expectations import as_released, key_paths, load
from tests.service_server import serve

pytestmark = pytest.mark.usefixtures("files")
READINGS = load("readings")


def read_json(path):
    return json.loads(Path(path).read_text())


@pytest.mark.parametrize("name", cases.READINGS)
def test_a_command_finds_in_a_file_what_the_release_found(name):
    assert not (found := as_released(READINGS[name], cases.reading(name))), found


@pytest.mark.parametrize("source", cases.RECORDERS)
def test_the_recorder_resumes_from_its_state(source):
    assert not (found := as_released(READINGS[source], cases.record(source, *cases.RECORDERS[source]))), found


def test_saved_runs_can_be_compared():
    assert not (found := as_released(READINGS["saved runs"], cases.saved_runs())), found


def test_the_web_app_shows_saved_runs_and_what_was_typed():
    folders = {folder.name: folder for folder in Path("home/runs").iterdir()}
    with web_client() as client:
        assert {run["id"] for run in client.get("/api/runs").json()["runs"]} == set(folders)
        for name, folder in folders.items():
            assert not (found := as_released(read_json(folder / "run.json"), client.get(f"/api/runs/{name}").json())), (
                found
            )
        (typed,) = Path("home/runs").glob("*/form.json")
        form = client.get("/backtest", params={"run": typed.parent.name}).text
    assert 'play = "scaled"' in html.unescape(form)
    assert 'value="321"' in form


@pytest.mark.parametrize(
    ("folder", "line", "status"),
    [
        ("home/runs/signal", f"backtest rules/cross.py --data {cases.AAA} --days 2", 0),
        ("sweep", cases.SWEEP, 0),
        ("documents/gate", cases.GATE, 1),
        ("documents/ai-train", "ai-train --export-dir datasets -n 0 --local-only", 0),
    ],
    ids=["run", "sweep", "gate", "ai-train"],
)
def test_out_still_writes_each_file_with_its_keys_and_columns(folder, line, status):
    def contents(root):
        found = set()
        for file in Path(root).rglob("*.*"):
            inside = key_paths(read_json(file)) if file.suffix == ".json" else ()
            inside = pl.read_parquet_schema(file).items() if file.suffix == ".parquet" else inside
            found |= {f"{file.relative_to(root)} {each}" for each in ("", *inside)}
        return found

    document(f"{line} --out today", status)
    assert (contents(folder) | {"report.html "}) - contents("today") == set()


@pytest.mark.skipif(version("edgeproof") != "0.1.0", reason="A sweep resumes only in the version that saved it")
def test_a_saved_sweep_resumes_and_runs_only_what_is_new():
    again = document(cases.SWEEP)
    assert again["resumed"] == 4
    assert again["winner"] == read_json("sweep/sweep.json")["winner"]
    wider = document(cases.SWEEP.replace("3,6", "3,6,9"))
    assert (wider["resumed"], wider["combinations"]) == (4, 6)


def test_the_trials_of_a_saved_sweep_still_count_at_the_gate():
    with_sweep, without = (document(f"{cases.GATE} --home {home}", 1) for home in ("home", "empty"))
    assert with_sweep["fixes"][0]["evidence"]["trials"] - without["fixes"][0]["evidence"]["trials"] == 4


def test_a_recorded_backtest_replays_without_its_model():
    figures, requests = cases.recorded_backtest()
    assert not (found := as_released(READINGS["recorded backtest"], figures)), found
    assert requests == []


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_recorded_answer_replays_without_its_provider(provider):
    with ModelServer() as server:
        assert cases.ask(provider, server, offline=True).answer == cases.View(trend="up", confidence=4)
    assert server.requests == []


def test_a_history_that_was_just_downloaded_is_not_downloaded_again():
    with serve(lambda request: (404, {})) as server:
        cases.write_settings("downloads", cases.download_settings(server.url))
        parts = document("data history --part spot --part perp --part pools --home downloads")["parts"]
    assert [part["status"] for part in parts.values()] == ["fresh"] * 3
    assert server.requests == []


def test_stored_candles_can_be_added_to():
    document(f"data import {cases.AAA}")
    assert (
        document("backtest rules/cross.py")["trades"]
        == document(f"backtest rules/cross.py --data {cases.AAA}")["trades"]
    )


def test_stored_snapshots_can_be_added_to():
    before = stored_snapshots("home")
    line = json.dumps({"token": "simulated:0x12ab", "time": "2025-01-06T01:10:00Z", "price_usd": 2e-6})
    document("record --source stdin", stdin=line)
    after = stored_snapshots("home")
    assert after.head(len(before)).select(before.columns).equals(before)
    assert "simulated:0x12ab" in after["token"]
