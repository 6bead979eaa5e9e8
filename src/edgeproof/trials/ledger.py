"""The workspace's one record of what was tried. Rows are added, and never changed."""

import json
import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, closing, suppress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from pydantic_core import to_json

from edgeproof.errors import InputError
from edgeproof.market.clock import NEVER, iso, parse_time
from edgeproof.notices import Notice
from edgeproof.results.run import Run
from edgeproof.storage.atomic import write_bytes
from edgeproof.storage.database import Database
from edgeproof.storage.home import usual_home
from edgeproof.trials.counting import TrialSet, family_of_kind
from edgeproof.trials.earlier import review_trials, sweep_trials
from edgeproof.trials.record import TrialRecord

Folder = str | os.PathLike[str]
Result = TypeVar("Result")

FILE_NAME = "trials.sqlite"
_SEAL_COPY = "seal.json"
_MIGRATIONS = (
    """
    CREATE TABLE trials (
        number INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, time INTEGER NOT NULL, origin TEXT NOT NULL,
        kind TEXT NOT NULL, family TEXT NOT NULL, strategy TEXT NOT NULL, start INTEGER NOT NULL, end INTEGER NOT NULL,
        simulated INTEGER, count INTEGER NOT NULL, return_pct REAL, symbols TEXT NOT NULL, params TEXT NOT NULL,
        step INTEGER, growth BLOB
    );
    CREATE TABLE replaced (key TEXT PRIMARY KEY) WITHOUT ROWID;
    CREATE TABLE seals (number INTEGER PRIMARY KEY, time INTEGER NOT NULL, start INTEGER);
    CREATE TABLE looks (
        question TEXT PRIMARY KEY, time INTEGER NOT NULL, start INTEGER NOT NULL, end INTEGER NOT NULL,
        simulated INTEGER NOT NULL, number INTEGER NOT NULL
    );
    CREATE TABLE migrated (file TEXT PRIMARY KEY);
    CREATE VIEW counted AS SELECT * FROM trials WHERE key NOT IN replaced;
    """,
)
_TABLES = ("seals", "looks", "replaced", "trials", "migrated")
_FAILURE = "{error}"
_LOST = Notice(
    "ledger_lost",
    f"This workspace's {FILE_NAME} was deleted or emptied, so its earlier trials and looks are not counted, and "
    "verdicts are too easy. Restore the file, or declare them with --prior-trials.",
)
_MATCHING = """FROM counted WHERE coalesce(family = ?, 1) AND start < ? AND end > ? AND coalesce(simulated = ?, 1)"""


