"""Loaded rows, whose columns become times, numbers and booleans or are refused by their place."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import polars as pl

from edgeproof.errors import InputError
from edgeproof.market.clock import Floats, Times
from edgeproof.market.tables import cells
from edgeproof.market.tables.file_options import FileOptions
from edgeproof.market.tables.text_files import ROW

_TIME_NAME = re.compile(r"time|date|unix|epoch|_at$|^(?:ts?|index)$")
_LABELS = ("token", "symbol", "ticker", "pair", "coin", "market", "pool", "name", "id")
_NOT_FINITE = ("inf", "-inf", "true", "false")

SKIP_ADVICE = "--skip-bad-rows leaves such rows out."


@dataclass(frozen=True, eq=False)
class Rows:
    """With `optional`, an empty cell is allowed. A cell that cannot be read never is."""

    frame: pl.DataFrame
    locate: Callable[[int], str]
    name: str = "the frame"
    options: FileOptions = field(default_factory=FileOptions)
    decimal: str | None = None  # the mark of the whole file, where it shows one
    required: Collection[str] = ()  # the columns in which an empty cell makes a bad row

    def __len__(self) -> int:
        return self.frame.height

    def place(self, at: int) -> str:
        """Such as "btc.csv, line 12". It may read the file again, so keep it for errors."""
        return self.locate(self.frame[ROW][at])

    def where(self, kept: pl.Series) -> Self:
        return replace(self, frame=self.frame.filter(kept))

    def without(self, bad: pl.Series) -> Self:
        """Leaves out bad rows, and counts them."""
        if not bad.any():
            return self
        if 2 * bad.sum() > len(self):
            raise InputError(
                f"{self.place(bad.arg_true()[0])}: most rows are bad, from this one on, which is too many to skip. "
                "Check the columns. Without --skip-bad-rows, the message says what is wrong."
            )
        self.options.skipped.setdefault(self.name, set()).update(self.frame[ROW].filter(bad))
        return self.where(~bad)

    def readable(self, required: Collection[str] = ()) -> Self:
        """Without the rows that spoil a column of times or of numbers, or that leave a required one empty."""
        bad = pl.repeat(False, len(self), eager=True)
        for column in self.frame.drop(ROW):
            needed = column.name in required or column.name == "time"
            written = cells.text(column)
            empty = written.is_null()
            if column.name not in _LABELS and 2 * (fine := self._readable_cells(column)).sum() > (~empty).sum():
                allowed = empty | written.str.to_lowercase().is_in([*cells.NO_NUMBER, *_NOT_FINITE])
                bad |= ~fine if needed else ~fine & ~allowed
            elif needed:
                bad |= empty
        return self.without(bad)

    def _readable_cells(self, column: pl.Series) -> pl.Series:
        if _TIME_NAME.search(column.name):
            times = min(cells.time_readings(column, self._options_for(column.name)), key=pl.Series.null_count)
            if 2 * times.count() > column.count():
                return times.is_not_null()
        numbers = cells.plain_numbers(column)
        if column.dtype == pl.String and numbers.has_nulls():
            numbers = numbers.fill_null(cells.numbers(column, ".")).fill_null(cells.numbers(column, ","))
        return numbers.is_finite().fill_null(False)

    def split(self, name: str) -> dict[str, Self]:
        """The rows of each value in a column."""
        if self.frame[name].n_unique() == 1:
            return {replace(self, frame=self.frame.head(1)).texts(name)[0]: self}
        groups = self.frame.with_columns(self.texts(name)).partition_by(name, as_dict=True)
        return {str(key): replace(self, frame=frame) for (key,), frame in groups.items()}

    def texts(self, name: str, *, optional: bool = False) -> pl.Series:
        values = cells.text(self.frame[name])
        self._require(name, values.is_not_null(), "", optional)
        return values

    def inferred(self, name: str) -> pl.Series:
        """A column of unknown meaning: numbers with the file's decimal mark, or flags, or else text."""
        return cells.inferred(self.frame[name], self.decimal)

    def booleans(self, name: str, *, optional: bool = False) -> pl.Series:
        if self.frame[name].dtype == pl.Boolean and optional:
            return self.frame[name]
        values = cells.booleans(self.frame[name])
        self._require(name, values.is_not_null(), "is not true or false. Write one of those.", optional)
        return values

    def times(self, name: str, *, plausible: Callable[[Times], bool] = lambda times: False) -> Times:
        """UTC milliseconds. Of day first and month first, one is taken if it alone fits or is `plausible`."""
        options = self._options_for(name)
        readings = sorted(cells.time_readings(self.frame[name], options), key=pl.Series.null_count)
        if readings[0].has_nulls():
            self._refuse_times(name, readings[0], options)
        best, *others = [readings[0], *(each for each in readings[1:] if not each.has_nulls())]
        if rivals := [other for other in others if not other.equals(best)]:
            likely = [each for each in (best, *rivals) if plausible(each.to_numpy())]
            if not likely or not all(each.equals(likely[0]) for each in likely):
                mend = "Say which with --date-format, such as '%d/%m/%Y' or '%m/%d/%Y'."
                self._require(name, best == rivals[0], f"is ambiguous: the day or the month may be first. {mend}")
            best = likely[0]
        return best.to_numpy()

    def _options_for(self, name: str) -> FileOptions:
        return replace(self.options, timezone=None) if "utc" in name else self.options

    def _refuse_times(self, name: str, times: pl.Series, options: FileOptions) -> None:
        spelt = min(cells.time_readings(self.frame[name], replace(options, timezone=None)), key=pl.Series.null_count)
        mend = "Write times like 2025-06-01T12:00:00Z or as Unix seconds, or describe them with --date-format."
        if options.date_format:
            mend = f"Correct it, or the format {options.date_format!r}."
        problem = f"is not a time. {mend}"
        if 2 * spelt.null_count() <= len(self):
            problem += " If the row is a footer, a total, a note or a row of units, delete it."
        self._require(name, spelt.is_not_null(), problem, skippable=True)
        self._require(
            name,
            times.is_not_null(),
            f"is skipped or repeated in {options.timezone} when daylight saving starts or ends. Add its offset, "
            "as in +02:00. If the file's clock never changes, give --timezone a fixed one, such as UTC+2.",
            skippable=True,
        )

    def floats(self, *names: str, optional: bool = False) -> list[Floats]:
        """Finite numbers, and NaN where empty. Ask for columns together: they share one decimal mark."""
        columns = self._numbers(names)
        for name, values in columns.items():
            self._require_numbers(name, values.is_finite().fill_null(False), optional)
        return [values.to_numpy() for values in columns.values()]

    def measures(self, *names: str) -> list[pl.Series]:
        """Like `floats`, for readers that tell an empty cell (null) from a NaN or an infinity."""
        columns = self._numbers(names)
        for name, values in columns.items():
            if values.null_count() > self.frame[name].null_count():
                plain = cells.plain_numbers(self.frame[name])
                columns[name] = values.zip_with(plain.is_finite().fill_null(True), plain)
                self._require_numbers(name, columns[name].is_not_null(), optional=True)
        return list(columns.values())

    def _numbers(self, names: Sequence[str]) -> dict[str, pl.Series]:
        columns = {name: cells.plain_numbers(self.frame[name]) for name in names}
        texts = [name for name in names if self.frame[name].dtype == pl.String]
        if self.decimal == "," or any(columns[name].null_count() > self.frame[name].null_count() for name in texts):
            columns |= self._written_numbers(texts)
        return columns

    def _require_numbers(self, name: str, fine: pl.Series, optional: bool) -> None:
        if optional and not fine.all():
            fine |= cells.is_missing(self.frame[name])
        self._require(name, fine, "is not a finite number. Correct it.", optional, skippable=True)

    def _written_numbers(self, names: list[str]) -> dict[str, pl.Series]:
        """Reads with the decimal mark that fits the most cells, and refuses if both fit as well."""
        point, comma = ({name: cells.numbers(self.frame[name], mark) for name in names} for mark in ".,")
        lead = sum(comma[name].null_count() - point[name].null_count() for name in names)
        if lead == 0 and self.decimal:
            lead = 1 if self.decimal == "." else -1
        if lead == 0:
            for name in names:
                clear = (point[name] == comma[name]).fill_null(True)
                clear |= ~self.frame[name].str.contains(",", literal=True).fill_null(False)
                problem = "is ambiguous: the comma may mark decimals or thousands. Write it like 1234.5."
                self._require(name, clear, problem)
        best, other, mark = (point, comma, "point") if lead >= 0 else (comma, point, "comma")
        for name in names:
            problem = f"does not fit the decimal {mark} of the other numbers. Write them all alike."
            self._require(name, best[name].is_not_null() | other[name].is_null(), problem)
        return best

    def _require(
        self, name: str, fine: pl.Series, problem: str, optional: bool = False, *, skippable: bool = False
    ) -> None:
        if fine.all():
            return
        written = cells.text(self.frame[name])
        wrong = ~fine & written.is_not_null() if optional else ~fine
        if not wrong.any():
            return
        at = wrong.arg_true()[0]
        if written[at] is None:
            fault, skippable = "is empty. Fill it in.", name in (*self.required, "time")
            if wrong.sum() == 1 < len(self) and at in (0, len(self) - 1):
                fault += " If the row is a total, a note or a row of units, delete it."
        else:
            fault = f"{written[at][:60]!r} {problem}"
        advice = (
            f" {SKIP_ADVICE}" if skippable and not self.options.skip_bad_rows and 2 * wrong.sum() <= len(self) else ""
        )
        raise InputError(f"{self.place(at)}: {name} {fault}{advice}")
