"""A token filter with signal quality, on simulated snapshots of about 2,000 tokens with 40 fields."""

import tempfile
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl

import edgeproof as ep
from benchmarks.measure import cpu_seconds, report, whole_process

RULES = """
kind = "token_filter"
rank_by = "volume_1h_usd"

[filters]
change_1h_pct = { min = 0 }
buyers_1h = { min = 10 }
"""
USED = "time token symbol price_usd depth_usd fee_bps tax_bps sellable active volume_1h_usd change_1h_pct buyers_1h"
DAYS = 5


def write_snapshots(folder: Path, copies: int) -> int:
    """Five days, and later copies of them with new tokens: a file for each."""
    usual = len(ep.simulate_launches(1, launches_per_hour=50)) / 288
    frame = ep.simulate_launches(DAYS, launches_per_hour=50 * 2000 / usual).drop("simulated")
    random = np.random.default_rng(0)
    frame = frame.with_columns(pl.Series(f"extra_{n}", random.random(len(frame))) for n in range(40 - frame.width))
    for copy in range(copies):
        later = frame.with_columns(pl.col("time") + timedelta(days=DAYS * copy), pl.col("token") + str(copy))
        later.write_parquet(folder / f"{copy}.parquet")
    return len(frame)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, rules = Path(name), Path(name, "rules.toml")
        rules.write_text(RULES)
        rows, first = write_snapshots(folder, 10), folder / "0.parquet"
        # Enough cash that it still trades at the end of the long run.
        small = {"cash": 1e6, "params": {"position_pct": 0.025}}

        mine, polars = cpu_seconds(
            lambda: ep.backtest(rules, first, **small), lambda: pl.read_parquet(first, columns=USED.split()), rounds=5
        )
        measured = f"{mine:.2f} s against {polars:.2f} s, {rows:,} rows"
        report("Backtest over Polars' read of its columns", measured, mine / polars, most=5)
        seconds, memory = whole_process(["-m", "edgeproof", "backtest", rules, "--data", first, "--json"], rounds=1)
        report("Peak memory of the whole process", f"It takes {seconds:.2f} s", memory, most=1000, unit=" MB")
        (tenfold,) = cpu_seconds(lambda: ep.backtest(rules, folder, **small), rounds=2)
        report("Time at ten times the rows", f"{tenfold:.1f} s", tenfold / mine, most=12)
