"""What the columns of a table of candles mean, as exchanges and charting tools write them."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edgeproof.errors import InputError
from edgeproof.market.candles.checks import CandleRows, impossible
from edgeproof.market.candles.grid import evenly_spaced, opening_stamps
from edgeproof.market.candles.own_columns import may_hold_numbers, own_columns
from edgeproof.market.candles.series import PRICES, VALUES
from edgeproof.market.candles.store import stored_as
from edgeproof.market.clock import Floats, Times
from edgeproof.market.tables import cells
from edgeproof.market.tables.headers import positions
from edgeproof.market.tables.rows import Rows
from edgeproof.market.tables.table import INDEX, Table, reading_errors
from edgeproof.market.tables.text_files import ROW
from edgeproof.notices import Notice

# In order of preference.
_OPEN_TIMES = ("open_time", "time_open", "open_timestamp", "open_date", "start_time", "time_period_start")
_TIMES = (
    *("unix", "unix_time", "unix_timestamp", "epoch", "timestamp", "timestamp_ms", "timestamp_utc"),
    *("datetime", "datetime_utc", "time", "time_ms", "time_utc", "date", "date_utc", "ts", "t"),
    *(INDEX, "index_level_0"),
)
_CLOSE_TIMES = ("close_time", "time_close", "close_timestamp", "close_date", "end_time", "time_period_end")
_VOLUMES = ("volume", "vol", "v", "base_volume", "real_volume")
_TICK_VOLUMES = ("tick_volume", "tickvol")
_SYMBOLS = ("symbol", "ticker", "pair")
# Widths in which a time and VALUES come first: without volume, Bybit and freqtrade, Kraken, Binance.
# Eight is not among them, since Kraken's API puts an average price where the volume would be.
_HEADERLESS_WIDTHS = (5, 6, 7, 11, 12)
# Polars takes the last two for patterns.
_NO_NAME = re.compile(r"|\*|\^.*\$")
_TIME_OF_DAY = r"^\d\d?:\d\d"
_INTERVAL_OR_DATE = re.compile(
    r"(?:^|[-_ ,.]+)(?:\d+(?:s|m|min|h|d|w|mo)|[mhdw]\d\d?|daily|hourly|weekly|monthly|historical"
    r"|(?:\d\d[-_.]\d\d[-_.])?20\d\d(?:\d\d){0,2})(?:$|[-_ ,.])"
    r"|, \d+$|(?:(?<=usd)|(?<=usd[tc])|(?<=eur))_\d+(?:$|_)",
    re.IGNORECASE,
)


class LoadedRows(NamedTuple):
    """`own` has the whole table's other columns. They are kept apart, so that no fault in them costs a candle."""

    rows: Rows
    own: pl.DataFrame


def with_headings(table: Table) -> Table:
    """Names the columns of a table that has no header, by their order."""
    if table.has_header:
        return table
    names = ["time", *VALUES]
    if len(table.columns) in _HEADERLESS_WIDTHS[1:] and _is_time_of_day(table.frame.head(1).collect()[:, 2]):
        names.insert(0, "date")
    elif len(table.columns) not in _HEADERLESS_WIDTHS:
        return table
    renamed = dict(zip(table.columns, names, strict=False))
    headings = tuple(renamed.get(name, name) for name in table.columns)
    return replace(table, frame=table.frame.rename(renamed), headings=headings)


def rows_by_symbol(table: Table) -> dict[str, LoadedRows]:
    """Empty unless a column names the symbols."""
    if not (column := table.find(*_SYMBOLS)):
        return {}
    loaded = _load(table, column)
    groups = loaded.rows.split(column)
    # Two spellings of one symbol would each silently lack the other's rows.
    spellings: dict[str, str] = {}
    for symbol, rows in groups.items():
        if (first := spellings.setdefault(symbol.lower(), symbol)) != symbol:
            raise InputError(f"{rows.place(0)}: {symbol!r} is also written {first!r}. Use one spelling.")
    return {symbol: LoadedRows(rows, loaded.own) for symbol, rows in groups.items()}


def symbol_of(path: Path) -> str:
    """The name up to its interval or date. A file that is named only by those takes its folder's name."""
    names = (Path(path.name.removesuffix(".gz")).stem, *(folder.name for folder in path.resolve().parents))
    return next(filter(None, (_INTERVAL_OR_DATE.split(name)[0] for name in names)), path.stem)


