"""Live token agents on snapshots of 2,000 tokens with 40 fields, with five days of them in the store."""

import gc
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.measure import report
from edgeproof.agents.live.worker import open_worker
from edgeproof.agents.workspace import Workspace
from edgeproof.market.clock import DAY, HOUR, MINUTE, SECOND, TIME_TYPE, parse_time, to_datetime
from edgeproof.market.snapshots.series import USUAL_SPACING
from edgeproof.market.snapshots.store import FORMAT_VERSION, SnapshotStore
from edgeproof.storage.atomic import write_parquet
from edgeproof.strategies.loading import load_strategy

START = parse_time("2026-01-05", "start")
TOKENS, FIELDS, KEPT = 2000, 40, 5 * DAY
WEEKS_SPACING = 30 * MINUTE  # the week has fewer agents and snapshots, so that it takes about a minute


def snapshot(now: int) -> pl.DataFrame:
    """Five tokens come and five go at each step, and the ranking changes so fast that most steps trade."""
    step = (now - START + KEPT) // USUAL_SPACING
    random = np.random.default_rng(step)
    names = [f"chain:0x{number:040x}" for number in range(5 * step, 5 * step + TOKENS)]
    costs = {"depth_usd": 1e7, "fee_bps": 1.0, "tax_bps": 0.0, "gas_usd": 0.01}
    extras = {f"field_{number}": random.random(TOKENS).round(3) for number in range(FIELDS - 7)}
    return pl.DataFrame({"token": names, "price_usd": random.lognormal(0, 0.01, TOKENS), **costs, **extras})


def fill_store(folder: Path, length: int) -> None:
    for hour in range(START - length, START, HOUR):
        frames = [
            snapshot(now).with_columns(time=pl.lit(now, pl.Int64).cast(TIME_TYPE))
            for now in range(hour, hour + HOUR, USUAL_SPACING)
        ]
        path = folder / f"{to_datetime(hour):%Y-%m-%dT%H}.parquet"
        write_parquet(pl.concat(frames), path, format_version=FORMAT_VERSION)


def ticks(agents: int, steps: int, kept: int, spacing: int = USUAL_SPACING) -> Iterator[float]:
    """The CPU time of each step, for all agents together."""
    now = START
    with (
        tempfile.TemporaryDirectory() as name,
        open_worker(workspace := Workspace(Path(name)), {}, clock=lambda: now + 10 * SECOND) as worker,
    ):
        fill_store(workspace.snapshots, kept)
        store = SnapshotStore(workspace.snapshots)
        for number in range(agents):
            filters = {f"field_{10 + number % 7}": {"min": 0.2}}
            rules = {"kind": "token_filter", "rank_by": f"field_{number % 10}", "filters": filters}
            worker.store.add(f"agent-{number}", load_strategy(rules), by="benchmark")
        for _ in range(steps):
            store.add(now, snapshot(now))
            store.prune(now - kept)
            began = time.process_time()
            worker.tick()
            yield time.process_time() - began
            assert not worker.failures
            now += spacing
        assert worker.store.db.all("SELECT count(*) FROM steps")[0][0] == agents * steps


def megabytes() -> float:
    gc.collect()
    return int(subprocess.run(["ps", "-o", "rss=", str(os.getpid())], check=True, capture_output=True).stdout) / 1e3


def one_step() -> None:
    seconds = list(ticks(100, 12, KEPT))
    measured = f"The slowest of 12 takes {max(seconds):.2f} s, and the median {statistics.median(seconds):.2f} s"
    share_pct = 100 * max(seconds) * SECOND / USUAL_SPACING
    report("A step of 100 agents, as a share of 5 minutes", measured, share_pct, most=1, unit="%")


def one_week() -> None:
    steps_a_day = DAY // WEEKS_SPACING
    week = ticks(5, 7 * steps_a_day, HOUR, WEEKS_SPACING)
    daily = [megabytes() for step, _ in enumerate(week, 1) if step % steps_a_day == 0]
    measured = f"5 agents, a snapshot each half hour: {', '.join(f'{size:.0f}' for size in daily)} MB"
    report("Memory after a week over that after a day", measured, daily[-1] / daily[0], most=1.1)


def main() -> None:
    one_week()
    one_step()
