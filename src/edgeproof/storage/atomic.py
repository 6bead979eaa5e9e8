"""Writes that a kill cannot leave half done, and a lock between processes."""

from __future__ import annotations

import errno
import glob
import io
import math
import os
import sqlite3
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import polars as pl

from edgeproof.errors import InputError

METADATA_PREFIX = "edgeproof."

_FULL = "the disk is full. Free some space and try again. What was stored before is intact."
_ABANDONED_SECONDS = 3600


def write_parquet(frame: pl.DataFrame, path: Path, **metadata: str | int | bool) -> None:
    """Replaces `path` in one step. `simulated=True` is stored as `edgeproof.simulated: true`, and so on."""
    labels = {
        METADATA_PREFIX + key.removeprefix(METADATA_PREFIX): str(value).lower() if type(value) is bool else str(value)
        for key, value in metadata.items()
    }
    # By way of memory, since Polars' own write errors do not say that the disk is full.
    frame.write_parquet(buffer := io.BytesIO(), metadata=labels)
    write_bytes(buffer.getbuffer(), path)


def write_bytes(content: bytes | memoryview, path: Path) -> None:
    """Replaces `path` in one step, and makes its folder if need be."""
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")
    with _writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned_drafts(path)
        try:
            with draft.open("xb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def file_lock(path: Path, *, timeout_seconds: float = math.inf) -> Iterator[None]:
    """Admits one holder at a time, of any thread or process. `path` is a file kept for this purpose alone."""
    # SQLite's lock is the standard library's only one that works on every system, and it ends with its process.
    deadline = time.monotonic() + timeout_seconds
    with _writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        db = sqlite3.connect(path, timeout=0.1, isolation_level=None)
    with closing(db):
        with _writing(path):
            while not _acquired(db):
                if time.monotonic() > deadline:
                    raise InputError(f"{path}: another edgeproof process holds this lock. Stop it, or wait for it.")
        yield


def _acquired(db: sqlite3.Connection) -> bool:
    try:
        db.executescript("pragma journal_mode = off; begin immediate")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
        return False
    return True


def _remove_abandoned_drafts(path: Path) -> None:
    for draft in path.parent.glob(f".{glob.escape(path.name)}.*.tmp"):
        with suppress(FileNotFoundError):
            if time.time() - draft.stat().st_mtime > _ABANDONED_SECONDS:
                draft.unlink()


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            raise InputError(f"{path}: {_FULL}") from None
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: cannot write it ({cause}). Check the folder and its permissions.") from None
