"""Tables of the funding rates of perps, with a row for each payment."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from edgeproof.errors import InputError
from edgeproof.market.clock import MINUTE, SECOND, Floats
from edgeproof.market.tables.distinct import distinct
from edgeproof.market.tables.rows import SKIP_ADVICE
from edgeproof.market.tables.table import INDEX, Table
from edgeproof.notices import Notice

# In order of preference.
_TIMES = (
    *("time", "funding_time", "funding_rate_timestamp", "calc_time", "timestamp", "datetime", "date"),
    *("time_utc", "date_utc", INDEX),
)
_SYMBOLS = ("symbol", "coin", "ticker", "pair", "inst_id", "contracts", "contract", "market")
_PERCENTAGES = ("funding_rate_(%)", "funding_rate(%)", "funding_rate_%", "rate_(%)", "rate_pct", "funding_rate_pct")
RATES = ("rate", "funding_rate", "last_funding_rate", *_PERCENTAGES)
# As in Binance's BTCUSDT-fundingRate-2025-06.csv, which has no column for it.
_NAMED_FILE = re.compile(r"(.+?)[-_ ]funding", re.IGNORECASE)
# Ten times the usual payment on the large exchanges.
_UNLIKELY_RATE = 0.001
# Exchanges cap a payment at a few percent, so more than this is a percentage written as a fraction.
_LARGEST_RATE = 0.1


class FundingTable:
    """A symbol's rows are checked only when they are asked for, so that a fault in another's is no obstacle."""

    def __init__(self, table: Table, symbol: str | None = None) -> None:
        """`symbol` names the market of a table that has no column for it."""
        self._time, self._rate = table.require(*_TIMES), table.require(*RATES)
        if not symbol and table.path and (named := _NAMED_FILE.match(table.path.name)) and named[1].isupper():
            symbol = named[1]
        column = table.find(*_SYMBOLS) if symbol else table.require(*_SYMBOLS)
        columns = self._time, self._rate, *filter(None, [column])
        # A percent sign, in the heading or in the cell, says the unit.
        self._scale = 0.01 if self._rate in _PERCENTAGES else 1.0
        if table.frame.collect_schema()[self._rate] == pl.String:
            fractions = pl.col(self._rate).str.replace(r"(\d)\s*%\s*$", "${1}e-2" if self._scale == 1 else "${1}")
            table = replace(table, frame=table.frame.with_columns(fractions))
        self._rows = table.load(columns, required=columns)
        self._symbols = self._rows.texts(column) if column else pl.repeat(symbol, len(self._rows), eager=True)
        self.symbols: list[str] = self._symbols.unique().sort().to_list()

    def payments(self, names: Mapping[str, str]) -> pl.DataFrame:
        """The sorted `symbol`, `time` and `rate` of the symbols in `names`, which says what to call each."""
        wanted = self._symbols.is_in(list(names))
        rows = self._rows.where(wanted)
        rate = self._scale * rows.floats(self._rate)[0]
        symbols = self._symbols.filter(wanted).replace_strict(names, return_dtype=pl.String)
        if (wild := pl.Series(np.abs(rate) > _LARGEST_RATE)).any():
            # If the others are percentages too, leaving out the largest would hide that.
            is_stray = 2 * wild.sum() <= len(rows) and not rate_warnings(rate)
            if not (is_stray and rows.options.skip_bad_rows):
                at = wild.arg_true()[0]
                mend = "Write 0.01% a payment as 0.0001, or with its percent sign."
                if is_stray:
                    mend += f" {SKIP_ADVICE}"
                raise InputError(f"{rows.place(at)}: rate {rate[at]:g} is too large. {mend}")
            rows, rate, symbols = rows.without(wild), rate[~wild.to_numpy()], symbols.filter(~wild)
        # Exchanges stamp a payment some milliseconds late, and two records of it must not both be paid.
        late = (times := rows.times(self._time)) % MINUTE
        times = times - np.where(late <= SECOND, late, 0)
        return distinct(rows, pl.DataFrame({"symbol": symbols, "time": times, "rate": rate}))


def rate_warnings(rates: Floats) -> list[Notice]:
    if not len(rates) or (typical := float(np.median(np.abs(rates)))) < _UNLIKELY_RATE:
        return []
    text = f"The typical funding rate is {typical:.2%} a payment, which is very high."
    return [Notice("unlikely_funding", f"{text} If the file gives percentages, divide them by 100.")]