def read_batch(table: Table, symbol: str, loaded: LoadedRows | None = None) -> CandleRows:
    rows, own = loaded or _load(table)
    volume, notes = _volume_column(table, rows, symbol)
    notes += _clock_notes(table, rows)
    rows = _with_whole_times(table, rows)
    if table.options.skip_bad_rows:
        rows = rows.readable(required=[_time_column(table)])
    time = _opening_times(table, rows)
    if not stored_as(table):
        time, moved = opening_stamps(time, table.name)
        notes += moved
    prices = _price_columns(table)
    arrays = rows.floats(*prices, *filter(None, [volume]), optional=True)
    if np.isnan(sum(each.sum() for each in arrays[:4])):
        rows, kept, absent = _with_prices(rows, prices, np.isnan(arrays[:4]))
        time, arrays = time[kept], [each[kept] for each in arrays]
        if absent:
            text = f"{table.name}: rows of {symbol} with no prices count as missing candles ({absent:,})."
            notes += (Notice("empty_candles", text),)
    if not volume:
        arrays.append(np.zeros(len(rows)))
    elif (unknown := np.isnan(arrays[4])).any():
        arrays[4] = np.where(unknown, 0, arrays[4])
        text = f"{table.name}: candles of {symbol} whose volume is unknown have a volume of 0 ({unknown.sum():,})."
        notes += (Notice("volume_unknown", text),)
    if table.path is None:
        # A frame may share memory with arrays that its owner goes on changing.
        time, arrays = time.copy(), [array.copy() for array in arrays]
    values = dict(zip(VALUES, arrays, strict=True))
    if table.options.skip_bad_rows and (bad := impossible(values)).any():
        rows = rows.without(pl.Series(bad))
        time, values = time[~bad], {name: column[~bad] for name, column in values.items()}
    notes += table.options.take_notes(table.name)
    _, interval = stored_as(table) or (None, None)
    own = own.drop(volume or [], strict=False)
    if "volume" in own:
        is_quote = volume and volume.startswith("volume_") and "quote_volume" not in own
        own = own.rename({"volume": "quote_volume"}) if is_quote else own.drop("volume")
    extra = _own_values(table, rows, own, values["close"])
    skip = table.options.skip_bad_rows
    return CandleRows(table.name, rows.place, time, values, notes, table.simulated, interval, extra, skip)


def _with_prices(rows: Rows, prices: list[str], unknown: NDArray[np.bool_]) -> tuple[Rows, NDArray[np.bool_], int]:
    """Also says which rows those are, and how many had no price at all. One that lacks only some is a bad row."""
    absent, lacking = np.logical_and.reduce(unknown), np.logical_or.reduce(unknown)
    present = replace(rows.where(pl.Series(~absent)), required=prices)
    if not rows.options.skip_bad_rows:
        present.floats(*prices)
    return present.without(pl.Series(lacking[~absent])), ~lacking, int(absent.sum())


def _own_values(table: Table, rows: Rows, own: pl.DataFrame, close: Floats) -> dict[str, Floats]:
    if own.width < 2:
        return {}
    if len(rows) < len(own):
        own = own[np.searchsorted(own[ROW].to_numpy(), rows.frame[ROW].to_numpy())]
    extra = own_columns(own.drop(ROW), rows.frame[_price_columns(table)[-1]], close)
    return extra if table.path else {name: values.copy() for name, values in extra.items()}


def _load(table: Table, *extra: str) -> LoadedRows:
    needed = [_time_column(table), *_price_columns(table), *extra]
    others = [table.find(*names) for names in (["date"], _CLOSE_TIMES, _VOLUMES, _TICK_VOLUMES)]
    volumes = [name for name in table.columns if name.startswith("volume_")]
    names, own = [*needed, *filter(None, others), *volumes], pl.DataFrame()
    # One reading serves both, since a lazy frame may order its rows anew each time. If it fails, `load` says why.
    with suppress(InputError), reading_errors(table.name):
        own_names = _own_names(table)
        frame = table.frame.select(*dict.fromkeys([ROW, *names, *own_names])).collect()
        table, own = replace(table, frame=frame.lazy()), frame.select(ROW, *own_names)
    return LoadedRows(table.load(names, required=[_time_column(table), *extra]), own)


