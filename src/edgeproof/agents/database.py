"""The workspace's SQLite database."""

from __future__ import annotations

from pathlib import Path

from edgeproof.storage.database import Database

MIGRATIONS = sorted(Path(__file__).with_name("migrations").glob("*.sql"))


def open_database(path: Path) -> Database:
    scripts = [migration.read_text(encoding="utf-8") for migration in MIGRATIONS]
    return Database(path, scripts, "{error}. Check the folder and its free space, or choose another --home.")
