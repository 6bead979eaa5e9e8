"""Reads the two places where trials were counted before there was a ledger. It changes neither."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np

from edgeproof.errors import InputError
from edgeproof.market.clock import DAY, HOUR, floor_time
from edgeproof.trials.record import TrialRecord, digest

_REVIEWS = "SELECT trials.rowid AS number, trials.*, kind FROM trials JOIN agents ON name = agent WHERE count > 0"


def review_trials(path: Path) -> list[TrialRecord]:
    """The counts in the agents' database. They have no returns, and do not say whether the data was simulated."""
    return [
        TrialRecord(
            key=digest(["review", *row]),
            origin="review",
            kind=row["kind"],
            strategy=row["agent"],
            start=row["data_start"],
            end=row["data_end"],
            simulated=None,
            count=row["count"],
        )
        for row in _rows(path, "trials", _REVIEWS)
    ]


def sweep_trials(path: Path) -> list[TrialRecord]:
    """The combinations in one saved sweep."""
    # One file holds one code on one period, so any of its subjects describes all its trials.
    rows = _rows(path, "subject", "SELECT * FROM trials, (SELECT * FROM subject LIMIT 1)")
    try:
        return [_combination(row) for row in rows]
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"{path}: cannot read its trials ({error!r}).") from error


def keyless_trial_key(combination: str, first: int, last: int, final_equity: float) -> str:
    """The ledger's key for a combination that was saved without one."""
    return digest(["sweep", combination, first, last, f"{final_equity:.9g}"])


def _combination(row: sqlite3.Row) -> TrialRecord:
    figures, equity, first, last = json.loads(row["figures"]), np.frombuffer(row["equity"]), row["first"], row["last"]
    kind, _, name = row["family"].partition(" ")
    record = TrialRecord(
        key=dict(row).get("trial_key") or keyless_trial_key(row["key"], first, last, equity[-1]),
        origin="sweep",
        kind=kind,
        strategy=name or kind,
        start=first,
        end=last,
        simulated=figures["simulated"],
        symbols=tuple(figures.get("symbols", ())),
        return_pct=figures["return_pct"],
    )
    # The cash was not saved, and cannot be worked out for an account that lost it all.
    if equity[-1] <= 0 or (growth := 1 + figures["return_pct"] / 100) <= 0:
        return record
    step = HOUR if last - first < 90 * DAY else DAY
    marks = floor_time(first, step) + step * np.arange(1, len(equity) + 1)
    return record.with_equity(marks, equity, equity[-1] / growth, step)


def _rows(path: Path, table: str, sql: str) -> list[sqlite3.Row]:
    """None from a file that has no such `table` yet."""
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=rw", uri=True, timeout=30)) as connection:
            connection.row_factory = sqlite3.Row
            has_table = connection.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [table]).fetchone()
            return connection.execute(sql).fetchall() if has_table else []
    except sqlite3.DatabaseError as error:
        raise InputError(f"{path}: cannot read its trials ({error}).") from error
