"""An equity curve with no trades, from any backtester."""

import numpy as np
import polars as pl

from edgeproof.errors import InputError, NotEnoughDataError
from edgeproof.interop.results.opening import ResultFile
from edgeproof.interop.results.statement import FILLS, Statement
from edgeproof.market.clock import Floats, Times, iso
from edgeproof.market.tables.table import INDEX, Table

_TIMES = ("time", "timestamp", "datetime", "date", INDEX)
_EQUITIES = ("equity", "portfolio_value", "nav")
# vectorbt names its curve after the prices or the group that it was given.
_SERIES_NAMES = ("value", "close", "group")


def read(file: ResultFile) -> list[Statement] | None:
    table = next((table for table in file.tables if _equity_column(table)), None)
    if table is None:
        return None
    times, equity = equity_points(table)
    if not len(times):
        raise NotEnoughDataError(f"{table.name}: there are no rows. Give a curve with a row for each step.")
    if equity[0] <= 0:
        raise InputError(
            f"{table.name}: equity starts at {equity[0]:g}, so it has no return. "
            "If this is profit and loss, add the starting cash to every row."
        )
    statement = Statement(
        tool="An equity curve",
        trades=None,
        fills=pl.DataFrame(schema=FILLS),
        cash=float(equity[0]),
        curve=(times, equity),
        simulated=table.simulated,
    )
    return [statement]


def _equity_column(table: Table) -> str | None:
    return table.find(*_EQUITIES, *(_SERIES_NAMES if len(table.columns) == 2 else ()))


def equity_points(table: Table) -> tuple[Times, Floats]:
    """In order of time, with one point for each."""
    equity_name = _equity_column(table) or table.require(*_EQUITIES)
    time_name = table.find(*_TIMES, "open_time") or table.require(*_TIMES)
    rows = table.load([time_name, equity_name], required=[time_name, equity_name])
    if not len(rows):
        return np.empty(0, np.int64), np.empty(0)
    times, [equity] = rows.times(time_name), rows.floats(equity_name)
    order = np.argsort(times, kind="stable")
    times, equity = times[order], equity[order]

    repeated = np.append(False, np.diff(times) == 0)
    if (clashes := repeated & (equity != np.roll(equity, 1))).any():
        at = clashes.argmax()
        raise InputError(f"{rows.place(int(order[at]))}: {iso(times[at])} has two equities. Keep one row for a time.")
    if equity[0] > 0 and (ruined := equity <= 0).any() and equity[(at := ruined.argmax()) :].max() > 0:
        raise InputError(
            f"{rows.place(int(order[at]))}: equity falls to {equity[at]:g} and later recovers, which no account can. "
            "Delete the row if its value is missing, or else end the curve there."
        )
    return times[~repeated], equity[~repeated]