def _own_names(table: Table) -> list[str]:
    """Other times and symbols are left out, since they would be taken for the real ones when the candles are saved."""
    taken = {ROW, *PRICES, *_price_columns(table), *positions(len(table.columns))}
    taken.update(table.find(name) or "" for name in (*_OPEN_TIMES, *_TIMES, *_CLOSE_TIMES, *_SYMBOLS))
    kinds = table.frame.collect_schema()
    return [
        name
        for name, count in Counter(table.columns).items()
        if count == 1 and name not in taken and not _NO_NAME.fullmatch(name) and may_hold_numbers(kinds[name])
    ]


def _time_column(table: Table) -> str:
    if column := table.find(*_OPEN_TIMES, *_TIMES):
        return column
    if closing := table.find(*_CLOSE_TIMES):
        raise _closing_times(table, closing)
    return table.require("time")


def _price_columns(table: Table) -> list[str]:
    spellings = {name: [name, name[0], f"{name}_price", f"price_{name}"] for name in PRICES}
    spellings["close"] += ["last", "price"]
    return [table.require(*names) for names in spellings.values()]


def _volume_column(table: Table, rows: Rows, symbol: str) -> tuple[str | None, tuple[Notice, ...]]:
    """Beside "Volume BTC", a plain "Volume" is in the quote currency, so the coin's own comes first."""
    if stored_as(table):
        return "volume", ()
    pair = symbol.lower()
    bases = [*re.findall(r"([a-z\d]+?)[-_/]?(?:usd|eur|gbp)", pair), re.split("[-_/]|(?<=.)(?:btc|eth)$", pair)[0]]
    volume, ticks = table.find(*(f"volume_{base}" for base in bases), *_VOLUMES), table.find(*_TICK_VOLUMES)
    if volume and (volume not in rows.frame.columns or _is_blank(rows.frame[volume])):
        volume = None
    if ticks and not (volume and cells.text(rows.frame[volume]).str.contains("[1-9]").any()):
        return ticks, (
            Notice("tick_volume", f"{table.name}: there is no traded volume, so the volume of {symbol} counts ticks."),
        )
    if not volume:
        near = next((name for name in table.columns if name.startswith("volume_")), None)
        mend = f" If {near!r} counts the coin itself, rename it 'volume'." if near else ""
        text = f"{table.name}: there is no 'volume' column with values, so the volume of {symbol} is 0.{mend}"
        return None, (Notice("no_volume", text),)
    return volume, ()


def _is_blank(column: pl.Series) -> bool:
    return all(cells.text(part).is_null().all() for part in (column.head(1), column))


def _is_time_of_day(column: pl.Series) -> bool:
    return cells.text(column.head(3)).str.contains(_TIME_OF_DAY).any()


def _clock_notes(table: Table, rows: Rows) -> tuple[Notice, ...]:
    dates = cells.text(rows.frame[table.find("date") or _time_column(table)].head(1))
    if table.options.timezone or not dates.str.contains(r"^\d{4}\.\d\d\.\d\d[ \d:]*$").any():
        return ()
    return (
        Notice(
            "broker_clock",
            f"{table.name}: its times were taken for UTC, but files in MetaTrader's form keep the broker's clock "
            "(Bybit's is UTC+3). State it with --timezone.",
        ),
    )


def _with_whole_times(table: Table, rows: Rows) -> Rows:
    column, date = _time_column(table), table.find("date")
    if not (date and column != date and _is_time_of_day(rows.frame[column])):
        return rows
    if table.options.skip_bad_rows:
        rows = rows.readable(required=[date])
    joined = pl.concat_str(rows.texts(date), rows.texts(column), separator=" ").alias(column)
    return replace(rows, frame=rows.frame.drop(date).with_columns(joined))


def _opening_times(table: Table, rows: Rows) -> Times:
    column = _time_column(table)
    time = rows.times(column, plausible=evenly_spaced)
    # A vague name such as "timestamp" may only repeat the closing time.
    if len(rows) and (closing := table.find(*_CLOSE_TIMES)):
        readings = cells.time_readings(rows.frame[closing].head(1), table.options)
        if any(reading[0] == time[0] for reading in readings):
            raise _closing_times(table, column)
    return time


def _closing_times(table: Table, column: str) -> InputError:
    return InputError(f"{table.name}: {column!r} says when each candle closed. Add its opening time as 'open_time'.")
