"""The stdin source: JSON Lines from the user's own indexer."""

import json
import re
import threading
from collections.abc import Callable, Collection, Iterator
from typing import IO, Any

import polars as pl

from edgeproof.errors import ServiceError
from edgeproof.market.clock import SECOND, iso, parse_time
from edgeproof.market.snapshots.series import USUAL_SPACING
from edgeproof.market.tables.table import column_name
from edgeproof.notices import Notice
from edgeproof.sources.tokens.fields import Row, address, frame_of, text
from edgeproof.sources.tokens.source import GRACE, next_boundary

LONGEST_LINE = 65_536
MOST_FIELDS = 200
MOST_ROWS = 100_000  # in memory; then the pipe waits
_MOST_NAMED = 10
_EPOCH_SECONDS = (631_152_000, 4_102_444_800)  # 1990 to 2100, so that a number's size gives away its unit
_KINDS: dict[str, type] = {
    **dict.fromkeys(("price_usd", "depth_usd", "fee_bps", "tax_bps", "trades_1h", "gas_usd"), float),
    **dict.fromkeys(("sellable", "active", "missed", "simulated"), bool),
}
_WORDS = {float: "a number", bool: "true or false", str: "text"}


class LinesSource:
    """A thread files each row under the first boundary at or after the time when it was known."""

    name = "stdin"

    def __init__(self, stream: IO[bytes], clock: Callable[[], int], sleep: Callable[[float], object]) -> None:
        self._stream, self._clock, self._sleep = stream, clock, sleep
        self._kinds = dict(_KINDS)
        self._changed = threading.Condition()
        self._rows: dict[int, dict[str, tuple[int, Row]]] = {}
        self._held, self._filling = 0, 0
        self._named: list[Notice] = []
        self._unnamed = 0
        self.bad_lines = 0
        self.ended = False
        threading.Thread(target=self._read, daemon=True).start()

    def snapshot(self, time: int, followed: Collection[str]) -> pl.DataFrame:
        if not self.ended and (early := time + GRACE - self._clock()) > 0:
            self._sleep(early / SECOND)
        if not len(rows := self._take(next_boundary(time))):
            raise ServiceError("Standard input has ended." if self.ended else "No line came for this snapshot.")
        return rows

    def overdue(self, before: int) -> Iterator[tuple[int, pl.DataFrame]]:
        """Hands over the snapshots before `before`, oldest first, but for one whose rows may still be coming."""
        with self._changed:
            whole = self.ended or (self._held >= MOST_ROWS and len(self._rows) == 1)
            times = sorted(time for time in self._rows if time < before and (whole or time != self._filling))
        for time in times:
            yield time, self._take(time)

    def wait(self, seconds: float) -> bool:
        """True as soon as the stream has ended, or is held up until rows are taken."""
        with self._changed:
            return self._changed.wait_for(lambda: self.ended or self._held >= MOST_ROWS, seconds)

    def take_notes(self) -> list[Notice]:
        with self._changed:
            notes = self._named
            if self._unnamed:
                notes.append(Notice("more_bad_lines", f"More bad lines: {self._unnamed:,}."))
            self._named, self._unnamed = [], 0
        return notes

    def _take(self, time: int) -> pl.DataFrame:
        with self._changed:
            rows = self._rows.pop(time, {})
            self._held -= len(rows)
            self._changed.notify_all()
        return frame_of(row for _, row in rows.values())

    def _read(self) -> None:
        try:
            for number, line in enumerate(_lines(self._stream), 1):
                try:
                    if len(line) > LONGEST_LINE or line.strip():
                        self._file(*self._parsed(line))
                except ValueError as error:
                    self._refuse(Notice("bad_line", f"Line {number:,} was left out: {error}"))
        except (OSError, ValueError) as error:
            self._refuse(Notice("input_unreadable", f"The rest could not be read: {error}."))
        finally:
            with self._changed:
                self.ended = True
                self._changed.notify_all()

    def _refuse(self, note: Notice) -> None:
        with self._changed:
            self.bad_lines += 1
            if len(self._named) < _MOST_NAMED:
                self._named.append(note)
            else:
                self._unnamed += 1

    def _file(self, known: int, row: Row) -> None:
        with self._changed:
            self._filling = next_boundary(known)
            rows = self._rows.setdefault(self._filling, {})
            self._held += row["token"] not in rows
            # The latest replaces the others whole, so that a new signal never sits beside an old price.
            if known >= rows.get(row["token"], (known,))[0]:
                rows[row["token"]] = known, row
            if self._held >= MOST_ROWS:
                self._changed.notify_all()
                self._changed.wait_for(lambda: self._held < MOST_ROWS)

    def _parsed(self, line: bytes) -> tuple[int, Row]:
        if len(line) > LONGEST_LINE:
            raise ValueError(f"it is over the limit of {LONGEST_LINE:,} bytes.")
        try:
            given = json.loads(line, parse_int=float)
            row = dict(_flattened(given)) if isinstance(given, dict) else None
        except (ValueError, RecursionError):
            row = None
        if row is None:
            raise ValueError('it is not a JSON object, such as {"token": "base:0x12ab", "price_usd": 0.002}.')
        token, now = _token(row.pop("token", None)), self._clock()
        known = _time(row.pop("time")) if "time" in row else now - GRACE
        if known > now + USUAL_SPACING:
            raise ValueError(f"its time, {iso(known)}, is in the future. Give times in UTC.")
        row = {name: self._typed(name, value) for name, value in row.items()}
        row = {name: value for name, value in row.items() if value is not None}
        if len(self._kinds.keys() | row.keys()) > MOST_FIELDS:
            raise ValueError(f"it would make more than {MOST_FIELDS} fields.")
        self._kinds |= {name: type(value) for name, value in row.items()}
        if "price_usd" in row and "trades_1h" not in row:
            row.setdefault("active", True)  # with no count to judge by, being sent is what qualifies it
        return known, {"token": token, **row}

    def _typed(self, name: str, value: Any) -> Any:
        kind = self._kinds.get(name, type(value))
        try:
            value = float(value) if kind is float and isinstance(value, str) else value
        except ValueError:
            raise ValueError(f"{name} must be a number.") from None
        if type(value) is not kind:
            raise ValueError(f"{name} must be {_WORDS[kind]}.")
        return text(value) if kind is str else value


