"""How often signal quality finds an edge in simulated launches: python -m benchmarks.token_quality [SEEDS]"""

import sys

import numpy as np

import edgeproof as ep
from edgeproof.market.simulation.launches import simulate_launches

DAYS = 4
# A rarer filter averages fewer tokens in a sample, so its returns are more skewed.
THRESHOLDS_PCT = (20, 40, 60)


def intervals(seed: int, *, edge: bool) -> list[tuple[float | None, float | None]]:
    launches = simulate_launches(DAYS, seed=seed, edge=edge)
    found = []
    for least in THRESHOLDS_PCT:
        rules = {"kind": "token_filter", "rank_by": "volume_1h_usd", "filters": {"smart_money_pct": {"min": least}}}
        quality = ep.backtest(rules, launches).figures["signal_quality"]
        found.append((quality["interval_low_pct"], quality["interval_high_pct"]))
    return found


def main(seeds: int = 200) -> None:
    print(f"  {seeds} seeds of {DAYS} days. Where the 95% interval lies; with no edge, each side should be about 2.5%.")
    for edge in (False, True):
        bounds = np.array([intervals(seed, edge=edge) for seed in range(seeds)], dtype=float)
        above, below = (bounds[..., 0] > 0).mean(axis=0), (bounds[..., 1] < 0).mean(axis=0)
        for least, up, down in zip(THRESHOLDS_PCT, above, below, strict=True):
            name = "planted edge" if edge else "no edge"
            print(f"  {name}, smart_money_pct at least {least}: above 0 in {up:.1%}, below 0 in {down:.1%}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]))
