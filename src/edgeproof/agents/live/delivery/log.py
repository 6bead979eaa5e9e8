"""The log: every message as a line of JSON, in files of a limited size."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from edgeproof.agents.live.messages import LOG, LONGEST_BYTES, announce, as_sent
from edgeproof.agents.store import AgentStore
from edgeproof.errors import InputError

LARGEST_BYTES = 50_000_000
OLDER_FILES = 5
_TAIL_BYTES = 4 * LONGEST_BYTES
_RESTORED = (
    "The database is older than the log, as after a restore from a backup. The paper accounts have forgotten what "
    "happened since, and hold only these positions. Check your bot's own against them."
)


def write_log(store: AgentStore) -> None:
    """Appends what the log lacks. Its own last line says how far it got, so a kill loses and doubles nothing."""
    written, files = _last_message(store.folder).get("sequence", 0), _files(store.folder)
    if files[0].exists() and files[0].stat().st_size >= LARGEST_BYTES:
        # Up to the first gap, so that a rotation that was cut short drops no further file.
        gap = next((at for at, file in enumerate(files) if not file.exists()), OLDER_FILES)
        for at in range(gap, 0, -1):
            files[at - 1].replace(files[at])
    with files[0].open("ab") as log:
        for row in store.db.run("SELECT sequence, body, stale_at FROM messages WHERE sequence > ? ORDER BY 1", written):
            log.write(f"{json.dumps(as_sent(store, row))}\n".encode())


def rejoin_log(store: AgentStore, *, send: bool) -> str | None:
    """If the database has gone back in time, its messages go on from the log's end. Gives what it announced then."""
    if not (last := _last_message(store.folder)):
        return None
    db, written = store.db, last["sequence"]
    if db.one("SELECT 1 FROM messages WHERE sequence = ? AND id = ?", written, last.get("id")):
        return None
    with db.transaction():
        stored = dict(map(tuple, db.all("SELECT sequence, id FROM messages")))
        logged = dict(_identities(store.folder))
        shared = max((at for at in logged if stored.get(at) == logged[at]), default=min(logged, default=1) - 1)
        # The notice comes first, so whatever the database has made since it parted from the log is set aside.
        later = db.all("SELECT * FROM messages WHERE sequence > ? ORDER BY sequence", shared)
        db.run("DELETE FROM messages WHERE sequence > ?", shared)
        db.run("DELETE FROM sqlite_sequence WHERE name = 'messages'")
        db.run("INSERT INTO sqlite_sequence VALUES ('messages', ?)", written)
        books = db.all("SELECT agent, state FROM books WHERE name = '' AND state IS NOT NULL")
        positions = {agent: sorted(json.loads(state)["positions"]) for agent, state in books}
        announce(store, None, store.now(), "restored", written, send=send, message=_RESTORED, positions=positions)
        for row in later:
            db.insert("messages", **dict(row) | {"sequence": None})
    write_log(store)
    return _RESTORED


def _files(folder: Path) -> list[Path]:
    """The newest first."""
    return [folder / LOG, *(folder / f"{LOG}.{age}" for age in range(1, OLDER_FILES + 1))]


def _last_message(folder: Path) -> dict[str, Any]:
    """Empty if there is none. It cuts off a torn line after it."""
    for file in filter(Path.exists, _files(folder)):
        with file.open("r+b") as log:
            size = log.seek(0, os.SEEK_END)
            log.seek(max(size - _TAIL_BYTES, 0))
            *lines, torn = log.read().rsplit(b"\n", 2)
            try:
                message = json.loads(lines[-1]) if lines else {}
                if lines:
                    message["sequence"] = int(message["sequence"])
            except (ValueError, LookupError, TypeError):
                raise InputError(f"{file}: its last line is not a message. Take that line out.") from None
            if torn:
                log.truncate(size - len(torn))
        if message:
            return dict(message)
    return {}


def _identities(folder: Path) -> Iterator[tuple[int, str]]:
    for file in filter(Path.exists, _files(folder)):
        with file.open("rb") as log:
            for line in log:
                with suppress(ValueError, LookupError, TypeError):
                    message = json.loads(line)
                    yield int(message["sequence"]), message["id"]
