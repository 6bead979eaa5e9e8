"""The one check for token prices that are probably wrong. `data check` and every run use it.

Tokens really do rise or collapse many times over, so only a spike that comes straight back, or a leap, is suspect.
"""

from bisect import bisect_left
from collections.abc import Collection, Iterable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edgeproof.market.candles.doubts import checked_warnings, is_checked, place, ratio_text, way_on
from edgeproof.market.clock import HOUR, Floats, time_column
from edgeproof.market.snapshots.series import Snapshots
from edgeproof.notices import Notice, abridged

# Ratios of prices: a spike, how near it comes back, and a rise from one snapshot to the next within an hour.
_SPIKE, _RETURN, _LEAP = 8, 1.5, 100


def suspect_prices(snapshots: Snapshots) -> pl.DataFrame:
    """The `time`, `token` and `ratio` to the price before, of every suspect row."""
    rows = snapshots.rows
    order = np.argsort(rows.token, kind="stable")
    token, price = rows.token[order], rows.fields["price_usd"][order]
    same = token[1:] == token[:-1]
    before = np.append(np.nan, np.where(same, price[:-1], np.nan))
    after = np.append(np.where(same, price[1:], np.nan), np.nan)
    found = np.flatnonzero(_is_suspect(before, price, after, snapshots.spacing))
    times = snapshots.times[np.searchsorted(snapshots.firsts, order[found], side="right") - 1]
    return _frame(times.tolist(), [rows.names[code] for code in token[found]], price[found] / before[found])


def suspect_fills(snapshots: Snapshots, fills: Iterable[tuple[int, str]], steps: int) -> pl.DataFrame:
    """The same for these times and tokens alone, on the first `steps` snapshots. It spares a sweep the sorting."""
    names, all_prices = snapshots.rows.names, snapshots.rows.fields["price_usd"]

    def price_at(step: int, code: int) -> float:
        if not 0 <= step < steps:
            return np.nan
        first = snapshots.firsts[step]
        matches = snapshots.rows.token[first : snapshots.firsts[step + 1]] == code
        return float(all_prices[first + row]) if matches[row := matches.argmax()] else np.nan

    listed = sorted(set(fills))
    at = np.searchsorted(snapshots.times, [time for time, _ in listed]).tolist()
    codes = [bisect_left(names, token) for _, token in listed]
    before, price, after = (
        np.array([price_at(step + shift, code) for step, code in zip(at, codes, strict=True)]) for shift in (-1, 0, 1)
    )
    found = np.flatnonzero(_is_suspect(before, price, after, snapshots.spacing))
    return _frame([listed[row][0] for row in found], [listed[row][1] for row in found], price[found] / before[found])


def price_warnings(suspects: pl.DataFrame, checked: Collection[str] = ()) -> list[Notice]:
    """`checked` is the setting `checked_prices`."""
    real, wrong = [], []
    for time, token, ratio in suspects.with_columns(pl.col("time").dt.epoch("ms")).iter_rows():
        if is_checked(token, time, checked):
            real.append(place(token, time))
        else:
            wrong.append((place(token, time), ratio))
    warnings = checked_warnings(real)
    if wrong:
        listed = abridged([f"{where} ({ratio_text(ratio)})" for where, ratio in wrong])
        text = f"Token prices that are probably wrong ({len(wrong):,}): {listed}. Any fill there is false."
        warnings.append(Notice("wild_snapshot_prices", f"{text} {way_on(wrong[0][0])}"))
    return warnings


def _is_suspect(before: Floats, price: Floats, after: Floats, spacing: int) -> NDArray[np.bool_]:
    with np.errstate(all="ignore"):
        move, back = np.log(price / before), np.log(after / before)
    spike = np.isfinite(move) & (np.abs(move) > np.log(_SPIKE)) & (np.abs(back) < np.log(_RETURN))
    leap = np.isfinite(move) & (move > np.log(_LEAP)) & (spacing <= HOUR)
    return np.asarray(spike | leap)


def _frame(times: list[int], tokens: list[str], ratios: Floats) -> pl.DataFrame:
    columns = [time_column("time", times), pl.Series("token", tokens, pl.String), pl.Series("ratio", ratios)]
    return pl.DataFrame(columns).sort("time", "token")
