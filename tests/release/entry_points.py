"""The ways in that a user has. No test of the release imports any other part of edgeproof."""

import gzip
import json
import shlex
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from unittest import mock

import polars as pl
import typer
from typer.testing import CliRunner

from edgeproof.cli import app

HERE = Path(__file__).parent
WRITTEN_AT = "2025-03-04T12:30"  # the wall clock when the release wrote its files
LOG = Path("home/decisions.jsonl")

# The runner would build it anew for every call, which takes longer than most of the commands.
_parser = cache(typer.main.get_command)


def copy_files():
    """Puts the rules, and all that the release wrote, in the current folder."""
    shutil.copytree(HERE / "rules", "rules")
    shutil.copytree(HERE / "files", ".", dirs_exist_ok=True)
    for packed in list(Path().rglob("*.gz")):
        packed.with_suffix("").write_bytes(gzip.decompress(packed.read_bytes()))
        packed.unlink()
    # The reports were left out for their size, and the web app lists only the runs that have one.
    for run in Path("home/runs").iterdir():
        (run / "report.html").write_text("<main>A report</main>")


def moment(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def milliseconds(text):
    return round(moment(text).timestamp() * 1000)


def clock_at(text):
    return mock.patch("time.time_ns", return_value=milliseconds(text) * 10**6)


def command(line, stdin=None):
    environment = {"EDGEPROOF_HOME": "home", "LOGNAME": "ann"}
    with mock.patch("typer.testing._get_command", _parser):
        return CliRunner().invoke(app, shlex.split(line), input=stdin, env=environment, catch_exceptions=False)


def document(line, status=0, stdin=None):
    result = command(f"{line} --json", stdin)
    assert result.exit_code == status, f"edgeproof {line}: status {result.exit_code}\n{result.stderr}{result.stdout}"
    return json.loads(result.stdout)


def query(file, sql):
    with closing(sqlite3.connect(file)) as database, database:
        return database.execute(sql).fetchall()


def messages():
    text = LOG.read_text() if LOG.exists() else ""
    return [json.loads(line) for line in text.split("\n")[:-1]]


def stored_snapshots(home):
    return pl.concat(map(pl.read_parquet, sorted(Path(home).glob("data/snapshots/**/*.parquet"))), how="diagonal")


@contextmanager
def web_client():
    """Calls the app that `edgeproof serve` would have served, in this process."""
    from fastapi.testclient import TestClient

    with mock.patch("uvicorn.Server.run", autospec=True) as run:
        assert command("serve --port 0").exit_code == 0
    with TestClient(run.call_args.args[0].config.app, base_url="http://127.0.0.1", follow_redirects=False) as client:
        yield client


_WORKER = """
import pathlib, time
time.time_ns = lambda: int(pathlib.Path("clock").read_text()) * 10**6
from edgeproof.cli import main
main()
"""


@contextmanager
def live_worker(now):
    """A live worker in a process of its own. Gives a function that sets its clock, and waits for some actions."""

    def set_clock(text):
        Path("next-clock").write_text(str(milliseconds(text)))
        Path("next-clock").replace("clock")

    def run_to(text, *actions):
        set_clock(text)
        deadline = time.monotonic() + 120
        while lacking := set(actions) - {message["action"] for message in messages()}:
            assert process.poll() is None, Path("worker.log").read_text()
            assert time.monotonic() < deadline, f"The worker never sent {lacking}."
            time.sleep(0.02)
        return messages()

    set_clock(now)
    line = [sys.executable, "-c", _WORKER, "worker", "--home", "home"]
    with Path("worker.log").open("w") as errors, subprocess.Popen(line, stderr=errors) as process:
        try:
            yield run_to
        finally:
            process.terminate()
