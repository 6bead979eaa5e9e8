"""What a user can say about a file that the file does not say itself."""

import re
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from edgeproof.errors import InputError
from edgeproof.market.clock import HOUR, MINUTE
from edgeproof.notices import Notice

_OFFSET = re.compile(r"(?:UTC|GMT)? ?(?:([-+])(0?\d|1[0-4])(?::?([0-5]\d))?)?", re.IGNORECASE)
_DATE_PARTS = {"d": "d", "e": "d", "m": "m", "b": "m", "B": "m", "y": "y", "Y": "y", "F": "ymd", "D": "mdy"}


@dataclass(frozen=True)
class FileOptions:
    timezone: str | None = None
    date_format: str | None = None
    skip_bad_rows: bool = False
    # The rows left out of each file. A set, since a reader may come upon one row several times.
    skipped: dict[str, set[int]] = field(default_factory=dict, compare=False, repr=False)

    def __post_init__(self) -> None:
        try:
            self.to_utc(pl.Series([0]))
        except (pl.exceptions.PolarsError, TypeError):
            raise InputError(
                f"--timezone: {self.timezone!r} is not a time zone. Write it like Europe/Athens, UTC+3 or -05:00."
            ) from None
        if self.date_format is not None and not self._format_is_usable(self.date_format):
            raise InputError(
                f"--date-format: cannot read dates as {self.date_format!r}. Write it in strftime's codes, "
                "like '%d/%m/%Y' or '%m/%d/%Y %H:%M'. For a zone's name, use --timezone."
            )

    @property
    def date_order(self) -> str:
        """Such as "dmy"."""
        return "".join(_DATE_PARTS.get(code, "") for code in re.findall(r"%-?(.)", self.date_format or ""))

    def _format_is_usable(self, layout: str) -> bool:
        try:
            pl.Series(["?"]).str.to_datetime(layout, strict=False)
        except (pl.exceptions.PolarsError, TypeError):
            return False
        # The parser would pass over a zone's name without applying it.
        return sorted(self.date_order) == ["d", "m", "y"] and "%Z" not in layout

    def to_utc(self, local: pl.Series) -> pl.Series:
        """Milliseconds on the user's clock as UTC, or null where daylight saving skips them or leaves them unclear."""
        if not self.timezone:
            return local
        if offset := _OFFSET.fullmatch(self.timezone):
            sign, hours, minutes = offset.groups("0")
            return local - int(f"{sign}1") * (int(hours) * HOUR + int(minutes) * MINUTE)
        moments = local.cast(pl.Datetime("ms"))
        first, second = (
            moments.dt.replace_time_zone(self.timezone, ambiguous=which, non_existent="null").dt.epoch("ms")
            for which in ("earliest", "latest")
        )
        return first if first.equals(second) else _in_order(local, first, second)

    def take_notes(self, name: str | None = None) -> tuple[Notice, ...]:
        """Says, once, how many rows were left out of this file or of every file."""
        names = [each for each in self.skipped if name in (None, each)]
        return tuple(
            Notice("bad_rows_skipped", f"{each}: bad rows were left out ({len(self.skipped.pop(each)):,}).")
            for each in names
        )


def _in_order(local: pl.Series, first: pl.Series, second: pl.Series) -> pl.Series:
    """The hour that comes twice is told apart by the one place where its rows turn the clock back."""
    twice = (first != second).arg_true().to_numpy()
    times = first.clone().scatter(twice, None)
    forward = local.diff().sign().sum() >= 0
    earlier, later = (first, second) if forward else (second, first)
    for rows in np.split(twice, np.flatnonzero(np.diff(twice) > 1) + 1):
        steps = np.diff(local[rows].to_numpy()) * (1 if forward else -1)
        # Hourly rows show no step back, only the same time twice.
        turns = np.flatnonzero(steps <= 0 if len(rows) == 2 else steps < 0)
        if len(turns) == 1:
            before, after = np.split(rows, turns + 1)
            times = times.scatter(before, earlier[before]).scatter(after, later[after])
    return times