class TrialLedger(AbstractContextManager["TrialLedger"]):
    """For one thread at a time. Any number of processes may have it open.

    If its file cannot be used, it goes on in memory with what could be read, and says so in `warnings`. Only a change
    to the seal and a look raise an error then, since they are worth nothing unless they are kept.

    Args:
        home: The workspace. With None, the ledger is in memory.
        create: Without it, a workspace that does not exist is left so.
    """

    def __init__(self, home: Folder | None, *, create: bool = True) -> None:
        folder = None if home is None else Path(home).expanduser()
        self._path = folder and folder / FILE_NAME
        self._fault: InputError | None = None
        self.warnings: tuple[Notice, ...] = ()
        try:
            exists = create or os.access(folder or "", os.F_OK)
            self._db = Database(self._path if exists else None, _MIGRATIONS, _FAILURE, durable=False)
        except InputError as error:
            self._go_on_in_memory(error)
        if folder:
            self._migrate(folder)
            if os.access(folder / _SEAL_COPY, os.F_OK) and not (self._fault or self.seal_history()):
                self.warnings += (_LOST,)

    def __exit__(self, *_: object) -> None:
        self._db.close()

    @property
    def is_saved(self) -> bool:
        """Whether it is a workspace's, even if that cannot be written."""
        return self._path is not None

    def record(self, run: Run, origin: str) -> None:
        self.record_all([TrialRecord.of_run(run, origin)])

    def record_all(self, records: Sequence[TrialRecord]) -> None:
        """In one transaction. A repeat is left out."""

        def write() -> None:
            with self._db.transaction():
                for each in records:
                    self._db.run(f"INSERT OR IGNORE INTO trials VALUES (NULL{', ?' * 15})", *_row(each))
                    for key in each.replaces:
                        self._db.run("INSERT OR IGNORE INTO replaced VALUES (?)", key)

        self._safely(write)

    def add_sweeps(self, folder: Folder) -> None:
        """Records the combinations that are saved in a folder of sweeps."""
        for path in _saved_sweeps(Path(folder).expanduser()):
            self._take_in(path, sweep_trials)

    def counted(self, kind: str | None, start: int, end: int, simulated: bool | None) -> TrialSet:
        """The trials of this sort of strategy that share some of this time. None stands for any kind, or any data."""
        rows = self._all(f"SELECT * {_MATCHING} ORDER BY number", kind and family_of_kind(kind), end, start, simulated)
        return TrialSet([_record(row) for row in rows])

    def count(
        self, kind: str | None = None, start: int = -NEVER, end: int = NEVER, simulated: bool | None = None
    ) -> int:
        """How many `counted` would give."""
        return int(
            self._all(f"SELECT total(count) {_MATCHING}", kind and family_of_kind(kind), end, start, simulated)[0][0]
        )

    def count_from(self, origin: str, strategy: str) -> int:
        sql = "SELECT total(count) FROM counted WHERE origin = ? AND strategy = ?"
        return int(self._all(sql, origin, strategy)[0][0])

    def latest(self, most: int) -> list[dict[str, Any]]:
        """The newest trials first, without their returns."""
        columns = "number, time, origin, kind, strategy, params, symbols, start, end, simulated, count, return_pct, key"
        rows = self._all(f"SELECT {columns} FROM counted ORDER BY number DESC LIMIT ?", min(most, NEVER))
        return [{**row, **{name: json.loads(row[name]) for name in ("params", "symbols")}} for row in rows]

    def totals(self) -> list[dict[str, Any]]:
        """For each sort of trial: how many there are, and the dates that they span."""
        sort = "family, simulated, origin"
        figures = "sum(count) AS count, min(start) AS start, max(end) AS end"
        return [dict(row) for row in self._all(f"SELECT {sort}, {figures} FROM counted GROUP BY {sort}")]

    def last_trial_end(self, kind: str | None, simulated: bool | None) -> int | None:
        """The time after which no such trial has seen the data."""
        sql = f"SELECT max(end) {_MATCHING}"
        end: int | None = self._all(sql, kind and family_of_kind(kind), NEVER, -NEVER, simulated)[0][0]
        return end

    @property
    def seal(self) -> int | None:
        """The first sealed moment."""
        if history := self.seal_history():
            return history[-1][1]
        return _copied_seal(self._path.with_name(_SEAL_COPY)) if self._path else None

    def seal_history(self) -> list[tuple[int, int | None]]:
        """When each seal was set, and from which moment. An opening has None for that."""
        return [(row[0], row[1]) for row in self._all("SELECT time, start FROM seals ORDER BY number")]

    def looks_since(self, start: int) -> int:
        return int(self._all("SELECT count(*) FROM looks WHERE end > ?", start)[0][0])

    def seal_from(self, start: int) -> None:
        """A seal may be moved back, to hold more. Moving it on would open days without saying so."""
        with self._kept():
            if (seal := self.seal) is not None and seal < start:
                raise InputError(
                    f"The data is already sealed from {iso(seal)}, and a later seal would open some of it. "
                    "To do that, first run: edgeproof holdout open"
                )
            if seal != start:
                self._set_seal(start)

    def open_seal(self) -> int:
        """Gives the moment from which the data was sealed."""
        with self._kept():
            if (seal := self.seal) is None:
                raise InputError("Nothing is sealed in this workspace, so there is nothing to open.")
            self._set_seal(None)
        return seal

    def _set_seal(self, start: int | None) -> None:
        """It has a copy beside the ledger, since dates that were seen by accident cannot be made unseen."""
        self._db.insert("seals", time=_now(), start=start)
        if self._path:
            copy = {"format_version": 1, "sealed_from": None if start is None else iso(start)}
            write_bytes(json.dumps(copy).encode(), self._path.with_name(_SEAL_COPY))

    def look(self, question: str, start: int, end: int, simulated: bool) -> int:
        """Records a look at unseen dates, and gives its number, from 1. The same question keeps its number.

        No two looks that share a date have one number, so their shares of the error rate add up to no more than it.
        """
        earlier = (
            "SELECT max(count(*), coalesce(max(number), 0)) FROM looks WHERE start < ? AND end > ? AND simulated = ?"
        )
        question = f"{question} {start} {end} {simulated}"
        with self._kept():
            if asked := self._db.one("SELECT number FROM looks WHERE question = ?", question):
                return int(asked[0])
            number = int(self._db.all(earlier, end, start, simulated)[0][0]) + 1
            facts = {"start": start, "end": end, "simulated": simulated, "number": number}
            self._db.insert("looks", question=question, time=_now(), **facts)
        return number

    def _kept(self) -> AbstractContextManager[None]:
        """A transaction that must reach the file."""
        if self._fault:
            raise InputError(f"{self._fault}. The ledger cannot be written. Repair it, or choose another --home.")
        return self._db.transaction()

    def _all(self, sql: str, *values: Any) -> list[sqlite3.Row]:
        return self._safely(lambda: self._db.all(sql, *values))

    def _safely(self, action: Callable[[], Result]) -> Result:
        try:
            return action()
        except InputError as error:
            self._db.close()
            self._go_on_in_memory(error)
            return action()

    def _go_on_in_memory(self, error: InputError) -> None:
        assert self._path
        self._db, self._fault = Database(None, _MIGRATIONS, _FAILURE), error
        lost = " Nor can it be read in full, so earlier trials may be missed." if os.path.lexists(self._path) else ""
        # SQLite must write beside a file to read it in the usual way, which a read-only folder does not allow.
        for mode in ("mode=ro", "immutable=1"):
            with (
                suppress(sqlite3.Error),
                closing(sqlite3.connect(f"{self._path.resolve().as_uri()}?{mode}", uri=True)) as file,
            ):
                for table in _TABLES:
                    for row in file.execute(f"SELECT * FROM {table}"):
                        self._db.run(f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * len(row))})", *row)
                lost = ""
                break
        text = f"The ledger of trials cannot be written ({error}), so later verdicts will not count this work.{lost}"
        self.warnings += (Notice("ledger_unusable", f"{text} Repair the workspace, or choose another --home."),)

    def _migrate(self, home: Path) -> None:
        """Takes in each file that may hold counts from before the ledger, once."""
        done = {row[0] for row in self._all("SELECT file FROM migrated")}
        readers = {home / "edgeproof.sqlite": review_trials} | dict.fromkeys(
            _saved_sweeps(home / "sweeps"), sweep_trials
        )
        for path, read in readers.items():
            if path.name not in done and os.access(path, os.F_OK) and self._take_in(path, read):
                self._all("INSERT OR IGNORE INTO migrated VALUES (?)", path.name)

    def _take_in(self, path: Path, read: Callable[[Path], Sequence[TrialRecord]]) -> bool:
        try:
            self.record_all(read(path))
        except InputError as error:
            text = f"{error} They may not be counted. Restore the file, or move it away."
            self.warnings = tuple(dict.fromkeys([*self.warnings, Notice("earlier_trials_unreadable", text)]))
            return False
        return True


