"""How long pages take while two token backtests run. These are wall-clock times."""

import re
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np

from benchmarks.measure import report
from benchmarks.tokens import write_snapshots

PAGES = ("/", "/agents/demo-launches", "/proposals", "/proposals/1", "/runs", "/backtest")
REQUEST = {"rules": {"kind": "token_filter", "rank_by": "volume_1h_usd", "position_pct": 1}, "days": 5}
SECONDS = 15


def page_times(client: httpx.Client, seconds: float) -> np.ndarray:
    times, end = [], time.monotonic() + seconds
    while time.monotonic() < end:
        times += [client.get(page).raise_for_status().elapsed.total_seconds() for page in PAGES]
        time.sleep(0.1)
    return 1000 * np.array(times)


def keep_backtesting(client: httpx.Client, stop: threading.Event) -> int:
    done = 0
    while not stop.is_set():
        client.post("/api/backtests", json=REQUEST).raise_for_status()
        done += 1
    return done


def measure(client: httpx.Client, rows: int) -> None:
    page_times(client, 0.1)
    idle, stop = page_times(client, SECONDS / 3), threading.Event()
    with ThreadPoolExecutor(2) as pool:
        jobs = [pool.submit(keep_backtesting, client, stop) for _ in range(2)]
        try:
            busy = page_times(client, SECONDS)
        finally:
            stop.set()
    measured = (
        f"Median {np.median(busy):.0f} ms, worst {busy.max():.0f} ms, over {len(busy)} pages and "
        f"{sum(job.result() for job in jobs)} backtests of {rows:,} rows. Idle, it is {np.percentile(idle, 95):.0f} ms"
    )
    report("95th percentile of a page beside two backtests", measured, np.percentile(busy, 95), most=500, unit=" ms")


def main() -> None:
    edgeproof = [sys.executable, "-m", "edgeproof"]
    with tempfile.TemporaryDirectory() as home:
        subprocess.run([*edgeproof, "demo", "--home", home], check=True, stdout=subprocess.DEVNULL)
        snapshots = Path(home, "demo/data/snapshots")
        (snapshots / "simulated.parquet").unlink()
        rows = write_snapshots(snapshots, 1)
        command = [*edgeproof, "serve", "--port", "0", "--home", f"{home}/demo"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                (address,) = re.findall(r"http://\S+", server.stdout.readline())
                with httpx.Client(base_url=address, timeout=300, trust_env=False) as client:
                    measure(client, rows)
            finally:
                server.terminate()