def _lines(stream: IO[bytes]) -> Iterator[bytes]:
    """Of a line that is too long, only the start is ever held."""
    while line := stream.readline(LONGEST_LINE + 1):
        yield line
        while line and not line.endswith(b"\n"):
            line = stream.readline(LONGEST_LINE)


def _flattened(given: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in given.items():
        name = prefix + re.sub(r"\W", "_", column_name(key))[:64]
        if isinstance(value, dict):
            yield from _flattened(value, f"{name}_")
        elif name and value is not None and value != "":
            yield name, json.dumps(value) if isinstance(value, list) else value


def _token(value: Any) -> str:
    """Any name will do, as in a file of snapshots. An address takes the spelling that the other sources give it."""
    if not (name := text(value.strip()) if isinstance(value, str) else None):
        raise ValueError("its token must be text, such as the address base:0x12ab.")
    chain, _, rest = name.partition(":")
    return f"{chain.lower()}:{address(rest)}" if address(chain) and address(rest) else address(name) or name


def _time(value: Any) -> int:
    try:
        count = float(value)
    except ValueError:
        return parse_time(value[:40], "time")
    for per_second in (1, 10**3, 10**6, 10**9):
        if _EPOCH_SECONDS[0] <= count / per_second <= _EPOCH_SECONDS[1]:
            return round(count / per_second * SECOND)
    raise ValueError("its time must be ISO 8601 or a Unix time.")
