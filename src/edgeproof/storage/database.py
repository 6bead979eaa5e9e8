"""The one way to open a SQLite file: in WAL mode, migrated, and with its failures worded for the user."""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from edgeproof.errors import InputError

_WAIT_SECONDS = 30


class Database:
    """One connection, for one thread at a time. Outside a transaction, each statement commits itself.

    Args:
        path: With None, it is in memory.
        migrations: SQL scripts, whose statements each end a line with `;`. Append only: the file's `user_version` is
            the number of them that it has had.
        failure: What to tell the user when the file cannot be used, with `{error}` for the cause.
        create: Without it, an empty database in memory stands in for a missing file.
        durable: Whether a commit waits for the disk. Without that it survives a kill, but not a power cut.
        check_writable: Fail now, and not at the first write, if the file cannot be written.
    """

    def __init__(
        self,
        path: Path | None,
        migrations: Sequence[str],
        failure: str,
        *,
        create: bool = True,
        durable: bool = True,
        check_writable: bool = False,
    ) -> None:
        self._path, self._migrations, self._failure = path, migrations, failure
        with self._failures():
            if path and not create and not path.exists():
                path = None
            if path:
                path.parent.mkdir(parents=True, exist_ok=True)
            self._connection = sqlite3.connect(
                path or ":memory:", timeout=_WAIT_SECONDS, isolation_level=None, check_same_thread=False
            )
            self._connection.row_factory = sqlite3.Row
            try:
                self._switch_to_wal()
                self.run("PRAGMA foreign_keys = ON")
                self.run(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
                if self._version() < len(migrations) or check_writable:
                    self._migrate()
            except BaseException:
                self.close()
                raise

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
        with self._failures():
            return self._connection.execute(sql, values).fetchall()

    def one(self, sql: str, *values: Any) -> sqlite3.Row | None:
        return next(iter(self.all(sql, *values)), None)

    def insert(self, table: str, **values: Any) -> int:
        sql = f"INSERT INTO {table} ({', '.join(values)}) VALUES ({', '.join('?' * len(values))})"
        return self.run(sql, *values.values()).lastrowid or 0

    def _switch_to_wal(self) -> None:
        """SQLite does not wait for this lock, for which all who open a new file at once compete."""
        deadline = time.monotonic() + _WAIT_SECONDS
        while True:
            try:
                self._connection.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def _migrate(self) -> None:
        with self.transaction():
            for migration in self._migrations[self._version() :]:
                # One by one, since a script would commit the transaction.
                for statement in migration.split(";\n"):
                    self.run(statement)
            self.run(f"PRAGMA user_version = {len(self._migrations)}")

    def _version(self) -> int:
        version: int = self.all("PRAGMA user_version")[0][0]
        if version > len(self._migrations):
            raise InputError(f"{self._path} was written by a later release (format {version}). Upgrade edgeproof.")
        return version

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
            raise
        except (OSError, sqlite3.DatabaseError) as error:
            raise InputError(f"{self._path}: {self._failure.format(error=error)}") from error
