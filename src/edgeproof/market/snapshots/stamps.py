"""Gathers rows that a collector stamped one by one, or a little late, into the snapshots that it meant."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgeproof.market.clock import HOUR, MINUTE, SECOND, Times, interval_name
from edgeproof.market.snapshots.series import USUAL_SPACING
from edgeproof.notices import Notice

_ROUND_PERIODS = np.array(
    [
        *(SECOND * count for count in (1, 2, 5, 10, 15, 20, 30)),
        *(MINUTE * count for count in (1, 2, 3, 5, 10, 15, 20, 30)),
        *(HOUR * count for count in (1, 2, 3, 4, 6, 8, 12, 24)),
    ]
)
_SAMPLED_ROWS = 200_000


class Stamps(NamedTuple):
    time: Times
    notes: tuple[Notice, ...] = ()
    late: int = 0  # the most that a row was stamped after its snapshot's time
    early: int = 0


def aligned(time: Times, token: NDArray[np.int32]) -> Stamps:
    stamps = np.unique(time[np.append(True, time[1:] != time[:-1])])
    gaps = np.diff(stamps)
    is_clean = not (stamps % MINUTE).any() and (gaps >= USUAL_SPACING).all()
    if is_clean or not (period := _period(time, token)):
        return Stamps(time)

    # A round is one pass of the collector over its tokens.
    opens = np.append(True, 3 * gaps > period)
    firsts, lasts = stamps[opens], stamps[np.append(opens[1:], True)]
    rounds = np.searchsorted(firsts, time, side="right") - 1
    if not opens.all() and (2 * (lasts - firsts).max() > period or _asks_twice(rounds, token, time)):
        return Stamps(time, _ragged_notes(gaps, period))

    step = int(_ROUND_PERIODS[np.abs(np.log(_ROUND_PERIODS / period)).argmin()])
    nearest = (firsts + step // 2) // step * step
    is_near = np.abs(firsts - nearest) < min(step // 5, MINUTE)
    # Without a grid, a round is known when its last row is.
    meant = np.where(is_near, nearest, lasts) if is_near.mean() >= 0.9 else lasts
    late, early = max(int((lasts - meant).max()), 0), max(int((meant - firsts).max()), 0)
    if not late and not early:
        return Stamps(time)
    text = (
        f"The rows have {len(stamps):,} different stamps, which were taken as {len(meant):,} snapshots. "
        f"No row moved by more than {max(late, early) / SECOND:g} s."
    )
    return Stamps(meant[rounds], (Notice("stamps_aligned", text),), late, early)


def _period(time: Times, token: NDArray[np.int32]) -> int:
    """The usual time between two rows of one token, or 0."""
    sampled = token % (len(token) // _SAMPLED_ROWS + 1) == 0
    time, token = time[sampled], token[sampled]
    order = np.lexsort((time, token))
    steps = np.diff(time[order])[np.diff(token[order]) == 0]
    return int(np.quantile(steps[steps > 0], 0.5, method="lower")) if steps.any() else 0


def _asks_twice(rounds: NDArray[np.intp], token: NDArray[np.int32], time: Times) -> bool:
    keys = rounds * (int(token.max()) + 1) + token
    order = np.argsort(keys)
    return bool(np.diff(time[order])[np.diff(keys[order]) == 0].any())


def _ragged_notes(gaps: Times, period: int) -> tuple[Notice, ...]:
    if 2 * np.median(gaps) >= period:
        return ()
    usual = interval_name(max(round(period / SECOND), 1) * SECOND)
    text = (
        f"The stamps are ragged: a token has a row about every {usual}, but the rows do not share times. Each time is "
        "a snapshot, so tokens seem to vanish and results are false. Give all rows of one round the same time."
    )
    return (Notice("ragged_stamps", text),)
