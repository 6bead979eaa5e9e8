"""How often a search with no edge ends in `better` or `adopt`, and how often a real edge among near copies is found.

The backtests run on the hourly candles in `history/spot` of the folder that EDGEPROOF_TEST_DATA names.
"""

import math
import os
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta
from functools import cache
from pathlib import Path

import numpy as np

import edgeproof as ep
from benchmarks.comparison import STEP_SIZE, STEPS, student
from benchmarks.measure import report, whole_process
from edgeproof.market.clock import HOUR
from edgeproof.trials.ledger import TrialLedger
from edgeproof.trials.record import TrialRecord
from edgeproof.validation.comparison import Comparison, decide
from edgeproof.validation.curves import Curve, read_curve
from edgeproof.validation.verdict.family import trial_of

FIRST_DAY, DAYS = date(2024, 1, 8), 120
LOOKS = 20
# What a searcher tries besides other entries. None of it is skill.
EDITS = {
    "Other entries": {},
    "Half size": {"size": 0.25},
    "Double size": {"size": 1.0},
    "Three times the leverage": {"leverage": 3},
    "A quarter of the entries": {"rate": 0.01},
    "Half the entries, held twice as long": {"rate": 0.02, "minutes": 720},
    "Shorts dropped": {"shorts": False},
    "All entries long": {"long_share": 1.0},
}


@ep.array_strategy(minutes=360, size=0.5)
def flips(candles: ep.Candles, seed: int = 0, rate: float = 0.04, long_share: float = 0.5, shorts: bool = True):
    """Coin flips that are drawn from each candle's own digits, so that the look-ahead check can pass them."""
    digits = candles.close.view(np.uint64) + candles.volume.view(np.uint64) + np.uint64(seed)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 0x9E3779B97F4A7C15)):
        digits = (digits ^ digits >> np.uint64(shift)) * np.uint64(factor)
    enters, is_long = (digits >> np.uint64(40)) < rate * 2**24, (digits >> np.uint64(16)) % 1000 < 1000 * long_share
    return enters * np.where(is_long, 1, -shorts)


@ep.array_strategy(minutes=360, size=0.5)
def forewarned(candles: ep.Candles, seed: int = 0, variant: int = 0, edge: float = 0.0):
    """A planted edge: it is told the true side of a share of its entries. Each copy redraws a twentieth of them."""
    draws, own = (np.random.default_rng([seed, *more]).random((3, len(candles))) for more in ([], [1, variant]))
    enters, side, told = np.where(np.random.default_rng([seed, 2, variant]).random(len(candles)) < 0.05, own, draws)
    is_long = np.where(told < edge, np.roll(candles.close, -6) > candles.close, side < 0.5)
    return (enters < 0.1) * np.where(is_long, 1, -1)


@cache
def coins() -> list[ep.Candles]:
    folder = Path(os.environ["EDGEPROOF_TEST_DATA"], "history", "spot")
    return [ep.read_candles(path) for path in sorted(folder.glob("*.parquet"))]


def market(number: int, periods: int = 1) -> tuple[ep.Candles, date]:
    """A coin, and the first of so many periods in a row."""
    rng = np.random.default_rng(number)
    return coins()[number % len(coins())], FIRST_DAY + timedelta(int(rng.integers(820 - periods * DAYS)))


def backtest(strategy, candles: ep.Candles, start: date, fee_bps: float = 10, **params) -> Curve:
    """The look-ahead check would take most of the time. Its warning is dropped, or every next step would be `keep`."""
    costs = {"fee_bps": fee_bps, "slippage_bps": fee_bps / 2}
    run = ep.backtest(strategy, candles, params=params, start=start, days=DAYS, check_look_ahead=False, **costs)
    return read_curve(replace(run, warnings=(), simulated=False), "")


def drawn(log_returns: np.ndarray) -> Curve:
    times = 1_750_000_000_000 // HOUR * HOUR + HOUR * np.arange(len(log_returns) + 1)
    return Curve("drawn", int(times[0]), times, np.exp(np.append(0, log_returns.cumsum())), simulated=True)


def judged_best(baseline: Curve, trials: list[TrialRecord], curve_of) -> tuple[Comparison, Comparison, Comparison]:
    """The best trial's verdict: with all of them in the ledger, with none counted, and with all declared."""
    best = curve_of(max(range(len(trials)), key=lambda at: trials[at].return_pct))
    with TrialLedger(None) as ledger:
        ledger.record_all(trials)
        [counted] = decide(baseline, [best], home=ledger)
    assert counted.trials == len(trials)
    return counted, decide(baseline, [best])[0], decide(baseline, [best], prior_trials=len(trials) - 1)[0]


