"""How often the watch on an agent's edge raises a false alarm, and how long it takes to notice a lost edge.

The backtests run on the hourly candles in `history/spot` of the folder that EDGEPROOF_TEST_DATA names.
"""

import math
import os
from collections.abc import Callable

import numpy as np
from scipy.signal import lfilter

import edgeproof as ep
from benchmarks.measure import report
from benchmarks.verdicts import coins, flips
from edgeproof.agents.watching.backtest import daily_returns
from edgeproof.validation.statistics.drift import YEAR, LikelyRange

BACKTESTS, FUTURES, DAILY_SPREAD = 120, 12, 0.01
Draw = Callable[[np.random.Generator, tuple[int, int]], np.ndarray]


def fat(rng, shape):
    return rng.standard_t(3, shape) / math.sqrt(3)


def lasting(noise, likeness):
    """Its first days are dropped, so that it starts at its usual spread."""
    return lfilter([math.sqrt(1 - likeness**2)], [1, -likeness], noise)[:, 200:]


def following(likeness):
    return lambda rng, shape: lasting(rng.standard_normal((shape[0], shape[1] + 200)), likeness)


def stormy(rng, shape):
    return np.exp(0.4 * following(0.97)(rng, shape) - 0.16) * rng.standard_t(5, shape) / math.sqrt(5 / 3)


def rare_losses(rng, shape):
    return (0.05 - (rng.random(shape) < 0.05)) / math.sqrt(0.05 * 0.95) * 0.95 + 0.31 * rng.standard_normal(shape)


def sparse(rng, shape):
    return (rng.random(shape) < 0.2) * fat(rng, shape) / math.sqrt(0.2)


KINDS: dict[str, Draw] = {
    "Normal days": lambda rng, shape: rng.standard_normal(shape),
    "Fat tails": fat,
    "Calm and stormy months": stormy,
    "Days that follow one another": following(0.4),
    "A yield that wanders": following(0.9),
    "Small wins and rare large losses": rare_losses,
    "Trades on one day in five": sparse,
}


def alarm_days(draw: Draw, days: int, sharpe: float, later: Callable[[int], np.ndarray], backtests: int) -> np.ndarray:
    """The day of each alarm, or infinity. `later` gives the share of the edge that is left on each forward day."""
    rng, mean, found = np.random.default_rng(days), DAILY_SPREAD * sharpe / math.sqrt(YEAR), []
    for _ in range(backtests):
        if likely := LikelyRange.of(mean + DAILY_SPREAD * draw(rng, (1, days))[0]):
            futures = mean * later(4 * YEAR) + DAILY_SPREAD * draw(rng, (FUTURES, 4 * YEAR))
            found += [likely.first_day_below(record) for record in futures.cumsum(axis=1)]
    return np.array([math.inf if day is None else day + 1 for day in found])


def yearly_pct(days: np.ndarray, year: int) -> float:
    """Of the watches that were still quiet when that year began."""
    return 100 * float((days[days > (year - 1) * YEAR] <= year * YEAR).mean())


def simulated() -> None:
    for name, draw in KINDS.items():
        for days in (120, 365):
            found = alarm_days(draw, days, 2, np.ones, BACKTESTS)
            shares = [yearly_pct(found, year) for year in (1, 2, 3, 4)]
            measured = f"Years 1 to 4: {', '.join(f'{each:.1f}%' for each in shares)}, of {len(found):,} records."
            report(f"{name}, {days}-day backtest, false alarms", measured, max(shares), most=5, unit="%")


def lost_edges() -> None:
    print("  Days until half of the watches have noticed, and the share that has within a year (two-year backtests):")
    for sharpe in (1, 2, 3, 5, 8):
        cells = []
        for name, left in (("earns nothing", 0), ("loses what it used to earn", -1)):
            found = alarm_days(fat, 2 * YEAR, sharpe, lambda count, left=left: np.full(count, left), 40)
            median = np.quantile(found, 0.5, method="higher")
            days = f"{median:,.0f}" if median < math.inf else f"over {4 * YEAR:,}"
            cells.append(f"{name}: {days}, {yearly_pct(found, 1):.0f}%")
        print(f"    Sharpe ratio {sharpe}. It {'; it '.join(cells)}")


def real() -> None:
    """Coin flips have the same edge in every year: none, less their costs. The market's storms are real."""
    rng = np.random.default_rng(0)
    styles = {
        "held 6 hours": {},
        "held 3 days": {"minutes": 4320},
        "with a near target and a far stop": {"minutes": 4320, "take_profit_pct": 1, "stop_loss_pct": 8},
        "long only, held a day": {"minutes": 1440, "long_share": 1.0},
    }
    for name, params in styles.items():
        alarms = []
        for seed in range(60):
            candles = coins()[seed % len(coins())]
            run = ep.backtest(flips, candles, params={"seed": seed, **params}, check_look_ahead=False)
            marked, closed = daily_returns(run)
            for days in (120, 365):
                # Every other one runs backwards in time, so that calm years come before stormy ones as often as after.
                first = int(rng.integers(len(marked) - days - YEAR))
                own, booked = (each[:: 1 if seed % 20 < 10 else -1][first:] for each in (marked, closed))
                watches = [(LikelyRange.of(each[:days]), each[days : days + YEAR].cumsum()) for each in (own, booked)]
                if fell := [likely.first_day_below(record) is not None for likely, record in watches if likely]:
                    alarms.append(any(fell))
        measured = f"{sum(alarms)} of {len(alarms)} years, watching both equity and closed trades."
        report(f"Real candles, coin flips {name}, false alarms", measured, 100 * np.mean(alarms), most=5, unit="%")


def main() -> None:
    simulated()
    lost_edges()
    if "EDGEPROOF_TEST_DATA" in os.environ:
        real()
