"""What the text in a cell means. Each function gives null where it cannot tell, and never guesses."""

import re
from collections.abc import Iterable, Sequence

import polars as pl

from edgeproof.market.clock import DAY, HOUR, MINUTE, SECOND
from edgeproof.market.tables.file_options import FileOptions

# What vendors and spreadsheets write for a missing value.
NO_NUMBER = ("nan", "null", "none", "nil", "na", "n/a", "#n/a", "<na>", "\\n", "-", "--", "\u2013", "\u2014", "?")

# From 1990 to 2100, a span narrow enough that a number's size gives away its unit.
_EPOCH_SECONDS = (631_152_000, 4_102_444_800)
# A spreadsheet's number for 1 January 1970.
_SERIAL_EPOCH = 25_569
_SAMPLE = 200
_YEAR_FIRST = re.compile(r"\d{4}([-./])\d\d\1\d\d([T ])\d\d:\d\d(:\d\d)?(\.\d+)?(Z|[-+]\d\d:?\d\d)?")
_MOMENT = (
    r"^(?:(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*[., ]+)?"
    r"(?<date>[0-9A-Z]+[-/., ]+[0-9A-Z]+[-/., ]+[0-9]{1,4}(?:ST|ND|RD|TH)?)"
    r"(?:[T_, ]+(?<hour>[01]?[0-9]|2[0-3])"
    r"(?::(?<minute>[0-5][0-9])(?::(?<second>[0-5][0-9])(?:[.,](?<fraction>[0-9]+))?)?)?"
    r"[- ]?(?<half>AM|PM)?"
    r" ?(?<utc>Z|UTC|GMT)?(?:(?<sign>[-+])(?<hours>0?[0-9]|1[0-4])(?::?(?<minutes>[0-5][0-9]))?)?)?(?<named> UTC)?$"
)
_CLEAR_DATES = {
    r"\d{4}-\d\d?-\d\d?": "%Y-%m-%d",
    r"\d{4}-[A-Z]+-\d\d?": "%Y-%B-%d",
    r"\d\d?-[A-Z]+-\d{4}": "%d-%B-%Y",
    r"\d\d?-[A-Z]+-\d\d": "%d-%B-%y",
    r"[A-Z]+-\d\d?-\d{4}": "%B-%d-%Y",
}
_DATE_ORDERS = {
    "dmy": {r"\d\d?-\d\d?-\d{4}": "%d-%m-%Y", r"\d\d?-\d\d?-\d\d": "%d-%m-%y"},
    "mdy": {r"\d\d?-\d\d?-\d{4}": "%m-%d-%Y", r"\d\d?-\d\d?-\d\d": "%m-%d-%y"},
    "ymd": {r"\d\d-\d\d-\d\d": "%y-%m-%d"},
}
_SAYS_ZONE = re.compile(r"%[:#]*z|\+00:?00|Z$|UTC|GMT")
_TRUTH = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), False),
}


def text(column: pl.Series) -> pl.Series:
    """The cells as trimmed text, with null for an empty one."""
    return column.cast(pl.String).str.strip_chars().replace("", None)


def booleans(column: pl.Series) -> pl.Series:
    return text(column).str.to_lowercase().replace_strict(_TRUTH, default=None, return_dtype=pl.Boolean)


def is_missing(column: pl.Series) -> pl.Series:
    """Which cells are empty, or hold a placeholder."""
    if column.dtype.is_numeric():
        return column.cast(pl.Float64).is_nan().fill_null(True)
    return text(column).str.to_lowercase().is_in(NO_NUMBER).fill_null(True)


def decimal_mark(columns: Iterable[pl.Series]) -> str | None:
    """That of a file, if its columns of numbers show one mark and not the other. With no comma in it, None."""
    texts = [column for column in columns if column.dtype == pl.String]
    commas = [column.str.contains(",", literal=True) for column in texts]
    if not any(has.any() for has in commas):
        return None
    marks = set()
    for column, has in zip(texts, commas, strict=True):
        sample = pl.concat([column.head(_SAMPLE), column.filter(has).head(_SAMPLE)])
        sample = sample.filter(~is_missing(sample))
        point, comma = (numbers(sample, mark).count() for mark in ".,")
        if point != comma and 2 * max(point, comma) > len(sample):
            marks.add("." if point > comma else ",")
    return marks.pop() if len(marks) == 1 else None


def inferred(column: pl.Series, decimal: str | None = None) -> pl.Series:
    """Text as numbers or flags, if all of it is that. `decimal` is the file's mark."""
    if column.dtype != pl.String:
        return column
    words = text(column)
    filled = words.set(is_missing(words), None)
    plain = plain_numbers(words)
    if decimal != "," and plain.count() == words.count():
        return plain
    # Without the file's mark, a comma could be either.
    if decimal or not filled.str.contains(",", literal=True).any():
        sample = filled.drop_nulls().head(_SAMPLE)
        if not numbers(sample, decimal or ".").has_nulls():
            plain = numbers(filled, decimal or ".")
    for values in (plain, booleans(filled)):
        if values.count() >= filled.count() > 0:
            return values
    return words


def plain_numbers(column: pl.Series) -> pl.Series:
    """Numbers as a program writes them."""
    is_plain = column.dtype.is_numeric() or column.dtype == pl.String
    return (column if is_plain else text(column)).cast(pl.Float64, strict=False)


