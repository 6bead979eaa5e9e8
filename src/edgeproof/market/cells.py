"""What the text in a cell means. Each function gives null where it cannot tell, and never guesses."""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl

from edgeproof.market.clock import HOUR, MINUTE, SECOND

# From 1990 to 2100, a span narrow enough that a number's size gives away its unit.
_EPOCH_SECONDS = (631_152_000, 4_102_444_800)
_ISO_FORMATS = ("%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%d %H:%M:%S%.f%#z", "%Y-%m-%dT%H:%M:%S%.f", "%F %T%.f")
_MOMENT = (
    r"^(?:(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*[., ]+)?"
    r"(?<date>[0-9A-Z]+[-/., ]+[0-9A-Z]+[-/., ]+[0-9]{1,4}(?:ST|ND|RD|TH)?)"
    r"(?:[T_, ]+(?<hour>[01]?[0-9]|2[0-3])"
    r"(?::(?<minute>[0-5][0-9])(?::(?<second>[0-5][0-9])(?:[.,](?<fraction>[0-9]+))?)?)?"
    r"[- ]?(?<half>AM|PM)?"
    r" ?(?:Z|UTC|GMT)?(?:(?<sign>[-+])(?<hours>0?[0-9]|1[0-4])(?::?(?<minutes>[0-5][0-9]))?)?)?(?: UTC)?$"
)
_CLEAR_DATES = {
    r"\d{4}-\d\d?-\d\d?": "%Y-%m-%d",
    r"\d{4}-[A-Z]+-\d\d?": "%Y-%B-%d",
    r"\d\d?-[A-Z]+-\d{4}": "%d-%B-%Y",
    r"\d\d?-[A-Z]+-\d\d": "%d-%B-%y",
    r"[A-Z]+-\d\d?-\d{4}": "%B-%d-%Y",
}
_DATE_ORDERS = (
    {r"\d\d?-\d\d?-\d{4}": "%d-%m-%Y", r"\d\d?-\d\d?-\d\d": "%d-%m-%y"},
    {r"\d\d?-\d\d?-\d{4}": "%m-%d-%Y", r"\d\d?-\d\d?-\d\d": "%m-%d-%y"},
    {r"\d\d-\d\d-\d\d": "%y-%m-%d"},
)
_TRUTH = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), False),
}


def text(column: pl.Series) -> pl.Series:
    """The cells as trimmed text, with null for an empty one."""
    return column.cast(pl.String).str.strip_chars().replace("", None)


def booleans(column: pl.Series) -> pl.Series:
    return text(column).str.to_lowercase().replace_strict(_TRUTH, default=None, return_dtype=pl.Boolean)


def inferred(column: pl.Series) -> pl.Series:
    """Text as numbers or flags, if all of it is that."""
    if column.dtype != pl.String:
        return column
    words = text(column)
    readings = (plain_numbers(words), booleans(words), words)
    return next(values for values in readings if values.null_count() == words.null_count())


def plain_numbers(column: pl.Series) -> pl.Series:
    """Numbers as a program writes them."""
    is_plain = column.dtype.is_numeric() or column.dtype == pl.String
    return (column if is_plain else text(column)).cast(pl.Float64, strict=False)


def numbers(column: pl.Series, decimal: str) -> pl.Series:
    """Numbers as people write them, given the decimal mark. The other mark may group thousands."""
    group = "[,' ]" if decimal == "." else "[.' ]"
    whole = rf"(?:\d*|[1-9]\d{{0,2}}(?:{group}\d{{2,3}})*{group}\d{{3}})"
    cell = pl.first()
    tidy = cell.str.strip_chars("$€£¥ \xa0").str.replace_many(
        ["\xa0", "\u202f", "\u2009", "\u2019", "\u2212"], [" ", " ", " ", "'", "-"]
    )
    fits = cell.str.contains(rf"^[-+]?{whole}(?:[{decimal}]\d*)?(?:[eE][-+]?\d+)?$")
    plain = cell.str.replace_all(group, "").str.replace(",", ".", literal=True)
    frame = text(column).to_frame().select(tidy)
    return frame.select(pl.when(fits).then(plain.cast(pl.Float64, strict=False))).to_series()


