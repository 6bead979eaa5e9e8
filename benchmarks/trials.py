"""What the ledger of trials costs: to record a backtest, to record a sweep, and to read 10,000 trials."""

import tempfile
import time
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import edgeproof as ep
from benchmarks.measure import cpu_seconds, report
from edgeproof.trials.ledger import TrialLedger, seal_of
from edgeproof.trials.record import TrialRecord, coarse_clock
from edgeproof.validation.sweeps.recording import TrialRecorder

STRATEGY = Path(__file__).parents[1] / "examples" / "cross.py"
GRID = {"fast": range(10, 50, 4), "slow": range(60, 160, 10), "take_profit_pct": range(1, 9)}


def main() -> None:
    candles = ep.simulate_candles(1000, interval="1h")
    run = ep.backtest(STRATEGY, ep.simulate_candles(365))
    longest = TrialRecord.of_run(ep.backtest(STRATEGY, candles), "backtest")
    with tempfile.TemporaryDirectory() as home:
        with TrialLedger(home) as ledger:
            ledger.record_all([replace(longest, key=str(number)) for number in range(10_000)])

        def record() -> None:
            seal_of(home)
            with TrialLedger(home) as ledger:
                ledger.record(replace(run, kind=f"signal {time.time_ns()}"), "backtest")

        def read() -> None:
            with TrialLedger(home) as ledger:
                found = ledger.counted("signal", longest.start, longest.end, True)
            found.returns_on(coarse_clock(longest.start, longest.end, longest.step))

        began = time.perf_counter()
        cpu_seconds(record, rounds=20)
        waited = (time.perf_counter() - began) / 20
        recording, reading = cpu_seconds(record, read, rounds=5)
    on_the_clock = f"{1000 * waited:.1f} ms on the clock, with the disk"
    report("Recording a year of minutes beside 10,000 trials", on_the_clock, 1000 * recording, most=50, unit=" ms")
    report("Reading 10,000 trials of 1,000 returns", "", reading, most=1, unit=" s")

    spent, real = [], TrialRecorder.record

    def timed(*given: object) -> None:
        began = time.process_time()
        real(*given)
        spent.append(time.process_time() - began)

    with tempfile.TemporaryDirectory() as home, patch.object(TrialRecorder, "record", timed):
        [whole] = cpu_seconds(lambda: ep.sweep(STRATEGY, candles, GRID, workers=1, home=home), rounds=1)
    measured = f"{sum(spent):.2f} s of {whole:.2f} s"
    report(
        "The ledger's share of 800 combinations on hourly candles",
        measured,
        100 * sum(spent) / whole,
        most=10,
        unit="%",
    )