def numbers(column: pl.Series, decimal: str) -> pl.Series:
    """Numbers as people write them, given the decimal mark. The other mark may group thousands.

    Only a volume may be shortened, as in 1.2K: a price so rounded is no use, and elsewhere 5m may be minutes.
    """
    group = "[,' ]" if decimal == "." else "[.' ]"
    whole = rf"(?:\d*|[1-9]\d{{0,2}}(?:{group}\d{{2,3}})*{group}\d{{3}})"
    cell = pl.first()
    # Accountants put a loss in brackets, or its minus last.
    signed = cell.str.replace(r"^(\p{Sc}?)\s*\(\s*([^-+()]+?)\s*\)$", "-${1}${2}")
    signed = signed.str.replace(r"^([^-+]*\d)-$", "-${1}")
    if re.search(r"pct|percent|%", column.name):
        signed = signed.str.replace(r"\s*%$", "")
    bare = signed.str.replace(r"^([-+]?)(?:US)?\p{Sc}\s*|\s*\p{Sc}$", "${1}")
    if column.name.startswith("vol"):
        for suffix, power in (("K", 3), ("M", 6), ("B", 9)):
            bare = bare.str.replace(rf"(?i)\s?{suffix}$", f"e{power}")
    tidy = bare.str.replace_many(["\xa0", "\u202f", "\u2009", "\u2019", "\u2212"], [" ", " ", " ", "'", "-"])
    fits = cell.str.contains(rf"^[-+]?{whole}(?:[{decimal}]\d*)?(?:[eE][-+]?\d+)?$")
    plain = cell.str.replace_all(group, "").str.replace(",", ".", literal=True)
    frame = text(column).to_frame().select(tidy)
    return frame.select(pl.when(fits).then(plain.cast(pl.Float64, strict=False))).to_series()


def time_readings(column: pl.Series, options: FileOptions) -> Sequence[pl.Series]:
    """The column in UTC milliseconds: one reading, or one for each order of day, month and year."""
    if column.dtype in (pl.Datetime, pl.Date):
        times = column.dt.epoch("ms")
        return [times if getattr(column.dtype, "time_zone", None) else options.to_utc(times)]
    if options.date_format is None:
        return _readings(column, options, list(_DATE_ORDERS))
    stated = _laid_out(text(column), options.date_format, options)
    if stated.has_nulls() and options.date_order in _DATE_ORDERS:
        # The format need only settle the order. It may leave out the time of day, or be meant for another file.
        return [stated.fill_null(_readings(column, options, [options.date_order])[0])]
    return [stated]


def _readings(column: pl.Series, options: FileOptions, orders: Sequence[str]) -> list[pl.Series]:
    if column.dtype.is_numeric() and not (epochs := _epochs(column)).has_nulls():
        return [epochs]
    if (serial := _serial_dates(column)) is not None:
        return [options.to_utc(serial)]
    # What programs write is tried first, since the general way is far slower.
    cells = column.cast(pl.String)
    first = (cells[0] or "") if len(cells) else ""
    if first.isdigit() and not (times := _epochs(cells.cast(pl.Int64, strict=False))).has_nulls():
        return [times]
    if (layout := _layout_of(first)) and not (times := _laid_out(cells, layout, options)).has_nulls():
        return [times]
    cells = text(cells)
    written = numbers(cells, ".").fill_null(numbers(cells, ","))
    epochs = _epochs(cells.cast(pl.Int64, strict=False)).fill_null(_epochs(written))
    return [reading.fill_null(epochs) for reading in _spelt(cells, options, orders)]


def _serial_dates(column: pl.Series) -> pl.Series | None:
    """A spreadsheet's days since 1900, to the second, if most of a column with the name of a time is that."""
    low, high = (_SERIAL_EPOCH + seconds * SECOND / DAY for seconds in _EPOCH_SECONDS)
    if not re.search("time|date|_at$", column.name) or not len(column):
        return None
    for part in (column.head(_SAMPLE), column):
        days = plain_numbers(part)
        if days.has_nulls() and part.dtype == pl.String:
            days = days.fill_null(numbers(part, ","))
        fits = days.is_between(low, high).fill_null(False)
        if 2 * fits.sum() <= len(part):
            return None
    return ((days.set(~fits, None) - _SERIAL_EPOCH) * (DAY / SECOND)).round().cast(pl.Int64) * SECOND


def _layout_of(cell: str) -> str | None:
    """As literal as it can be, since Polars is quickest with a layout of fixed width."""
    if not (match := _YEAR_FIRST.fullmatch(cell)):
        return None
    mark, space, seconds, fraction, zone = match.groups("")
    zone = zone if zone in ("", "Z", "+00:00", "+0000") else "%#z"
    return f"%Y{mark}%m{mark}%d{space}%H:%M{seconds and ':%S'}{fraction and '%.f'}{zone}"


def _laid_out(cells: pl.Series, layout: str, options: FileOptions) -> pl.Series:
    times = cells.str.to_datetime(layout, time_unit="ms", strict=False, cache=False).dt.epoch("ms")
    # %Y takes a year of two digits for one in the first century.
    if (ancient := times < 0).any():
        times = times.set(ancient, None)
    return times if _SAYS_ZONE.search(layout) else options.to_utc(times)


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


def _spelt(cells: pl.Series, options: FileOptions, orders: Sequence[str]) -> list[pl.Series]:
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

    local = parts.select(pl.all_horizontal(pl.col("utc", "sign", "named").is_null())).to_series()
    readings = (parts.select(day(_CLEAR_DATES | _DATE_ORDERS[order]).dt.epoch("ms") + clock) for order in orders)
    return [options.to_utc(times).zip_with(local, times) for (times,) in readings]