def time_readings(column: pl.Series) -> Sequence[pl.Series]:
    """The column in UTC milliseconds: one reading, or one for each order of day, month and year."""
    if column.dtype in (pl.Datetime, pl.Date):
        return [column.dt.epoch("ms")]
    if column.dtype.is_numeric() and not (epochs := _epochs(column)).has_nulls():
        return [epochs]
    cells = text(column)
    whole = cells.cast(pl.Int64, strict=False)
    if not whole.has_nulls() and not (epochs := _epochs(whole)).has_nulls():
        return [epochs]
    if cells.str.contains(r"^\d{4}-").all():
        for layout in _ISO_FORMATS:
            if _iso(cells.head(1), layout).has_nulls():
                continue
            if not (times := _iso(cells, layout)).has_nulls():
                return [times]
    epochs = _epochs(whole).fill_null(_epochs(numbers(cells, ".").fill_null(numbers(cells, ","))))
    return [reading.fill_null(epochs) for reading in _spelt(cells)]


def _iso(cells: pl.Series, layout: str) -> pl.Series:
    return cells.str.to_datetime(layout, time_unit="ms", strict=False, cache=False).dt.epoch("ms")


def _epochs(column: pl.Series) -> pl.Series:
    """Each value has its own unit, since Binance moved from milliseconds to microseconds mid-history."""
    exact = column.dtype.is_integer()
    value = pl.first().cast(pl.Int64 if exact else pl.Float64, strict=False)
    low, high = _EPOCH_SECONDS

    def in_unit(per_second: int) -> pl.Expr:
        if not exact:
            ms = (value * (SECOND / per_second)).round().cast(pl.Int64, strict=False)
        else:
            ms = value * SECOND if per_second == 1 else value // (per_second // SECOND)
        return pl.when(value.is_between(low * per_second, high * per_second)).then(ms)

    return column.to_frame().select(pl.coalesce(in_unit(1000**power) for power in range(4))).to_series()


def _spelt(cells: pl.Series) -> list[pl.Series]:
    parts = (
        cells.str.to_uppercase()
        .str.replace_all(r"\s+", " ")
        .str.replace(r"^(\d{4})(\d\d)(\d\d)[T ]?(\d\d)(\d\d)(\d\d)(\D.*)?$", "$1-$2-$3 $4:$5:$6$7")
        .str.replace(r"^(\d{4})(\d\d)(\d\d)[T ]?(\d\d)(\d\d)(\D.*)?$", "$1-$2-$3 $4:$5$6")
        .str.replace(r"^(\d{4})(\d\d)(\d\d)([T ].*)?$", "$1-$2-$3$4")
        .str.extract_groups(_MOMENT)
        .struct.unnest()
        .with_columns(
            pl.col("date").str.replace_all(r"[-/., ]+", "-").str.replace(r"(\d)(?:ST|ND|RD|TH)", "$1"),
            pl.col("fraction").str.pad_end(3, "0").str.head(3),
        )
    )

    def part(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int64).fill_null(0)

    date, half = pl.col("date"), pl.col("half")
    hour = (
        pl.when(half.is_null())
        .then(part("hour"))
        .when(part("hour") <= 12)
        .then(part("hour") % 12 + 12 * (half == "PM").cast(pl.Int64))
    )
    sign = pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    offset = sign * (part("hours") * HOUR + part("minutes") * MINUTE)
    clock = hour * HOUR + part("minute") * MINUTE + part("second") * SECOND + part("fraction") - offset

    def day(layouts: dict[str, str]) -> pl.Expr:
        return pl.coalesce(
            pl.when(date.str.contains(f"^{shape}$")).then(date.str.to_date(layout, strict=False))
            for shape, layout in layouts.items()
        )

    return [parts.select(day(_CLEAR_DATES | order).dt.epoch("ms") + clock).to_series() for order in _DATE_ORDERS]
