"""The price step that freqtrade's backtest takes a market to have had."""

from weakref import WeakKeyDictionary

import numpy as np

from edgeproof.market.candles.series import PRICES, CandleColumns
from edgeproof.market.clock import Floats, month_numbers

_DIGITS = 14
_known: WeakKeyDictionary[CandleColumns, Floats] = WeakKeyDictionary()


def steps_in_one(columns: CandleColumns) -> Floats:
    """For an entry after each candle: 100 if the prices of its month have two decimals, and so on. Zero if unknown."""
    if columns not in _known:
        prices = np.column_stack([getattr(columns, name) for name in PRICES])
        months, firsts = np.unique(month_numbers(columns.time), return_index=True)
        scales = [0.0]
        for month in np.split(prices, firsts[1:]):
            decimals = _decimals(month.ravel())
            scales.append(10.0**decimals if decimals else scales[-1])
        _known[columns] = np.array(scales)[months.searchsorted(month_numbers(columns.close_time), side="right")]
    return _known[columns]


def _decimals(prices: Floats) -> int:
    """The most that any of them has, within its first 14 digits."""
    half_digit, decimals = 10.0 ** (np.floor(np.log10(prices)) + 1 - _DIGITS) / 2, 0
    while decimals < 2 * _DIGITS and (np.abs(prices - prices.round(decimals)) > half_digit).any():
        decimals += 1
    return decimals
