"""Token snapshots: one row for each time and token, holding what was known then."""

import hashlib
from bisect import bisect_left
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edgeproof.market.clock import MINUTE, Floats, Period, Times, empty_period
from edgeproof.notices import Notice

FieldKind = Literal["number", "flag", "text"]
Mask = NDArray[np.bool_]
Indexes = NDArray[np.intp]

USUAL_SPACING = 5 * MINUTE


@dataclass(frozen=True, eq=False)
class Tokens:
    """Rows about tokens, as read-only arrays. At one time, it is the view that a trader gets.

    Every field is an array of floats, with NaN for unknown. A flag is 0 or 1, and a text is its place in `labels`.
    """

    names: list[str]  # sorted, so that `token` orders as the names do
    token: NDArray[np.int32]
    active: Mask
    tradable: Mask
    fields: Mapping[str, Floats]
    labels: Mapping[str, list[Any]]

    def __len__(self) -> int:
        return len(self.token)

    def between(self, first: int, stop: int) -> "Tokens":
        rows = slice(first, stop)
        fields = {name: values[rows] for name, values in self.fields.items()}
        return Tokens(self.names, self.token[rows], self.active[rows], self.tradable[rows], fields, self.labels)

    def row_of(self, token: str) -> int | None:
        code = bisect_left(self.names, token)
        if code == len(self.names) or self.names[code] != token:
            return None
        rows = np.flatnonzero(self.token == code)
        return int(rows[0]) if len(rows) else None

    def value(self, name: str, row: int) -> Any:
        """A field as the user wrote it, or None if it is unknown."""
        number = float(self.fields[name][row])
        if number != number:
            return None
        return self.labels[name][int(number)] if name in self.labels else number


@dataclass(frozen=True, eq=False)
class Snapshots:
    """The rows of a period, in order of time."""

    rows: Tokens
    times: Times
    firsts: Indexes  # where each time's rows begin, and one past the last
    tickers: pl.Series | None
    start: int
    end: int
    bad_rows: int = 0
    notes: tuple[Notice, ...] = ()
    simulated: bool = False
    kinds: Mapping[str, FieldKind] = field(default_factory=dict)  # the fields that were asked for
    source: Any = None  # where they were read from
    fetch_row: Callable[..., Mapping[str, Any]] = lambda time, token: {}  # every column of one row
    gas_usd: Floats | None = None  # at each time, or NaN. None if none was recorded

    def __post_init__(self) -> None:
        for array in (self.rows.token, self.rows.active, self.rows.tradable, *self.rows.fields.values()):
            array.flags.writeable = False

    def at(self, step: int) -> Tokens:
        return self.rows.between(self.firsts[step], self.firsts[step + 1])

    def gas_at(self, step: int, otherwise: float) -> float:
        recorded = 0.0 if self.gas_usd is None else float(self.gas_usd[step])
        return recorded if recorded > 0 else otherwise

    def within(self, period: Period) -> "Snapshots":
        start, end = period.bounds(self.start, self.end)
        first, stop = np.searchsorted(self.times, (start, end)).tolist()
        if (first, stop) == (0, len(self.times)) and (start, end) == (self.start, self.end):
            return self
        if first == stop:
            raise empty_period(start, end, self.start, self.end)
        low, high = int(self.firsts[first]), int(self.firsts[stop])
        return replace(
            self,
            rows=self.rows.between(low, high),
            times=self.times[first:stop],
            firsts=self.firsts[first : stop + 1] - low,
            tickers=None if self.tickers is None else self.tickers[low:high],
            gas_usd=None if self.gas_usd is None else self.gas_usd[first:stop],
            start=start,
            end=end,
        )

    def per_step(self, mask: Mask) -> Indexes:
        """How many of each snapshot's rows are in `mask`."""
        bounds = self.firsts.tolist()
        return np.array([np.count_nonzero(mask[a:b]) for a, b in pairwise(bounds)], np.intp)

    @cached_property
    def spacing(self) -> int:
        gaps = np.sort(np.diff(self.times))
        return int(gaps[(len(gaps) - 1) // 2]) if len(gaps) else USUAL_SPACING

    def coverage_pct(self, steps: Mask | slice, until: int) -> float:
        """The share of the steps expected before `until` that are among these."""
        origin, spacing = int(self.times[0]), self.spacing
        # To the nearest step, since a recorder's clock is seldom exact.
        present = np.unique((self.times[steps] - origin + spacing // 2) // spacing)
        after = max((until - 1 - origin) // spacing, int(present[-1]) if len(present) else 0)
        return 100 * len(present) / ((origin - self.start) // spacing + after + 1)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of per-snapshot checksums, which is many times quicker than one of every byte."""
        rows = self.rows
        digest = hashlib.sha256("\n".join(rows.names).encode() + repr(sorted(rows.labels.items())).encode())
        digest.update(self.times.tobytes())
        if self.gas_usd is not None:
            digest.update(self.gas_usd.tobytes())
        weight = (2 * rows.token.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        mixed = np.empty_like(weight)
        for bits in (rows.active, rows.tradable, *(rows.fields[name].view(np.uint64) for name in sorted(rows.fields))):
            digest.update(np.add.reduceat(np.multiply(bits, weight, out=mixed), self.firsts[:-1]).tobytes())
        return digest.hexdigest()
