"""How often a token filter's or an engine's change with no skill in it is called skill, in whole backtests."""

import os
from collections import Counter
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from pathlib import Path
from zlib import crc32

import numpy as np
import polars as pl

import edgeproof as ep
from benchmarks.measure import report

REPETITIONS, TOKEN_DAYS, ENGINE_DAYS = 100, 4, 180
EDGE = "A filter on the planted edge"

Cases = Mapping[str, tuple[dict, dict]]  # what the baseline changes, and what the candidate does

TOKEN_CASES: Cases = {
    "Other random tokens": ({}, {"rank_by": "other_luck"}),
    "Half size": ({}, {"position_pct": 2.5}),
    "A random tenth of the tokens": ({}, {"filters": {"other_luck": {"max": 0.1}}}),
    EDGE: ({}, {"filters": {"smart_money_pct": {"min": 40}}}),
}
ENGINE_CASES: Cases = {
    "Other random coins": ({}, {"other": True}),
    "Half size": ({}, {"share": 0.5}),
    "A random quarter of the entries": ({}, {"kept": 0.25}),
    "Shorts dropped": ({"shorts": True}, {"shorts": True, "longs_only": True}),
}


def token_backtests(seed: int) -> Callable[[dict], ep.Run]:
    """Each token draws its luck once, so that a ranking by it knows nothing."""
    luck = {name: pl.col("token").hash(2 * seed + at) / 2.0**64 for at, name in enumerate(("luck", "other_luck"))}
    launches = ep.simulate_launches(TOKEN_DAYS, seed=seed, edge=True).with_columns(**luck)
    rules = {"kind": "token_filter", "rank_by": "luck", "position_pct": 5, "take_profit_pct": 30, "stop_loss_pct": 20}
    return lambda changes: ep.backtest(rules | changes, launches)


@ep.engine(needs=["perp"], every="1d")
def coin_flips(
    markets: ep.Markets,
    portfolio: ep.Portfolio,
    seed: int = 0,
    other: bool = False,
    share: float = 1.0,
    kept: float = 1.0,
    shorts: bool = False,
    longs_only: bool = False,
) -> list:
    """Each day, a coin flip decides whether it holds each perp."""
    coins, targets = markets.coins(1, perp=True), []
    for coin in coins:
        entry, keep, side = np.random.default_rng([seed, other, crc32(f"{coin}{markets.time}".encode())]).random(3)
        short = shorts and side < 0.5
        if entry < 0.5 and keep < kept and not (short and longs_only):
            targets.append(ep.perp(coin, "short" if short else "long", 90 * share / len(coins)))
    return targets


def engine_backtests(history: object, seed: int, start: datetime | None = None) -> Callable[[dict], ep.Run]:
    return lambda changes: ep.backtest(
        coin_flips, history, params={"seed": seed, **changes}, start=start, days=ENGINE_DAYS
    )


def measure(title: str, cases: Cases, backtests: Callable[[int], Callable[[dict], ep.Run]]) -> None:
    counts = Counter()
    for seed in range(REPETITIONS):
        sides = {str(changes): changes for pair in cases.values() for changes in pair}
        backtest = backtests(seed)
        runs = {name: backtest(changes) for name, changes in sides.items()}
        for case, (baseline, candidate) in cases.items():
            [result] = ep.compare(runs[str(baseline)], runs[str(candidate)], seed=seed)
            counts[case, "gain"] += result.verdict == "better"
            counts[case, "skill"] += result.skill_verdict == "better"
    print(f"  {title}: skill is `better`")
    for case in cases:
        skill, gain = (100 * counts[case, what] / REPETITIONS for what in ("skill", "gain"))
        others = f"{REPETITIONS} repetitions. The whole gain: {gain:.1f}%"
        if case == EDGE:
            print(f"    {case}: {skill:.2f}%. {others}")
        else:
            report(f"  {case}", others, skill, most=5, unit="%")


def main() -> None:
    measure(f"A token filter on {TOKEN_DAYS} days of simulated launches", TOKEN_CASES, token_backtests)
    if not (folder := os.environ.get("EDGEPROOF_TEST_DATA")):
        print("  Set EDGEPROOF_TEST_DATA to measure an engine on real perps.")
        return
    history = Path(folder, "history")
    first = pl.read_parquet(history / "perp" / "BTC.parquet")["time"].min() + timedelta(days=1)
    title = f"An engine on {ENGINE_DAYS} days of real perps"
    measure(title, ENGINE_CASES, lambda seed: engine_backtests(history, seed, first + timedelta(days=seed % 25)))