def best_of(baseline: Curve, curves: list[Curve]) -> tuple[Comparison, Comparison, Comparison]:
    return judged_best(baseline, [trial_of(curve) for curve in curves], curves.__getitem__)


def drawn_searches(count: int, repetitions: int, *, likeness: float = 0, edge: float = 0) -> Iterator[tuple]:
    """Each trial's gain shares this part of its variance with the others'."""
    rng = np.random.default_rng(count)
    for _ in range(repetitions):
        common, own = student(rng, (1, STEPS)), rng.standard_normal((count, STEPS))
        gains = math.sqrt(likeness) * common + math.sqrt(1 - likeness) * own + edge / math.sqrt(STEPS)
        base = 2 * STEP_SIZE * rng.standard_normal(STEPS)
        yield best_of(drawn(base), [drawn(base + STEP_SIZE * row) for row in gains])


def real_searches(count: int, markets: int, each: int, pool: int) -> Iterator[tuple]:
    """Each search draws its baseline and its trials from a pool of backtests on one coin and period."""
    for number in range(markets):
        rng = np.random.default_rng(number)
        curves = [backtest(flips, *market(number), seed=pool * number + seed) for seed in range(pool)]
        trials = [trial_of(curve) for curve in curves]
        for _ in range(each):
            base, *picks = rng.choice(pool, count + 1, replace=False)
            yield judged_best(curves[base], [trials[at] for at in picks], [curves[at] for at in picks].__getitem__)


def real_copies(repetitions: int, edge: float) -> Iterator[tuple]:
    for seed in range(repetitions):
        copies = [backtest(forewarned, *market(seed), seed=seed, variant=at, edge=edge) for at in range(200)]
        yield best_of(backtest(forewarned, *market(seed), seed=10**6 + seed), copies)


def search_row(name: str, searches: Iterator[tuple]) -> None:
    counted, uncounted, declared = zip(*searches, strict=True)
    rates = [np.mean([each.verdict == "better" for each in results]) for results in (uncounted, declared, counted)]
    rates.append(np.mean([each.skill_verdict == "better" for each in counted]))
    cost = np.median([each.effective_trials for each in counted])
    print(f"  | {name} | {len(counted):,} | {' | '.join(f'{rate:.1%}' for rate in rates)} | {cost:,.0f} |")


def first_looks(histories: int, fee_bps: float) -> None:
    """Each edit as the first look, which has the lowest bar."""
    counts: Counter[tuple[str, str]] = Counter()
    for number in range(histories):
        baseline = backtest(flips, *market(number), fee_bps, seed=number)
        for name, edit in EDITS.items():
            fix = backtest(flips, *market(number), fee_bps, **{"seed": number} | (edit or {"seed": 10**6 + number}))
            [result] = decide(baseline, [fix], look=1)
            counts.update([(name, result.verdict), (name, result.next_step)])
    for name in EDITS:
        print(f"  | {name} | {counts[name, 'better'] / histories:.1%} | {counts[name, 'adopt'] / histories:.1%} |")


def questions(number: int) -> list[dict]:
    """Each is an edit, on the same entries or on others."""
    rng, edits = np.random.default_rng(number), list(EDITS.values())
    edited = [{"seed": number} | edit for edit in edits[1:]]
    others = range(len(edited), LOOKS)
    return edited + [{"seed": 10**6 + LOOKS * number + at} | edits[rng.integers(len(edits))] for at in others]


def searcher(number: int, fee_bps: float) -> list[Comparison]:
    """Tries 20 edits on one period, and asks about each on the next, the best first."""
    candles, start = market(number, periods=2)
    asked = sorted(questions(number), key=lambda edit: -backtest(flips, candles, start, fee_bps, **edit).equity[-1])
    baseline, *fixes = (
        backtest(flips, candles, start + timedelta(DAYS), fee_bps, **edit) for edit in ({"seed": number}, *asked)
    )
    return [decide(baseline, [fix], look=look)[0] for look, fix in enumerate(fixes, 1)]


