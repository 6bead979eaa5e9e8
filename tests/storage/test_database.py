import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from edgeproof.errors import InputError
from edgeproof.storage.database import Database

FIRST = "CREATE TABLE notes (text TEXT NOT NULL);\nINSERT INTO notes VALUES ('first');\n"
SECOND = "ALTER TABLE notes ADD COLUMN stars INTEGER DEFAULT 3;\n"


def opened(*migrations):
    return closing(Database(Path("new/notes.sqlite"), migrations, "no notes ({error})."))


def contents(*migrations):
    with opened(*migrations) as db:
        return db.one("PRAGMA user_version")[0], [tuple(row) for row in db.all("SELECT * FROM notes")]


def test_each_migration_is_applied_once():
    assert contents(FIRST) == contents(FIRST) == (1, [("first",)])
    assert contents(FIRST, SECOND) == (2, [("first", 3)])


def test_a_migration_that_fails_leaves_the_file_as_it_was():
    contents(FIRST)
    with pytest.raises(InputError, match=r"notes\.sqlite: no notes \(no such table"):
        contents(FIRST, SECOND, "DROP TABLE missing;\n")
    assert contents(FIRST) == (1, [("first",)])


def test_a_file_of_a_later_release_is_refused():
    contents(FIRST, SECOND)
    with pytest.raises(InputError, match="later release"):
        contents(FIRST)


def test_many_may_create_the_file_at_once():
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(contents, [FIRST] * 8)) == [(1, [("first",)])] * 8


def test_a_transaction_is_all_or_nothing():
    def write(db):
        with db.transaction():
            with db.transaction():
                db.insert("notes", text="second")
            db.insert("notes", text=None)

    with opened(FIRST) as db, pytest.raises(sqlite3.IntegrityError):
        write(db)
    assert contents(FIRST) == (1, [("first",)])
