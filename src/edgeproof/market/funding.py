"""Tables of the funding rates of perps, with a row for each payment."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from edgeproof.errors import InputError
from edgeproof.market.clock import MINUTE, SECOND
from edgeproof.market.tables.distinct import distinct
from edgeproof.market.tables.table import INDEX, Table

# In order of preference.
_TIMES = ("time", "funding_time", "funding_rate_timestamp", "calc_time", "timestamp", "datetime", "date", INDEX)
_SYMBOLS = ("symbol", "coin", "ticker", "pair", "inst_id")
_RATES = ("rate", "funding_rate", "last_funding_rate")
# Exchanges cap a payment at a few percent, so more than this is a percentage written as a fraction.
_LARGEST_RATE = 0.1


class FundingTable:
    """A symbol's rows are checked only when they are asked for, so that a fault in another's is no obstacle."""

    def __init__(self, table: Table) -> None:
        self._time, symbol, self._rate = (table.require(*names) for names in (_TIMES, _SYMBOLS, _RATES))
        columns = self._time, symbol, self._rate
        self._rows = table.load(columns, required=columns)
        self._symbols = self._rows.texts(symbol)
        self.symbols: list[str] = self._symbols.unique().sort().to_list()

    def payments(self, names: Mapping[str, str]) -> pl.DataFrame:
        """The sorted `symbol`, `time` and `rate` of the symbols in `names`, which says what to call each."""
        wanted = self._symbols.is_in(list(names))
        rows = self._rows.where(wanted)
        (rate,) = rows.floats(self._rate)
        if len(wild := np.flatnonzero(np.abs(rate) > _LARGEST_RATE)):
            raise InputError(
                f"{rows.place(int(wild[0]))}: rate {rate[wild[0]]:g} is too large. Write 0.01% a payment as 0.0001."
            )
        # Exchanges stamp a payment some milliseconds late, and two records of it must not both be paid.
        late = (times := rows.times(self._time)) % MINUTE
        times = times - np.where(late <= SECOND, late, 0)
        symbols = self._symbols.filter(wanted).replace_strict(names, return_dtype=pl.String)
        return distinct(rows, pl.DataFrame({"symbol": symbols, "time": times, "rate": rate}))
