"""A backtest and a sweep of a freqtrade strategy on ten hourly coins, beside real freqtrade with no network.

The coins are those in EDGEPROOF_TEST_DATA, or else simulated ones.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import edgeproof as ep
from benchmarks.measure import report
from edgeproof.execution.kernel.compiling.compiled import compiled_advance
from edgeproof.validation.sweeps.cores import core_count
from tests.interop.freqtrade import real

COMBINATIONS = 500


def coins() -> dict[str, ep.Candles]:
    if not (folder := os.environ.get("EDGEPROOF_TEST_DATA")):
        print("  The coins are simulated.")
        return {f"C{seed}/USDT": ep.simulate_candles(850, seed=seed, interval="1h") for seed in range(10)}
    return {f"{file.stem}/USDT": ep.read_candles(file) for file in sorted(Path(folder, "history/spot").iterdir())}


def timed(job: Callable[[], Any]) -> tuple[float, float, Any]:
    """The seconds on the clock, the CPU seconds of the processes that it waited for, and what it gave."""
    before, began = os.times(), time.perf_counter()
    result = job()
    return time.perf_counter() - began, sum(os.times()[2:4]) - sum(before[2:4]), result


def edgeproof(*arguments: object) -> Any:
    command = [sys.executable, "-m", "edgeproof", *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def main() -> None:
    compiled_advance()
    with tempfile.TemporaryDirectory() as scratch:
        folder, cores, candles = Path(scratch), core_count(), coins()
        # Hyperopt writes its parameter file beside the strategy.
        strategy = f"{shutil.copy(Path(__file__).with_name('freqtrade_strategy.py'), folder)}:BandDip"
        data = real.write_data(folder / "data", candles)
        config = real.write_config(folder / "config.json", candles, max_open_trades=4)
        given = strategy, "--config", config, "--data", data, "--home", folder / "home"

        _, theirs, [result] = timed(partial(real.backtests, (strategy, config, data)))
        _, ours, run = timed(partial(edgeproof, "backtest", *given, "--fills", "freqtrade"))
        equity = f"It ends at {run['final_equity']:,.2f}, and freqtrade at {result['final_balance']:,.2f}."
        measured = f"{ours:.1f} s with the look-ahead check and both fills, against {theirs:.1f} s. {equity}"
        report("A backtest, as a whole process", measured, theirs / ours, least=2)

        ours, cpu, _ = timed(partial(edgeproof, "sweep", *given, "--sample", COMBINATIONS, "--workers", cores))
        flags = "--spaces", "buy", "sell", "--hyperopt-loss", "SharpeHyperOptLoss", "--job-workers", cores
        hyperopt = real.command("hyperopt", strategy, config, data, folder, *flags, "--disable-param-export")
        (folder / "hyperopt_results").mkdir()
        short, long = (timed(partial(real.run, [*hyperopt, "--epochs", str(each * cores)]))[0] for each in (1, 4))
        # Our start is counted, and its start is not, since so few epochs would make too much of it.
        our_rate, their_rate = COMBINATIONS / ours, 3 * cores / (long - short)
        measured = (
            f"{our_rate:.1f} combinations a second ({COMBINATIONS} in {ours:.0f} s on the clock, {cpu:.0f} s of CPU), "
            f"against {their_rate:.2f} epochs ({cores} in {short:.0f} s, and {4 * cores} in {long:.0f} s)."
        )
        report(f"A sweep on {cores} cores", measured, our_rate / their_rate, least=20)
