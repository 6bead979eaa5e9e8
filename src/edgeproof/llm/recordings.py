"""Every reply ever received, in SQLite. Rows are added and never changed."""

import threading
import time
from dataclasses import astuple, fields
from pathlib import Path
from typing import Any

from edgeproof.llm.calls import Reply
from edgeproof.storage.database import Database

_MIGRATIONS = (
    """
    CREATE TABLE replies (
        id INTEGER PRIMARY KEY, key TEXT NOT NULL, model TEXT NOT NULL, sample INTEGER NOT NULL,
        time INTEGER NOT NULL, outcome TEXT NOT NULL, text TEXT NOT NULL, detail TEXT NOT NULL,
        stop_reason TEXT NOT NULL, input_tokens INTEGER NOT NULL, output_tokens INTEGER NOT NULL,
        latency_ms REAL NOT NULL, served_by TEXT NOT NULL, cost_usd REAL, request TEXT NOT NULL
    );
    CREATE INDEX replies_by_key ON replies (key);
    """,
)
_FAILURE = (
    "cannot use the recorded model answers ({error}). "
    "Check the disk and the permissions, or move the file away to start anew."
)
_REPLY = ", ".join(field.name for field in fields(Reply))


class Recordings:
    """Opened on first use. With `read_only`, a file that does not exist is not created."""

    def __init__(self, path: Path | None, *, read_only: bool = False) -> None:
        self._path, self._read_only = path, read_only
        self._lock = threading.Lock()
        self._db: Database | None = None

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
            if self._db:
                self._db.close()
            self._db = None

    def _run(self, statement: str, *values: object) -> list[Any]:
        with self._lock:
            # An answer is paid for only if it can be kept.
            self._db = self._db or Database(
                self._path, _MIGRATIONS, _FAILURE, create=not self._read_only, durable=False, check_writable=True
            )
            return self._db.all(statement, *values)
