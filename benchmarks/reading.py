"""A year of minutes in CSV, read and checked, against DuckDB's own read of the same file into a frame."""

import tempfile
from functools import partial
from pathlib import Path

import duckdb
import polars as pl

import edgeproof as ep
from benchmarks.measure import cpu_seconds, report
from edgeproof.market.simulation.candles import simulate_candles


def duckdb_read(path: Path) -> pl.DataFrame:
    with duckdb.connect() as db:
        return pl.DataFrame(db.read_csv(str(path)))


def main() -> None:
    year = simulate_candles(365).to_frame().with_columns(pl.col(pl.Float64).round(4))
    time = pl.col("time")
    binance = year.with_columns(
        time.dt.epoch("ms"),
        close_time=time.dt.epoch("ms") + 59_999,
        quote_volume=(pl.col("volume") * pl.col("close")).round(4),
        count=1000,
        taker_volume="volume",
        taker_quote_volume="volume",
        ignore=0,
    )
    forms = {
        "ISO times": (year.with_columns(time.dt.strftime("%Y-%m-%dT%H:%M:%SZ")), True),
        "Unix times": (year.with_columns(time.dt.epoch("s")), True),
        "Binance's form": (binance, False),
        "Bybit's form": (year.with_columns(time.dt.strftime("%Y.%m.%d %H:%M")), False),
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, (frame, header) in forms.items():
            frame.write_csv(path := Path(folder, "BTC.csv"), include_header=header)
            assert len(ep.read_candles(path)) == len(year)
            ours, theirs = cpu_seconds(partial(ep.read_candles, path), partial(duckdb_read, path), rounds=5)
            measured = f"{ours:.2f} s against DuckDB's {theirs:.2f} s, for {len(year):,} rows"
            report(f"A year of minutes, {name}", measured, ours / theirs, most=2)
