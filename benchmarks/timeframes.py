"""A callback that reads four time frames every 5 minutes and never trades, against the npm package backtest-kit."""

import json
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import polars as pl

import edgeproof as ep
from benchmarks.measure import cpu_seconds, report

PEER_VERSION = "19.5.0"
EVERY = "5m"
WINDOWS = (("1h", 24), ("15m", 24), ("5m", 24), ("1m", 30))
DAY = 1440
# Each comes after one more day, which fills the longest window and does not count as candles done.
DAYS, PEER_DAYS = 180, 7
ROUNDS = 5


def ours(candles: ep.Candles, look: Callable[[ep.Candles], None]) -> None:
    @ep.strategy(every=EVERY)
    def read(market: ep.Market) -> None:
        for interval, count in WINDOWS:
            look(market.candles(interval, count))

    ep.backtest(read, candles)


def count_rises(candles: ep.Candles) -> int:
    rises = 0

    def look(window: ep.Candles) -> None:
        nonlocal rises
        closes = window.close
        if closes[-1] > closes[0]:
            rises += 1

    ours(candles, look)
    return rises


def as_records(candles: ep.Candles) -> list[dict[str, float]]:
    timestamp = pl.col("time").dt.epoch("ms").alias("timestamp")
    return candles.to_frame().select(timestamp, "open", "high", "low", "close", "volume").to_dicts()


def run_peer(candles: ep.Candles) -> dict[str, Any]:
    """The closes of every window that it read, and the CPU time and count of rises of each timed round."""
    series = {interval: as_records(candles.resample(interval)) for interval, _ in WINDOWS}
    first, last = series["1m"][DAY]["timestamp"], series["1m"][-1]["timestamp"] + 60_000
    job = {"series": series, "windows": WINDOWS, "every": EVERY, "first": first, "last": last, "rounds": ROUNDS}
    with tempfile.TemporaryDirectory() as folder:
        install = ["npm", "install", "--prefix", folder, "--ignore-scripts", "--no-audit", "--loglevel=error"]
        subprocess.run([*install, f"backtest-kit@{PEER_VERSION}"], check=True, stdout=subprocess.DEVNULL)
        script = shutil.copy(Path(__file__).with_name("backtest_kit.mjs"), folder)
        Path(folder, "job.json").write_text(json.dumps(job))
        subprocess.run(["node", script, "job.json", "result.json"], check=True, cwd=folder)
        return json.loads(Path(folder, "result.json").read_text())


def require_same_reads(candles: ep.Candles, peer: dict[str, Any]) -> None:
    closes: list[list[float]] = []
    ours(candles, lambda window: closes.append(window.close.tolist()))
    calls, peer_calls = len(closes) // len(WINDOWS), len(peer["closes"]) // len(WINDOWS)
    if calls != peer_calls:
        raise AssertionError(f"edgeproof was asked {calls:,} times, and backtest-kit {peer_calls:,}")
    if closes != peer["closes"] or {each["rises"] for each in peer["timed"]} != {count_rises(candles)}:
        raise AssertionError("edgeproof and backtest-kit saw different closes")
    print(f"  {calls:,} calls and all their closes agree with backtest-kit {PEER_VERSION}")


def main() -> None:
    if not (shutil.which("node") and shutil.which("npm")):
        print("  Skipped: backtest-kit needs node and npm.")
        return
    candles = ep.simulate_candles(1 + DAYS, seed=1, volatility_pct=48)
    stretch = candles[: (1 + PEER_DAYS) * DAY]
    peer = run_peer(stretch)
    require_same_reads(stretch, peer)

    (seconds,) = cpu_seconds(lambda: count_rises(candles), rounds=ROUNDS)
    rate, peer_rate = DAYS * DAY / seconds, PEER_DAYS * DAY / min(each["seconds"] for each in peer["timed"])
    measured = f"{rate:,.0f} candles a second over {DAYS} days against {peer_rate:,.0f} over the first {PEER_DAYS}"
    report("Four time frames against backtest-kit", measured, rate / peer_rate, least=50)
