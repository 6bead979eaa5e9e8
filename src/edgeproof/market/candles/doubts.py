"""The one check for candles that are possible, but probably wrong. `data check` and every run use it.

A real crash can be as wide as a broken price, so width alone decides only beyond what any market has done.
"""

import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from edgeproof.market.candles.series import CandleColumns
from edgeproof.market.clock import NEVER, Floats, Times, iso
from edgeproof.notices import Notice, abridged

# Ratios of prices. No smaller move is suspect. Wicks reached 4.6 on 2025-10-10, and a slipped decimal mark is 10.
_SMALLEST_MOVE, _SURE_JUMP, _SURE_WILD = 1.25, 4, 8
# In usual ranges of a candle.
_JUMP_RANGES, _WILD_RANGES = 10, 20
# A real move brings this many times the usual volume, or the usual range in a candle beside it.
_STIR = 3
_NEARBY = 50
_BLOCK = 256
_QUOTE_VOLUME = re.compile("vol|turnover")


class Suspect(NamedTuple):
    symbol: str
    time: int
    fault: str  # wild, jump or swapped_volume
    ratio: float


class CandleFills(NamedTuple):
    """The fills in one market. Each time lies in the candle that gave the fill."""

    columns: CandleColumns
    times: Times
    quantities: Floats


def suspects(columns: CandleColumns) -> list[Suspect]:
    return sorted([*_broken_prices(columns), *_swapped_volumes(columns)]) if len(columns) else []


def candle_warnings(
    markets: Iterable[CandleColumns],
    start: int = -NEVER,
    end: int = NEVER,
    was_held: Callable[[str, int, int], bool] = lambda symbol, opens, closes: False,
    checked: Collection[str] = (),
) -> list[Notice]:
    """Names the suspect candles that close by `end`. Those before `start` can only have misled indicators.

    `was_held` tells whether a run had a position or a fill in a candle. `checked` is the setting `checked_prices`.
    """
    inside: list[Suspect] = []
    earlier: list[Suspect] = []
    held, real = [], []
    for columns in markets:
        for each in suspects(columns.closed_by(end)):
            closes, is_price = each.time + columns.interval, each.fault != "swapped_volume"
            if is_price and is_checked(each.symbol, each.time, checked):
                real.append(place(each.symbol, each.time))
            elif closes <= start:
                earlier.append(each)
            else:
                inside.append(each)
                if is_price and was_held(each.symbol, each.time, closes):
                    held.append(place(each.symbol, each.time))
    warnings = checked_warnings(real)
    if held:
        text = f"The result rests on prices that are probably wrong, where it had a position or a fill ({len(held):,})"
        warnings.append(Notice("held_at_suspect_price", f"{text}: {abridged(held)}. {way_on(held[0])}"))
    if wild := [each for each in inside if each.fault == "wild"]:
        text = f"Candles with a price that is probably wrong ({len(wild):,}): {_listed(wild)}."
        warnings.append(Notice("wild_candles", f"{text} Any fill or value there is false. Check another source."))
    if jumps := [each for each in inside if each.fault == "jump"]:
        text = (
            f"Candles that open far from the last close ({len(jumps):,}): {_listed(jumps)}. After a redenomination, "
            "or where two markets were joined, the gain or loss is false. Rescale one side, or use --start or --end."
        )
        warnings.append(Notice("price_jumps", text))
    if swapped := [each for each in inside if each.fault == "swapped_volume"]:
        times = [each.time for each in swapped]
        text = (
            f"{abridged(sorted({each.symbol for each in swapped}))}: the coin's volume and the quote currency's have "
            f"changed places in {len(swapped):,} candles, from {iso(min(times))} to {iso(max(times))}. "
            "Swap them back before you use volume."
        )
        warnings.append(Notice("swapped_volume", text))
    if earlier:
        listed = abridged([place(each.symbol, each.time) for each in reversed(earlier)])
        text = f"Suspect candles before the start, which may mislead indicators ({len(earlier):,}): {listed}."
        warnings.append(Notice("suspect_warm_up", text))
    return warnings


def place(symbol: str, time: int) -> str:
    return f"{symbol} at {iso(time)}"


def is_checked(symbol: str, time: int, checked: Collection[str]) -> bool:
    return symbol in checked or place(symbol, time) in checked


def way_on(example: str) -> str:
    return (
        "Mend the data, or leave those dates out. If another source shows that a move was real, list it in "
        f"edgeproof.toml, as in checked_prices = [{json.dumps(example)}], and run again."
    )


def checked_warnings(places: Sequence[str]) -> list[Notice]:
    text = f"Suspect prices that checked_prices says are real ({len(places):,}): {abridged(places)}."
    return [Notice("checked_prices", text)] if places else []


def fill_warnings(markets: Iterable[CandleFills]) -> list[Notice]:
    """Counts the fills that their candles' volume does not support."""
    empty: list[str] = []
    large: list[str] = []
    total = empty_count = moving = large_count = 0
    for columns, times, quantities in markets:
        total += len(times)
        rows = np.searchsorted(columns.time, times, side="right") - 1
        volume = columns.volume[rows]
        if len(idle := rows[volume == 0]) and columns.volume.any():
            empty.append(f"{columns.symbol} at {iso(columns.time[idle.min()])}")
            empty_count += len(idle)
            moving += int((columns.high[idle] > columns.low[idle]).sum())
        counts_coins = not columns.simulated and all(note.code != "tick_volume" for note in columns.notes)
        if counts_coins and len(over := rows[(volume > 0) & (quantities > volume)]):
            large.append(f"{columns.symbol} at {iso(columns.time[over.min()])}")
            large_count += len(over)
    warnings = []
    if empty:
        text = (
            f"Fills on candles with no volume: {empty_count:,} of {total:,}, first in {abridged(empty)}. "
            "If nothing traded there, the price is stale and no such fill was to be had."
        )
        if moving:
            text += f" The price moved in {moving:,} of them, so there the vendor may only have left the volume out."
        warnings.append(Notice("fills_without_volume", text))
    if large:
        text = (
            f"Fills larger than their candle's whole volume: {large_count:,} of {total:,}, first in {abridged(large)}. "
            "Such an order would have moved the price, or not filled. Trade less, or check that volume counts coins."
        )
        warnings.append(Notice("fills_over_volume", text))
    return warnings


