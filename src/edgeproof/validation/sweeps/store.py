"""Saved trials: one SQLite file for each code, data and settings, whatever the grid was."""

import json
from collections.abc import Mapping
from itertools import zip_longest
from pathlib import Path

import numpy as np

from edgeproof.market.clock import Floats
from edgeproof.notices import Notice, as_json
from edgeproof.storage.database import Database
from edgeproof.strategies.base import Strategy
from edgeproof.validation.sweeps.trials import Clock, Trial

_MIGRATIONS = (
    """
    CREATE TABLE IF NOT EXISTS trials (key TEXT PRIMARY KEY, sharpe REAL, figures TEXT NOT NULL, equity BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS subject (family TEXT PRIMARY KEY, first INTEGER NOT NULL, last INTEGER NOT NULL);
    """,
    "ALTER TABLE trials ADD COLUMN revision INTEGER NOT NULL DEFAULT 0;",
    "ALTER TABLE trials ADD COLUMN trial_key TEXT;",
)
# Of the rules for fills. Raise it when a result is corrected, and say in `resuming` which trials that touches.
REVISION = 1
_COLUMNS = ("equity", "sharpe", "trial_key")
_FAILURE = "cannot use this saved sweep ({error}). Check the disk, move the file away, or choose another folder."


class TrialStore:
    """With no path, it is in memory."""

    def __init__(self, path: Path | None) -> None:
        self._db = Database(path, _MIGRATIONS, _FAILURE, durable=False)

    def close(self) -> None:
        self._db.close()

    def revisions(self) -> dict[str, int]:
        """By each saved trial's key."""
        return {row["key"]: row["revision"] for row in self._db.all("SELECT key, revision FROM trials")}

    def keyless(self) -> dict[str, float]:
        """The final equity of each trial that was saved before there was a ledger."""
        rows = self._db.all("SELECT key, substr(equity, -8) FROM trials WHERE trial_key IS NULL")
        return {key: float(np.frombuffer(last, "<f8")[0]) for key, last in rows}

    def get(self, key: str) -> Trial:
        (row,) = self._db.all("SELECT equity, sharpe, figures, trial_key FROM trials WHERE key = ?", key)
        figures = json.loads(row[2])
        if figures["warnings"] is not None:
            # Trials that were saved before warnings had codes have only the texts.
            coded = zip_longest(figures.pop("warning_codes", ()), figures["warnings"], fillvalue="uncoded")
            figures["warnings"] = tuple(Notice(code, text) for code, text in coded)
        figures["benchmark"] = figures["benchmark"] and tuple(figures["benchmark"])
        return Trial(np.frombuffer(row[0], "<f8"), row[1], trial_key=row[3], **figures)

    def add(self, trials: Mapping[str, Trial]) -> None:
        with self._db.transaction():
            for key, trial in trials.items():
                figures = {name: value for name, value in vars(trial).items() if name not in _COLUMNS}
                if trial.warnings is not None:
                    figures |= as_json("warning", trial.warnings)
                row = key, trial.sharpe, json.dumps(figures), trial.equity.astype("<f8").tobytes()
                self._db.run("INSERT OR REPLACE INTO trials VALUES (?, ?, ?, ?, ?, ?)", *row, REVISION, trial.trial_key)

    def sharpes(self) -> Floats:
        """Of all the trials that were ever saved here, and that traded."""
        rows = self._db.all("SELECT sharpe FROM trials WHERE sharpe IS NOT NULL ORDER BY key")
        return np.array([sharpe for (sharpe,) in rows], dtype=np.float64)

    def describe(self, strategy: Strategy, clock: Clock) -> None:
        """Says what these trials are of, for `trials.earlier` to read."""
        self._db.run("INSERT OR IGNORE INTO subject VALUES (?, ?, ?)", f"{strategy.kind} {strategy.name}", *clock)
