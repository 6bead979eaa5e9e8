"""The range in which a backtest makes a forward record likely to stay, however often one looks.

After n days, the record's log return less n times the backtest's daily mean has the variance s² n (1 + n / N). The
second factor is the error of a mean of N days. The range is a multiple of its
root. That multiple comes from resampling both the backtest and a year after it, in runs of days, and taking the worst
day of each year.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from edgeproof.market.clock import Floats

YEAR = 365
FEWEST_DAYS, FEWEST_ACTIVE_DAYS = 60, 20

# The promise is 5% a year. The rest is kept for what no resampling can see, such as a kind of day that never came.
_RESAMPLED_FALSE_ALARMS = 0.015
# A year's volatility is the backtest's times a factor, whose logarithm has this spread.
_VOLATILITY_DOUBT = 0.2
# One day is far from normal, so the range starts as wide as if these days had passed.
_HEAD_START = 20
_RESAMPLES, _RUN_DAYS, _LONGEST_BACKTEST = 1000, 10, 3 * YEAR
_STILL = 1e-9


@dataclass(frozen=True)
class LikelyRange:
    """All amounts are log returns."""

    daily_mean: float
    width: float
    backtest_days: int

    @classmethod
    def of(cls, returns: Floats) -> Self | None:
        """From a backtest's daily returns. None if there are too few, or too few on which anything happened."""
        if len(returns) < FEWEST_DAYS or (np.abs(returns) > _STILL).sum() < FEWEST_ACTIVE_DAYS:
            return None
        return cls(float(returns.mean()), _width(returns), len(returns))

    def lines(self, record: Floats) -> tuple[Floats, Floats, Floats]:
        """The floor, the middle and the ceiling after each day. `record` is the cumulative return by then.

        Each year starts another range from where the record stands, or good years would hide a bad one. The record
        has to stay above the floors of them all, and is above the range only if it beats all their ceilings.
        """
        days = np.arange(1, len(record) + 1)
        middle, reach = self.daily_mean * days, self.width * _shape(days, self.backtest_days)
        floor, ceiling = middle - reach, middle + reach
        for start in range(YEAR, len(record), YEAR):
            base, left = record[start - 1] + self.daily_mean * days[:-start], reach[:-start]
            floor[start:] = np.maximum(floor[start:], base - left)
            ceiling[start:] = np.maximum(ceiling[start:], base + left)
        return floor, np.asarray(middle), ceiling

    def first_day_below(self, record: Floats) -> int | None:
        """Counted from 0."""
        below = record < self.lines(record)[0]
        return int(below.argmax()) if below.any() else None

    def days_to_notice(self, most: int = 10 * YEAR) -> int | None:
        """When a record that earns nothing would meet the floor. None if that takes more than `most` days."""
        day = self.first_day_below(np.zeros(most))
        return None if day is None else day + 1


def _shape(days: np.ndarray, backtest_days: int) -> Floats:
    return np.asarray(np.sqrt((days + _HEAD_START) * (1 + days / backtest_days)))


def _width(returns: Floats) -> float:
    rng, count = np.random.default_rng(0), min(len(returns), _LONGEST_BACKTEST)
    centred = (returns - returns.mean()).astype(np.float32)
    drawn = centred[_runs_of_days(rng, len(returns), count + YEAR)]
    past, future = drawn[:, :count], drawn[:, count:]
    future *= np.exp(_VOLATILITY_DOUBT * rng.standard_normal((_RESAMPLES, 1), np.float32))
    behind = np.cumsum(past.mean(axis=1, keepdims=True) - future, axis=1)
    worst = (behind / _shape(np.arange(1, YEAR + 1), count)).max(axis=1) / _spread(past)
    # The days that did come may have been the kind ones, so the range is never narrower than normal ones would need.
    multiple = max(float(np.quantile(worst, 1 - _RESAMPLED_FALSE_ALARMS)), 2.7)
    return multiple * float(_spread(centred[None])[0])


def _runs_of_days(rng: np.random.Generator, count: int, length: int) -> np.ndarray:
    runs = -(-length // _RUN_DAYS)
    days = rng.integers(count, size=(_RESAMPLES, runs, 1), dtype=np.int32) + np.arange(_RUN_DAYS, dtype=np.int32)
    return np.asarray(days.reshape(_RESAMPLES, -1)[:, :length] % count)


def _spread(rows: Floats) -> Floats:
    """What a day of each row adds to the spread of a long sum. Days that echo the last one raise it."""
    centred = rows - rows.mean(axis=1, keepdims=True)
    variance = np.maximum(np.square(centred).mean(axis=1), _STILL**2)
    likeness = np.clip((centred[:, 1:] * centred[:, :-1]).mean(axis=1) / variance, 0, 0.99)
    return np.asarray(np.sqrt(variance * (1 + likeness) / (1 - likeness)))
