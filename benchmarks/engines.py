"""Each engine over 120 simulated days of 14 coins, 30 perps and 200 pools."""

import tempfile
from functools import partial
from pathlib import Path

import edgeproof as ep
from benchmarks.measure import cpu_seconds, report
from edgeproof.market.history.files import read_history
from edgeproof.market.simulation.history import as_files
from edgeproof.storage.atomic import write_together
from edgeproof.strategies.engines.strategy import ENGINES


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_together(Path(folder), as_files(ep.simulate_history(120, coins=14, perps=30, pools=200)))
        history = read_history(folder)
        runs = [partial(ep.backtest, {"kind": kind}, history, cash=10_000) for kind in ENGINES]
        loading, *seconds = cpu_seconds(partial(read_history, folder), *runs, rounds=5)
    allowed = max(3 * loading, 0.3)
    print(f"  Loading the history takes {loading:.3f} s, so an engine may take {allowed:.2f} s")
    for kind, run, taken in zip(ENGINES, runs, seconds, strict=True):
        report(
            f"{kind} over loading",
            f"{taken:.3f} s, {len(run().trades)} trades",
            taken / loading,
            most=allowed / loading,
        )