def seal_of(home: Folder | None) -> int | None:
    if home is None:
        return None
    with TrialLedger(home, create=False) as ledger:
        return ledger.seal


def unheeded_seal(home: Folder | None, end: int) -> list[Notice]:
    """Python code that names no workspace may be reading the dates that the commands in its folder keep sealed."""
    with suppress(InputError):
        if home is None and (seal := _copied_seal(usual_home() / _SEAL_COPY)) is not None and seal < end:
            text = (
                f"This ran on dates that {usual_home()} has sealed from {iso(seal)}, so `confirm` will trust them too "
                f"much. Give home={str(usual_home())!r} to stop at the seal, and to count the trial."
            )
            return [Notice("seal_passed", text)]
    return []


def _copied_seal(path: Path) -> int | None:
    if not os.access(path, os.F_OK):
        return None
    try:
        start = json.loads(path.read_bytes())["sealed_from"]
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"{path}: cannot read which dates are sealed. Delete it, and seal them again.") from error
    return None if start is None else parse_time(start, str(path))


def _saved_sweeps(folder: Path) -> Iterable[Path]:
    return sorted(folder.glob("*.sqlite")) if os.access(folder, os.R_OK) else ()


def _now() -> int:
    return time.time_ns() // 10**6


def _row(record: TrialRecord) -> tuple[Any, ...]:
    about = record.origin, record.kind, family_of_kind(record.kind), record.strategy
    period = int(record.start), int(record.end), None if record.simulated is None else bool(record.simulated)
    texts = json.dumps(record.symbols), to_json(record.params, fallback=repr, inf_nan_mode="strings").decode()
    growth = None if record.growth is None else record.growth.astype("<f4").tobytes()
    return record.key, _now(), *about, *period, record.count, record.return_pct, *texts, record.step, growth


def _record(row: sqlite3.Row) -> TrialRecord:
    return TrialRecord(
        **{
            name: row[name]
            for name in ("key", "origin", "kind", "strategy", "start", "end", "count", "return_pct", "step")
        },
        simulated=None if row["simulated"] is None else bool(row["simulated"]),
        params=json.loads(row["params"]),
        symbols=tuple(json.loads(row["symbols"])),
        growth=row["growth"] and np.frombuffer(row["growth"], "<f4"),
    )
