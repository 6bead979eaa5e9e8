"""The candles that the user gave, found by the names that other tools use."""

from functools import cached_property

import numpy as np

from edgeproof.interop.results.currencies import coins_of, is_dollars
from edgeproof.market.candles.files import Data, read_markets
from edgeproof.market.candles.series import CandleColumns
from edgeproof.market.clock import Floats, Times
from edgeproof.market.symbols import find_symbol


class GivenCandles:
    """They are read when they are first needed, and then serve every file."""

    def __init__(self, data: "Data | None") -> None:
        self._data = data

    @cached_property
    def markets(self) -> dict[str, CandleColumns]:
        return {} if self._data is None else read_markets(self._data)

    def find(self, symbol: str) -> CandleColumns | None:
        """The candles of this pair. One dollar coin stands for another, and a lone coin is priced in dollars."""
        wanted = _pair(symbol)
        alike = [name for name in self.markets if _pair(name) == wanted]
        name = find_symbol(symbol, alike) or next(iter(alike), None)
        return None if name is None else self.markets[name]

    def rates(self, coin: str, quote: str, times: Times) -> Floats:
        """What `coin` was worth in `quote` at each time, or NaN where no candle says."""
        if coin == quote or (is_dollars(coin) and is_dollars(quote)):
            return np.ones(len(times))
        if columns := self.find(f"{coin}/{quote}"):
            rows = np.maximum(np.searchsorted(columns.time, times, side="right") - 1, 0)
            return np.where(
                (columns.time[rows] <= times) & (times < columns.close_time[rows]), columns.open[rows], np.nan
            )
        return np.full(len(times), np.nan)


def _pair(symbol: str) -> tuple[str, str | None]:
    base, quote = coins_of(symbol)
    return base, None if is_dollars(quote) else quote
