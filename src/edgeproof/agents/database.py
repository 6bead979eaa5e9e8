"""The workspace's SQLite database."""

from __future__ import annotations

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from edgeproof.errors import InputError

MIGRATIONS = sorted(Path(__file__).with_name("migrations").glob("*.sql"))

_WAIT_SECONDS = 30


class Database:
    """One connection, for one thread. `PRAGMA user_version` is the number of migrations applied."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with self._failures():
            path.parent.mkdir(parents=True, exist_ok=True)
            self._connection = sqlite3.connect(path, timeout=_WAIT_SECONDS, isolation_level=None)
            try:
                self._prepare()
            except BaseException:
                self.close()
                raise

    def _prepare(self) -> None:
        self._connection.row_factory = sqlite3.Row
        self._switch_to_wal()
        self._connection.execute("PRAGMA foreign_keys = ON")
        if self._version() != len(MIGRATIONS):
            with self.transaction():
                for migration in MIGRATIONS[self._version() :]:
                    # One by one, since a script would commit the transaction.
                    for statement in migration.read_text(encoding="utf-8").split(";\n"):
                        self.run(statement)
                self.run(f"PRAGMA user_version = {len(MIGRATIONS)}")

    def _switch_to_wal(self) -> None:
        """SQLite does not wait for this lock, for which all who open a new workspace at once compete."""
        deadline = time.monotonic() + _WAIT_SECONDS
        while True:
            try:
                self._connection.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def _version(self) -> int:
        version: int = self.all("PRAGMA user_version")[0][0]
        if version > len(MIGRATIONS):
            raise InputError(f"{self._path} was written by a later release. Upgrade edgeproof.")
        return version

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Takes the write lock at once, so that what is read inside still holds when it is acted on."""
        if self._connection.in_transaction:
            yield
            return
        self.run("BEGIN IMMEDIATE")
        with self._failures(), self._connection:
            yield

    def run(self, sql: str, *values: Any) -> sqlite3.Cursor:
        with self._failures():
            return self._connection.execute(sql, values)

    def all(self, sql: str, *values: Any) -> list[sqlite3.Row]:
        return self.run(sql, *values).fetchall()

    def one(self, sql: str, *values: Any) -> sqlite3.Row | None:
        return next(iter(self.all(sql, *values)), None)

    def insert(self, table: str, **values: Any) -> int:
        sql = f"INSERT INTO {table} ({', '.join(values)}) VALUES ({', '.join('?' * len(values))})"
        return self.run(sql, *values.values()).lastrowid or 0

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
            raise
        except (OSError, sqlite3.DatabaseError) as error:
            raise InputError(
                f"{self._path}: {error}. Check the folder and its free space, or choose another --home."
            ) from error
