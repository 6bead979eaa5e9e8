"""Every reply ever received, in SQLite. Rows are added and never changed."""

from __future__ import annotations

import sqlite3
import threading
import time
from dataclasses import astuple, fields
from pathlib import Path
from typing import Any

from edgeproof.errors import InputError
from edgeproof.llm.calls import Reply

# Append only: a file's `user_version` is the number of these that it has had.
_MIGRATIONS = (
    (
        """CREATE TABLE replies (
            id INTEGER PRIMARY KEY, key TEXT NOT NULL, model TEXT NOT NULL, sample INTEGER NOT NULL,
            time INTEGER NOT NULL, outcome TEXT NOT NULL, text TEXT NOT NULL, detail TEXT NOT NULL,
            stop_reason TEXT NOT NULL, input_tokens INTEGER NOT NULL, output_tokens INTEGER NOT NULL,
            latency_ms REAL NOT NULL, served_by TEXT NOT NULL, cost_usd REAL, request TEXT NOT NULL
        )""",
        "CREATE INDEX replies_by_key ON replies (key)",
    ),
)
_REPLY = ", ".join(field.name for field in fields(Reply))
_BUSY_SECONDS = 30.0


class Recordings:
    """Opened on first use. With `read_only`, a file that does not exist is not created."""

    def __init__(self, path: Path | None, *, read_only: bool = False) -> None:
        self._path, self._read_only = path, read_only
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None

    def newest(self, key: str) -> Reply | None:
        rows = self._run(f"SELECT {_REPLY} FROM replies WHERE key = ? ORDER BY id DESC LIMIT 1", key)
        return Reply(*rows[0]) if rows else None

    def mean_output_tokens(self, model: str) -> float | None:
        rows = self._run("SELECT avg(output_tokens) FROM replies WHERE model = ? AND output_tokens > 0", model)
        return None if rows[0][0] is None else float(rows[0][0])

    def add(self, key: str, model: str, sample: int, request: str, reply: Reply) -> None:
        values = (key, model, sample, time.time_ns() // 1_000_000, request, *astuple(reply))
        slots = ", ".join("?" * len(values))
        self._run(f"INSERT INTO replies (key, model, sample, time, request, {_REPLY}) VALUES ({slots})", *values)

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
            self._connection = None

    def _run(self, statement: str, *values: object) -> list[Any]:
        with self._lock:
            try:
                self._connection = self._connection or self._open()
                return self._connection.execute(statement, values).fetchall()
            except (sqlite3.Error, OSError) as error:
                raise InputError(
                    f"{self._path}: cannot use the recorded model answers ({error}). Check the disk and the "
                    "permissions, or move the file away to start anew."
                ) from None

    def _open(self) -> sqlite3.Connection:
        path = None if self._path and self._read_only and not self._path.exists() else self._path
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
        # Without an isolation level, each statement commits itself.
        connection = sqlite3.connect(path or ":memory:", _BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        try:
            _use_wal(connection)
            self._migrate(connection)
        except BaseException:
            connection.close()
            raise
        return connection

    def _migrate(self, connection: sqlite3.Connection) -> None:
        # Writing also shows that the file can be written, before any answer is paid for.
        connection.execute("BEGIN IMMEDIATE")
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if version > len(_MIGRATIONS):
            raise InputError(f"{self._path}: format version {version} is unknown to this release. Upgrade edgeproof.")
        for migration in _MIGRATIONS[version:]:
            for statement in migration:
                connection.execute(statement)
        connection.execute(f"PRAGMA user_version = {len(_MIGRATIONS)}")
        connection.execute("COMMIT")


def _use_wal(connection: sqlite3.Connection) -> None:
    # The switch does not wait for another process that is creating the same file.
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
    # A commit then survives the death of the process without waiting for the disk.
    connection.execute("PRAGMA synchronous = NORMAL")
