"""Saved trials: one SQLite file for each code, data and settings, whatever the grid was."""

from __future__ import annotations

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from edgeproof.errors import InputError
from edgeproof.market.clock import Floats
from edgeproof.strategies.base import Strategy
from edgeproof.strategies.functions import FunctionStrategy
from edgeproof.validation.sweeps.trials import Clock, Trial

FORMAT_VERSION = 1

_SCHEMA = f"""
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS trials (key TEXT PRIMARY KEY, sharpe REAL, figures TEXT NOT NULL, equity BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS subject (family TEXT PRIMARY KEY, first INTEGER NOT NULL, last INTEGER NOT NULL);
PRAGMA user_version = {FORMAT_VERSION};
"""


class TrialStore:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def get(self, key: str) -> Trial | None:
        row = self._db.execute("SELECT equity, sharpe, figures FROM trials WHERE key = ?", (key,)).fetchone()
        if not row:
            return None
        figures = json.loads(row[2])
        figures |= {name: tuple(each) for name, each in figures.items() if isinstance(each, list)}
        return Trial(np.frombuffer(row[0], "<f8"), row[1], **figures)

    def add(self, trials: Mapping[str, Trial]) -> None:
        with self._db:
            for key, trial in trials.items():
                figures = {name: value for name, value in vars(trial).items() if name not in ("equity", "sharpe")}
                row = key, trial.sharpe, json.dumps(figures), trial.equity.astype("<f8").tobytes()
                self._db.execute("INSERT OR REPLACE INTO trials VALUES (?, ?, ?, ?)", row)

    def sharpes(self) -> Floats:
        """Of all the trials that were ever saved here, and that traded."""
        rows = self._db.execute("SELECT sharpe FROM trials WHERE sharpe IS NOT NULL ORDER BY key")
        return np.array([sharpe for (sharpe,) in rows], dtype=np.float64)

    def describe(self, strategy: Strategy, clock: Clock) -> None:
        with self._db:
            self._db.execute("INSERT OR IGNORE INTO subject VALUES (?, ?, ?)", (_family(strategy), *clock))

    def count(self, strategies: Iterable[Strategy], first: int, last: int, *, simulated: bool) -> int:
        """The trials saved here, if they are of one of these strategies and share some of this time."""
        families = self._db.execute("SELECT family FROM subject WHERE first < ? AND last > ?", (last, first))
        if {family for (family,) in families}.isdisjoint(map(_family, strategies)):
            return 0
        sql = "SELECT count(*) FROM trials WHERE json_extract(figures, '$.simulated') = ?"
        return int(self._db.execute(sql, (simulated,)).fetchone()[0])


def _family(strategy: Strategy) -> str:
    """What stays the same when a strategy's values or code are edited."""
    return f"{strategy.kind} {strategy.name}" if isinstance(strategy, FunctionStrategy) else strategy.kind


@contextmanager
def open_store(path: Path | None) -> Iterator[TrialStore]:
    """With no path, it is in memory."""
    try:
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot save the sweep in {error.filename}: {error.strerror}. Choose another folder."
        ) from None
    try:
        with closing(sqlite3.connect(path or ":memory:", timeout=60)) as db:
            (version,) = db.execute("PRAGMA user_version").fetchone()
            if version > FORMAT_VERSION:
                raise InputError(f"{path}: format version {version} is unknown to this release. Upgrade edgeproof.")
            if not version:
                db.executescript(_SCHEMA)
            db.execute("PRAGMA synchronous = NORMAL")
            yield TrialStore(db)
    except sqlite3.Error as error:
        raise InputError(f"{path}: cannot use this saved sweep ({error}). Check the disk, or move it away.") from None


def recorded_trials(
    folder: str | os.PathLike[str], strategies: Sequence[Strategy], first: int, last: int, *, simulated: bool
) -> int:
    """The trials of every sweep in `folder` that tried a form of one of these strategies on some of this time."""
    total = 0
    for path in sorted(Path(folder).expanduser().glob("*.sqlite")):
        with open_store(path) as store:
            total += store.count(strategies, first, last, simulated=simulated)
    return total
