"""The columns of snapshots: which they must have, what each may hold, and their values as arrays."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from edgeproof.errors import InputError, unknown_name
from edgeproof.market.clock import Floats
from edgeproof.market.snapshots.series import FieldKind, Tokens
from edgeproof.market.tables import cells
from edgeproof.market.tables.rows import Rows
from edgeproof.market.tables.table import Table

COST_FIELDS = ("price_usd", "depth_usd", "fee_bps", "tax_bps")
BUILT_IN: dict[str, FieldKind] = {
    **dict.fromkeys(COST_FIELDS, "number"),
    **dict.fromkeys(("sellable", "active", "simulated"), "flag"),
}
REQUIRED = ("time", "token", "price_usd")
TICKER = "symbol"
_KIND_WORDS = {"number": "numbers", "flag": "true or false", "text": "text"}
# Past these, a quantity or a value could overflow.
_SANE_PRICES = (1e-100, 1e100)


def check_columns(tables: Sequence[Table], fields: Mapping[str, FieldKind]) -> None:
    known = dict.fromkeys(column for table in tables for column in table.columns)
    for table in tables:
        for name in REQUIRED:
            if name not in table.columns:
                raise InputError(
                    f"{table.name}: there is no {name!r} column. Snapshots need {', '.join(REQUIRED)}; "
                    f"this has {', '.join(table.headings):.300}."
                )
    for name, kind in fields.items():
        if name not in known:
            raise InputError(f"{tables[0].name}: {unknown_name('column', name, known)}")
        if name in BUILT_IN and kind != BUILT_IN[name]:
            raise _wrong_kind(tables[0].name, name, _KIND_WORDS[BUILT_IN[name]], kind)


def _wrong_kind(place: str, name: str, holds: str, kind: FieldKind) -> InputError:
    return InputError(
        f"{place}: the column {name!r} holds {holds}, but the rules treat it as {_KIND_WORDS[kind]}. "
        "Use min, max and rank_by on numbers, and equals or one_of with values like the column's own."
    )


def typed_columns(part: Rows, kinds: Mapping[str, FieldKind]) -> pl.DataFrame:
    """A file's numbers, flags and tickers. A column that it lacks is unknown."""
    stored = part.frame
    present = {name: kind for name, kind in kinds.items() if name in stored and stored[name].null_count() < len(part)}
    for name, kind in present.items():
        column = stored[name]
        if column.dtype == pl.Boolean:
            holds, fits = "true or false", kind == "flag"
        elif column.dtype.is_numeric():
            holds, fits = "numbers", kind != "text"
        elif column.dtype.is_temporal():
            holds, fits = "times", False
        else:
            sample = cells.text(column.drop_nulls().head(100)).drop_nulls()
            wordy = len(sample) and sample.str.contains(r"(?i)\d.?$|^[-+]?(nan|inf|null|none|n/?a)").not_().all()
            holds, fits = "text", kind != "number" or not wordy
        if not fits:
            raise _wrong_kind(part.place(0), name, holds, kind)
    numbers = [name for name, kind in present.items() if kind == "number"]
    columns = dict(zip(numbers, part.measures(*numbers), strict=True))
    columns |= {name: part.booleans(name, optional=True) for name, kind in present.items() if kind == "flag"}
    if TICKER in stored:
        columns[TICKER] = stored[TICKER].cast(pl.String)
    types = {name: pl.Float64 if kind == "number" else pl.Boolean for name, kind in kinds.items() if kind != "text"}
    return pl.DataFrame(
        {
            name: columns[name] if name in columns else pl.repeat(None, len(part), dtype=dtype, eager=True)
            for name, dtype in {**types, TICKER: pl.String}.items()
        }
    )


def encoded_column(parts: Sequence[Rows], name: str, *, optional: bool) -> tuple[Any, list[str]]:
    """A text column as places in its sorted values, with -1 for an empty cell."""
    categories = pl.Categorical(pl.Categories.random())
    column = pl.concat(
        part.frame[name].cast(pl.String).cast(categories)
        if name in part.frame
        else pl.repeat(None, len(part), dtype=categories, eager=True)
        for part in parts
    )
    # Trimming each distinct value once is far quicker than trimming every row.
    distinct = column.drop_nulls().unique()
    texts = cells.text(distinct)
    labels = texts.drop_nulls().unique().sort()
    places = np.full(int(distinct.to_physical().to_numpy().max(initial=0)) + 2, -1, np.int32)
    places[distinct.to_physical().to_numpy()] = (texts.rank("dense").cast(pl.Int32) - 1).fill_null(-1).to_numpy()
    if not optional and (column.has_nulls() or texts.has_nulls()):
        for part in parts:
            part.texts(name)
    return places.take(column.to_physical().fill_null(len(places) - 1).to_numpy()), labels.to_list()


def token_rows(
    parts: Sequence[Rows], frame: pl.DataFrame, token: Any, names: list[str], fields: Mapping[str, FieldKind]
) -> tuple[Tokens, Any]:
    """The rows as arrays, and which of them have a price, depth or cost that cannot be true."""
    price, depth, fee, tax = map(pl.col, COST_FIELDS)
    sane = (
        (price.is_between(*_SANE_PRICES) | (price == 0) | price.is_null())
        & (depth.is_between(0, _SANE_PRICES[1]) | depth.is_null())
        & ((fee >= 0) & ~fee.is_infinite()).fill_null(True)
        & ((tax >= 0) & ~tax.is_infinite()).fill_null(True)
    )
    can_trade = (price > 0).fill_null(False) & (depth > 0).fill_null(True) & pl.col("sellable").fill_null(True)
    masks = frame.lazy().select(bad=~sane, tradable=sane & can_trade, active=pl.col("active").fill_null(True)).collect()
    bad, tradable, active = (column.to_numpy() for column in masks)

    values: dict[str, Floats] = {}
    labels: dict[str, list[Any]] = {}
    for name, kind in {**dict.fromkeys(COST_FIELDS, "number"), **fields}.items():
        if kind == "text":
            places, labels[name] = encoded_column(parts, name, optional=True)
            values[name] = np.where(places < 0, np.nan, places)
            continue
        numbers = frame[name].cast(pl.Float64).to_numpy()
        values[name] = np.where(infinite, np.nan, numbers) if (infinite := np.isinf(numbers)).any() else numbers
        if kind == "flag":
            labels[name] = [False, True]
    return Tokens(names, token, active, tradable, values, labels), bad