def _listed(found: Sequence[Suspect]) -> str:
    """The worst first."""
    worst = sorted(found, key=lambda each: -abs(np.log(each.ratio)))
    return abridged([f"{place(each.symbol, each.time)} ({ratio_text(each.ratio)})" for each in worst])


def ratio_text(ratio: float) -> str:
    factor = max(ratio, 1 / ratio)
    return f"{factor:,.{0 if factor >= 9.95 else 1}f} times {'higher' if ratio > 1 else 'lower'}"


def _moves_far(columns: CandleColumns) -> bool:
    """Whether any block of candles, with the one before it, spans a large move. Most minutes are ruled out so."""
    starts = np.arange(0, len(columns), _BLOCK)
    before = columns.close[np.maximum(starts - 1, 0)]
    high = np.maximum(np.maximum.reduceat(columns.high, starts), before)
    return bool((high > _SMALLEST_MOVE * np.minimum(np.minimum.reduceat(columns.low, starts), before)).any())


def _broken_prices(columns: CandleColumns) -> Iterator[Suspect]:
    if not _moves_far(columns):
        return
    spans, steps = columns.high / columns.low, columns.open[1:] / columns.close[:-1]
    wide = np.flatnonzero(spans > _SMALLEST_MOVE)
    leaps = np.flatnonzero((steps > _SMALLEST_MOVE) | (steps < 1 / _SMALLEST_MOVE)) + 1
    if not len(wide) and not len(leaps):
        return
    # A thin market has flat candles, and moves only between them.
    moves = np.log(spans) + np.append(0, np.abs(np.log(steps)))
    usual = _usual(moves) if np.count_nonzero(moves) > 2 * (len(wide) + len(leaps)) else _usual(np.log(spans))
    wild = {int(at): ratio for at in wide if (ratio := _wild_ratio(columns, int(at), usual))}

    # A price may drift further over a gap.
    waited = (columns.time[leaps] - columns.time[leaps - 1]) / columns.interval
    leaps = leaps[np.abs(np.log(steps[leaps - 1])) > np.minimum(_JUMP_RANGES * usual * waited**0.5, np.log(_SURE_JUMP))]
    jumps = {int(at): float(steps[at - 1]) for at in leaps if at not in wild and at - 1 not in wild}
    for at in list(jumps):
        # One that the next candle takes back is a single wrong row.
        if at in jumps and abs(np.log(jumps[at] * jumps.get(at + 1, 1))) < abs(np.log(jumps[at])) / 2:
            wild[at] = jumps.pop(at)
            del jumps[at + 1]
    for fault, found in (("wild", wild), ("jump", jumps)):
        yield from (Suspect(columns.symbol, int(columns.time[at]), fault, ratio) for at, ratio in found.items())


def _usual(values: Floats) -> float:
    """The lower median of those above zero, so that among a few candles a broken one does not set the scale."""
    return float(np.quantile(values[values > 0], 0.5, method="lower")) if values.any() else 0.0


def _wild_ratio(columns: CandleColumns, at: int, usual: float) -> float | None:
    """The widest of a candle's body and wicks, unless it may be real."""
    open_, close = columns.open[at], columns.close[at]
    parts = (close / open_, columns.high[at] / max(open_, close), columns.low[at] / min(open_, close))
    ratio = float(max(parts, key=lambda part: abs(np.log(part))))
    if (size := abs(np.log(ratio))) > np.log(_SURE_WILD):
        return ratio
    if size <= max(_WILD_RANGES * usual, np.log(_SMALLEST_MOVE)):
        return None
    beside = [row for row in (at - 1, at + 1) if 0 <= row < len(columns)]
    is_stormy = (np.log(columns.high[beside] / columns.low[beside]) > _STIR * usual).any()
    is_busy = columns.volume[at] > _STIR * _usual(columns.volume[max(at - _NEARBY, 0) : at + _NEARBY])
    # Volume is the better witness, where there is any.
    return None if (is_busy if columns.volume[at] else is_stormy) else ratio


def _swapped_volumes(columns: CandleColumns) -> Iterator[Suspect]:
    """The quote currency's volume over the coin's is the mean price. Swapped, it is one over that."""
    for name, other in columns.extra.items():
        if not _QUOTE_VOLUME.search(name):
            continue
        rows = np.flatnonzero((other > 0) & (columns.volume > 0))
        mean, low, high = other[rows] / columns.volume[rows], columns.low[rows] / 1.1, columns.high[rows] * 1.1
        right, inverse = ((low <= price) & (price <= high) for price in (mean, 1 / mean))
        # Another column of volume, such as a moving average, fits only now and then.
        if len(rows) and (right | inverse).mean() > 0.8:
            for at in rows[inverse & ~right]:
                yield Suspect(columns.symbol, int(columns.time[at]), "swapped_volume", columns.volume[at] / other[at])
            return