def searcher_at_the_keyboard(number: int) -> list[Comparison]:
    """The same through `sweep`, `backtest` and `confirm`, with a sealed workspace and the look-ahead check."""
    candles, start = market(number, periods=2)
    first = int(np.searchsorted(candles.time, np.datetime64(start)))
    candles, current = candles[first : first + 2 * 24 * DAYS], flips.with_params({"seed": number})
    with tempfile.TemporaryDirectory() as home:
        with TrialLedger(home) as ledger:
            ledger.seal_from(int(candles.time[24 * DAYS].astype("datetime64[ms]").astype(np.int64)))
        seeds = range(10**7 + 30 * number, 10**7 + 30 * (number + 1))
        swept = ep.sweep(flips, candles, {"seed": seeds}, home=home, workers=1, check_look_ahead=False)
        asked = [dict(swept.ranking.rows[0].params), *questions(number)[: LOOKS - 1]]
        asked.sort(
            key=lambda edit: -ep.backtest(flips, candles, params=edit, home=home, check_look_ahead=False).return_pct
        )
        results = [ep.confirm(current, None, candles, params=edit, home=home) for edit in asked]
    assert not any(warning.code == "unchecked_signals" for result in results for warning in result.warnings)
    return results


def drawn_searcher(number: int) -> list[Comparison]:
    """Bare curves never lead to `adopt`, so only `better` says anything here."""
    gains = STEP_SIZE * student(np.random.default_rng(number), (LOOKS + 1, STEPS))
    return [decide(drawn(gains[0]), [drawn(gains[0] + gains[look])], look=look)[0] for look in range(1, LOOKS + 1)]


def searcher_row(name: str, histories: Iterator[list[Comparison]]) -> None:
    ends = [({each.verdict for each in results}, {each.next_step for each in results}) for results in histories]
    better, adopted = np.mean([("better" in verdicts, "adopt" in steps) for verdicts, steps in ends], axis=0)
    print(f"  | {name} | {len(ends):,} | {better:.1%} | {adopted:.1%} |")


def large_ledger() -> None:
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as home:
        candles = ep.simulate_candles(365, interval="1h")
        for seed in (0, 1):
            ep.save(run := ep.backtest(flips, candles, params={"seed": seed}), Path(home, str(seed)))
        record = TrialRecord.of_run(run, "sweep")
        walks = (0.01 * rng.standard_normal((10_000, len(record.growth)), np.float32)).cumsum(axis=1)
        with TrialLedger(home) as ledger:
            ledger.record_all([replace(record, key=str(at), growth=walk) for at, walk in enumerate(walks)])
        seconds, megabytes = whole_process(["-m", "edgeproof", "compare", f"{home}/0", f"{home}/1", "--home", home])
    report("`compare` with 10,000 trials in the ledger", "the whole process", seconds, most=3, unit=" s")
    report("Its peak memory", "the whole process", megabytes, most=500, unit=" MB")


def searches() -> None:
    print("  | Search | Repetitions | Not counted | Bonferroni | Ledger | Ledger, skill | Effective trials |")
    search_row("Best of 30, no edge, simulated returns", drawn_searches(30, 1000))
    search_row("Best of 1,000, no edge, simulated returns", drawn_searches(1000, 200))
    search_row("Best of 200 near copies, no edge, simulated returns", drawn_searches(200, 500, likeness=0.95))
    search_row("Edge of 3 errors, 200 near copies, simulated returns", drawn_searches(200, 200, likeness=0.95, edge=3))
    search_row("Best of 30, no edge, real candles", real_searches(30, markets=20, each=25, pool=300))
    search_row("Best of 1,000, no edge, real candles", real_searches(1000, markets=10, each=20, pool=1200))
    search_row("Planted edge, 200 near copies, real candles", real_copies(40, edge=0.4))


def searchers() -> None:
    for fee_bps in (10, 0):
        print(f"  | Edit, at a fee of {fee_bps} bps | Better | Adopt |")
        first_looks(200, fee_bps)
    print("  | Searcher | Histories | Any better | Any adopt |")
    searcher_row("Simulated returns", map(drawn_searcher, range(300)))
    for fee_bps in (10, 0):
        searcher_row(f"Real candles, a fee of {fee_bps} bps", (searcher(number, fee_bps) for number in range(100)))
    searcher_row("Real candles, through `sweep` and `confirm`", map(searcher_at_the_keyboard, range(200)))


def main() -> None:
    large_ledger()
    if "EDGEPROOF_TEST_DATA" not in os.environ:
        print("  The rest needs recorded candles. Name their folder in EDGEPROOF_TEST_DATA.")
        return
    searches()
    searchers()
