"""Sweeps that were saved before two rules for fills were corrected."""

import sqlite3
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest

from edgeproof.validation.sweeps import sweep
from tests.validation.sweeps.cases import momentum, random_walk

CALLBACK = """
import edgeproof as ep

@ep.strategy
def momentum(market, lookback: int = 4):
    return ep.long(take_profit_pct=lookback, stop_loss_pct=1)
"""


def run(data, grid=None, **options):
    return sweep("momentum.py", data, grid or {"lookback": [2, 4]}, workers=1, folder="sweeps", **options)


def as_first_format():
    with closing(sqlite3.connect(next(Path("sweeps").glob("*.sqlite")))) as db:
        db.executescript("ALTER TABLE trials DROP COLUMN revision; ALTER TABLE trials DROP COLUMN trial_key")
        db.executescript("PRAGMA user_version = 1")


@pytest.mark.parametrize(
    ("case", "kept"),
    [("plain", 2), ("trail", 1), ("callback", 0), ("every", 2), ("off the grid", 2), ("every, off the grid", 0)],
)
def test_what_may_have_changed_runs_again_and_counts_once(case, kept):
    file, data = Path(momentum()), random_walk().to_frame()
    if case == "callback":
        file.write_text(CALLBACK)
    if "every" in case:
        file.write_text(file.read_text().replace("minutes=180", "every='2h'"))
    if "off the grid" in case:
        data = data.with_columns(pl.col("time").dt.offset_by("30m"))
    grid = {"trail_pct": [None, 1]} if case == "trail" else None
    run(data, grid)
    as_first_format()
    assert [(each.resumed, each.trials) for each in (run(data, grid), run(data, grid))] == [(kept, 2), (2, 2)]


@pytest.mark.parametrize(("older", "expected"), [(True, (2, 2)), (False, (0, 2))])
def test_only_the_first_format_ignored_the_users_own_columns(older, expected):
    momentum()
    run(data := random_walk().to_frame())
    if older:
        as_first_format()
    result = run(data.with_columns(open_interest=pl.col("volume")))
    assert (result.resumed, result.trials) == expected


def test_a_newer_setting_counts_only_where_it_is_not_the_default():
    momentum()
    run(random_walk())
    assert run(random_walk(), maker_fee_bps=None, instruments={}).resumed == 2
    assert run(random_walk(), maker_fee_bps=1).resumed == 0
