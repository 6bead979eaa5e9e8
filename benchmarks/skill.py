"""How often a change with no skill in it is called skill, and how often a real edge is found, in whole backtests."""

import os
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from zlib import crc32

import numpy as np

import edgeproof as ep
from benchmarks.measure import report
from edgeproof.market.candles.series import CandleColumns
from edgeproof.market.clock import DAY, HOUR, to_datetime
from edgeproof.market.simulation.candles import SIMULATION_START

REPETITIONS, REAL_REPETITIONS, DAYS, COINS = 200, 100, 365, 10
EDGE = "A filter that drops 6% of the losers"
RISING = "More exposure in a rising market"  # with no costs, which would outweigh the rise

# What the baseline changes in `coin_flips`, and what the candidate does.
CASES = {
    "Other random entries": ({}, {"other": True}),
    "Half size": ({}, {"share": 0.5}),
    "A random quarter of the entries": ({}, {"kept": 0.25}),
    RISING: ({"free": True}, {"free": True, "rate": 0.95}),
    "Shorts dropped": ({"shorts": True, "rate": 0.95}, {"shorts": True, "rate": 0.95, "longs_only": True}),
    "Tight stops for wide ones": ({"stop_pct": 8.0}, {"stop_pct": 1.0}),
    "Leverage of 3 dropped": ({"times": 3.0}, {}),
    EDGE: ({}, {"losers_dropped": 0.06}),
}


@ep.array_strategy(minutes=23 * 60)
def coin_flips(
    candles: ep.Candles,
    seed: int = 0,
    coins: int = COINS,
    other: bool = False,
    rate: float = 0.5,
    kept: float = 1.0,
    share: float = 1.0,
    shorts: bool = False,
    longs_only: bool = False,
    stop_pct: float = 0.0,
    times: float = 0.0,
    losers_dropped: float = 0.0,
) -> ep.Signals:
    """Once a day, at an hour of its own, each coin may be bought for 23 hours. `losers_dropped` uses the future."""
    close, random = candles.close, np.random.default_rng([seed, other, crc32(candles.symbol.encode())])
    entry, keep, side, drop = random.random((4, len(close)))
    enter = (np.arange(len(close)) % 24 == random.integers(24)) & (entry < rate) & (keep < kept)
    enter &= ~((np.roll(close, -23) < close) & (drop < losers_dropped))
    short = shorts & (side < 0.5)
    return ep.Signals(
        enter_long=enter & ~short,
        enter_short=enter & short & (not longs_only),
        stop_loss=close * (1 - stop_pct / 100) if stop_pct else None,
        size=0.9 * share / coins,
        leverage=times or None,
    )


def random_walks(seed: int, days: int = DAYS, coins: int = COINS, yearly_drift: float = 1.0) -> list[ep.Candles]:
    """Coins that rise and move together, in which no timing can pay.

    Highs and lows are those of a Brownian bridge, so a stop that fills at its price gains and loses nothing.
    """
    random, hours = np.random.default_rng(seed), 24 * days
    spread = 0.007 * np.exp(np.repeat(random.normal(0, 0.35, days), 24)) * np.sqrt(3 / random.chisquare(5, hours))
    shocks = 0.8 * random.standard_normal(hours) + 0.6 * random.standard_normal((coins, hours))
    moves = spread * shocks - spread**2 / 2 + yearly_drift / (24 * 365)
    close = 100 * np.exp(moves.cumsum(axis=1))
    open_ = np.insert(close[:, :-1], 0, 100, axis=1)
    up, down = np.sqrt(moves**2 + 2 * spread**2 * random.exponential(size=(2, coins, hours)))
    bars = zip(open_, open_ * np.exp((moves + up) / 2), open_ * np.exp((moves - down) / 2), close, strict=True)
    time = SIMULATION_START + HOUR * np.arange(hours)
    return [
        ep.Candles(CandleColumns(f"COIN{coin}", HOUR, time, *bar, np.full(hours, 1e9), simulated=True))
        for coin, bar in enumerate(bars)
    ]


def verdicts(
    market: Callable[[int], tuple[list[ep.Candles], dict]],
    repetitions: int,
    cases: Iterable[str] = CASES,
    *,
    as_curves: bool = False,
) -> Counter:
    """How often each case had a `better` gain and `better` skill, and the latter from the equity curves alone."""
    counts = Counter()
    for seed in range(repetitions):
        (candles, period), runs = market(seed), {}
        for case in cases:
            for params in CASES[case]:
                if str(params) not in runs:
                    own = {"seed": seed, "coins": len(candles), **params}
                    settings = {"fee_bps": 0, "slippage_bps": 0, **period} if own.pop("free", False) else period
                    runs[str(params)] = ep.backtest(coin_flips, candles, params=own, check_look_ahead=False, **settings)
            baseline, candidate = (runs[str(params)] for params in CASES[case])
            [result] = ep.compare(baseline, candidate, seed=seed)
            counts[case, "gain"] += result.verdict == "better"
            counts[case, "skill"] += result.skill_verdict == "better"
            if as_curves:
                [result] = ep.compare(baseline.equity, candidate.equity, seed=seed)
                counts[case, "curves"] += result.skill_verdict == "better"
    return counts


def show(counts: Counter, repetitions: int) -> None:
    for case in dict.fromkeys(case for case, _ in counts):
        skill, gain, curves = (100 * counts[case, what] / repetitions for what in ("skill", "gain", "curves"))
        others = f"{repetitions} repetitions. The whole gain: {gain:.1f}%"
        others += f". Skill from the curves alone: {curves:.1f}%" if (case, "curves") in counts else ""
        if case == EDGE:
            print(f"    {case}: {skill:.2f}%. {others}")
        else:
            report(f"  {case}", others, skill, most=5, unit="%")


def main() -> None:
    print(f"  Skill is `better`, in {DAYS} days of {COINS} simulated coins")
    show(verdicts(lambda seed: (random_walks(seed), {}), REPETITIONS), REPETITIONS)
    if not (folder := os.environ.get("EDGEPROOF_TEST_DATA")):
        print("  Set EDGEPROOF_TEST_DATA to measure the same on real candles.")
        return
    real = [ep.read_candles(path) for path in sorted(Path(folder, "history", "spot").glob("*.parquet"))]
    first, last = real[0].time[[0, -1]].astype(np.int64).tolist()

    def window(seed: int) -> tuple[list[ep.Candles], dict]:
        day = int(np.random.default_rng(seed).integers((last - first) // DAY - DAYS))
        return real, {"start": to_datetime(first + day * DAY), "days": DAYS}

    print(f"  In a random {DAYS} days of {len(real)} real coins")
    show(
        verdicts(window, REAL_REPETITIONS, [case for case in CASES if case != RISING], as_curves=True), REAL_REPETITIONS
    )
    print(f"  In their first {DAYS} days, when they rose")
    period = {"start": to_datetime(first), "days": DAYS}
    show(verdicts(lambda _: (real, period), REAL_REPETITIONS, [RISING], as_curves=True), REAL_REPETITIONS)
