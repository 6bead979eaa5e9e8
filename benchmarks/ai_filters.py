"""Replaying a filter: many calls to a slow model, and many rows without one."""

import json
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import edgeproof as ep
from benchmarks.measure import report, whole_process
from edgeproof.ai_filters.export import EntryLog, write_chunk
from edgeproof.ai_filters.train import ai_train
from edgeproof.cli.init import STARTERS
from edgeproof.llm.model import Model
from tests.model_server import ModelServer

CALLS, PARALLEL, DELAY_SECONDS = 500, 16, 0.1
ROWS = 100_000


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for provider in ("ollama", "openai"):
            _calls(_dataset(folder, CALLS), provider)
        path = _dataset(folder, ROWS)
        command = ["-m", "edgeproof", "ai-train", "--local-only", "-n", 0, "-f", path, "--home", folder]
        seconds, megabytes = whole_process(command, rounds=1)
        measured = f"{seconds:.1f} s, for a file of {path.stat().st_size / 1e6:.0f} MB"
        report(f"{ROWS:,} rows by local rules", measured, megabytes, most=500, unit=" MB")


def _calls(path: Path, provider: str) -> None:
    answer = {"direction": "LONG", "quality": 4, "reason": "The trend is up."}
    with ModelServer(lambda messages: answer, delay=DELAY_SECONDS) as server:
        recordings = path.with_name(f"{provider}.sqlite")
        with Model(f"{provider}/small", base_url=server.url(provider), recordings=recordings) as model:
            ai_train(path, model=model, adapter=lambda payload: "Start up.", recent=1)
            began = time.perf_counter()
            ai_train(path, model=model, recent=0, parallel=PARALLEL)
            seconds = time.perf_counter() - began
    assert len(server.requests) == CALLS + 1
    ideal = CALLS * DELAY_SECONDS / PARALLEL
    report(f"{CALLS} calls to {provider}, over the ideal", f"{seconds:.2f} s on the clock", seconds / ideal, most=1.3)


def _dataset(folder: Path, count: int) -> Path:
    """A real export's rows, over and over, each with an id and a time of its own."""
    log = EntryLog()
    run = ep.backtest(STARTERS / "strategy.py", ep.simulate_candles(120), entry_gate=log)
    rows = map(json.loads, write_chunk(run, log, folder).read_text().splitlines())
    with (path := folder / "rows.jsonl").open("w") as file:
        for number, row in enumerate(islice(cycle(rows), count)):
            own = {"signalId": f"{number:016x}", "timestamp": 1_700_000_000_000 + 600_000 * number}
            row["payload"]["signal"] |= own
            file.write(json.dumps(row | own, separators=(",", ":")) + "\n")
    return path
