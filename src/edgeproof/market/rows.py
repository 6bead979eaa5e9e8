"""Loaded rows, whose columns become times, numbers and booleans or are refused by their place."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import polars as pl

from edgeproof.errors import InputError
from edgeproof.market import cells
from edgeproof.market.clock import Floats, Times
from edgeproof.market.text_files import ROW

_NO_NUMBER = ("nan", "null", "none", "na", "n/a", "#n/a")


@dataclass(frozen=True, eq=False)
class Rows:
    """With `optional`, an empty cell is allowed. A cell that cannot be read never is."""

    frame: pl.DataFrame
    locate: Callable[[int], str]

    def __len__(self) -> int:
        return self.frame.height

    def place(self, at: int) -> str:
        """Such as "btc.csv, line 12". It may read the file again, so keep it for errors."""
        return self.locate(self.frame[ROW][at])

    def where(self, kept: pl.Series) -> Rows:
        return replace(self, frame=self.frame.filter(kept))

    def split(self, name: str) -> dict[str, Rows]:
        """The rows of each value in a column."""
        if self.frame[name].n_unique() == 1:
            return {replace(self, frame=self.frame.head(1)).texts(name)[0]: self}
        groups = self.frame.with_columns(self.texts(name)).partition_by(name, as_dict=True)
        return {str(key): replace(self, frame=frame) for (key,), frame in groups.items()}

    def texts(self, name: str, *, optional: bool = False) -> pl.Series:
        values = cells.text(self.frame[name])
        self._require(name, values.is_not_null(), "", optional)
        return values

    def booleans(self, name: str, *, optional: bool = False) -> pl.Series:
        if self.frame[name].dtype == pl.Boolean and optional:
            return self.frame[name]
        values = cells.booleans(self.frame[name])
        self._require(name, values.is_not_null(), "is not true or false. Write one of those.", optional)
        return values

    def times(self, name: str) -> Times:
        """UTC milliseconds. A time without an offset is UTC."""
        mend = "Write times like 2025-06-01T12:00:00Z, or as Unix seconds or milliseconds."
        best, *others = sorted(cells.time_readings(self.frame[name]), key=pl.Series.null_count)
        self._require(name, best.is_not_null(), f"is not a time. {mend}")
        for other in others:
            if not other.has_nulls():
                self._require(name, best == other, f"is ambiguous: the day or the month may be first. {mend}")
        return best.to_numpy()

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
        if any(columns[name].null_count() > self.frame[name].null_count() for name in texts):
            columns |= self._written_numbers(texts)
        return columns

    def _require_numbers(self, name: str, fine: pl.Series, optional: bool) -> None:
        if optional and not fine.all():
            fine |= cells.text(self.frame[name]).str.to_lowercase().is_in(_NO_NUMBER).fill_null(False)
        self._require(name, fine, "is not a finite number. Correct it, or delete the row.", optional)

    def _written_numbers(self, names: list[str]) -> dict[str, pl.Series]:
        """Reads with the decimal mark that fits the most cells, and refuses if both fit as well."""
        point, comma = ({name: cells.numbers(self.frame[name], mark) for name in names} for mark in ".,")
        lead = sum(comma[name].null_count() - point[name].null_count() for name in names)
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

    def _require(self, name: str, fine: pl.Series, problem: str, optional: bool = False) -> None:
        if fine.all():
            return
        written = cells.text(self.frame[name])
        wrong = ~fine & written.is_not_null() if optional else ~fine
        if not wrong.any():
            return
        at = wrong.arg_true()[0]
        if written[at] is None:
            raise InputError(f"{self.place(at)}: {name} is empty. Fill it in, or delete the row.")
        raise InputError(f"{self.place(at)}: {name} {written[at][:60]!r} {problem}")
