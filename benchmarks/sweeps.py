"""200 combinations of the moving-average cross on a simulated year of minutes.

As a module, it is vectorbt's side: python -m benchmarks.sweeps FILE
"""

import gc
import itertools
import json
import math
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.measure import numba_megabytes, report, whole_process

GRID = {
    "fast": [10, 15, 20, 30, 40],
    "slow": [60, 100, 150, 200, 300],
    "take_profit_pct": [1, 2, 3, 4],
    "stop_loss_pct": [0.5, 1],
}
# Two workers need a sweep that is much longer than a process takes to start.
LONG_GRID = GRID | {"fast": list(range(10, 50, 2)), "slow": list(range(60, 360, 10))}
MEGABYTES_BESIDE_NUMBA = 237
STRATEGY = Path(__file__).parents[1] / "examples" / "cross.py"


def peer_sweep(file: str) -> None:
    """One combination a call, on the Rust engine, with each signal array computed once."""
    import numpy as np
    import polars as pl
    import talib
    import vectorbt as vbt

    from benchmarks.vectorbt_cross import as_pandas

    candles, rows = as_pandas(pl.read_parquet(file)), []
    close = candles["close"].to_numpy()
    gc.freeze()  # so that each collection below is quick
    for lengths in itertools.product(GRID["fast"], GRID["slow"]):
        fast, slow = (talib.SMA(close, length) for length in lengths)
        entries = np.zeros(len(close), dtype=bool)
        entries[2:] = (fast[:-2] <= slow[:-2]) & (fast[1:-1] > slow[1:-1])
        for target, stop in itertools.product(GRID["take_profit_pct"], GRID["stop_loss_pct"]):
            portfolio = vbt.Portfolio.from_signals(
                candles["close"],
                entries,
                price=candles["open"],
                open=candles["open"],
                high=candles["high"],
                low=candles["low"],
                sl_stop=stop / 100,
                tp_stop=target / 100,
                stop_entry_price="fillprice",
                fees=0.001,
                init_cash=1000,
                freq="1min",
                engine="rust",
            )
            rows.append((portfolio.total_return(), portfolio.max_drawdown(), int(portfolio.trades.count())))
            # A portfolio refers to itself, so old ones would pile up and count against its memory.
            del portfolio
            gc.collect()
    Path(file).with_suffix(".json").write_text(json.dumps(sum(row[2] for row in rows)))


def main() -> None:
    import edgeproof as ep

    numba = numba_megabytes()
    with tempfile.TemporaryDirectory() as folder:
        file, homes = Path(folder, "year.parquet"), (Path(folder, str(number)) for number in itertools.count())
        ep.simulate_candles(365, seed=1, volatility_pct=48).to_frame().write_parquet(file)

        def command(workers: int, grid: dict[str, list[float]] = GRID) -> list[str]:
            """Each has a workspace of its own, so that none resumes."""
            flags = [f"--grid={name}={','.join(map(str, values))}" for name, values in grid.items()]
            options = [f"--data={file}", f"--home={next(homes)}", f"--workers={workers}", "--slippage-bps=0", "--json"]
            return ["-m", "edgeproof", "sweep", str(STRATEGY), *flags, *options]

        def measured(arguments: list[str]) -> tuple[float, float, float]:
            began = time.perf_counter()
            return *whole_process(arguments, rounds=1), time.perf_counter() - began

        times, memories, _ = zip(*(measured(command(1)) for _ in range(3)), strict=True)
        mine, memory = min(times), max(memories)
        (*_, one), (*_, two) = (measured(command(workers, LONG_GRID)) for workers in (1, 2))
        peer, peer_memory, _ = measured(["-m", "benchmarks.sweeps", str(file)])
        _, small_memory, _ = measured(command(1, GRID | {"fast": [10]}))
        result = subprocess.run([sys.executable, *command(1)], check=True, capture_output=True).stdout
        trades = sum(row["trades"] for row in json.loads(result)["ranking"]["rows"])
        peer_trades = json.loads(file.with_suffix(".json").read_text())
    agreement = "the same" if trades == peer_trades else "DIFFERENT"
    print(f"  {trades:,} trades, and {peer_trades:,} in vectorbt: {agreement}")
    report("Sweep against vectorbt's", f"{mine:.1f} s against {peer:.1f} s", peer / mine, least=6)
    shares = f"Numba takes {numba:.0f} MB of it, and vectorbt's process {peer_memory:.0f} MB"
    report("Its peak memory", shares, memory, most=round(MEGABYTES_BESIDE_NUMBA + numba), unit=" MB")
    report("Memory, 200 combinations against 40", f"40 take {small_memory:.0f} MB", memory / small_memory, most=1.1)
    clock = f"{two:.1f} s against {one:.1f} s on the clock, for {math.prod(map(len, LONG_GRID.values())):,}"
    report("Two workers against one", f"{clock} combinations", one / two, least=1.8)


if __name__ == "__main__":
    peer_sweep(sys.argv[1])
