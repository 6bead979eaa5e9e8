"""A clock that tests move, and a source that says what it is told to."""

from dataclasses import dataclass, field

import polars as pl

from edgeproof.market.clock import MINUTE, parse_time
from edgeproof.market.snapshots.store import SnapshotStore
from edgeproof.sources.tokens.recorder import Recorder
from edgeproof.sources.tokens.settings import RecordSettings

START = parse_time("2026-09-14", "start")


def at(minute):
    return START + round(minute * MINUTE)


@dataclass
class Clock:
    now: int = START

    def __call__(self):
        return self.now

    def sleep(self, seconds):
        self.now += round(seconds * 1000)


@dataclass
class Scripted:
    """`answer` is rows by token, an error, or a function that gives either."""

    name: str
    answer: object
    followed: set = field(default_factory=set)

    def snapshot(self, time, followed):
        self.followed = set(followed)
        answer = self.answer() if callable(self.answer) else self.answer
        if isinstance(answer, Exception):
            raise answer
        return pl.DataFrame([{"token": token, **row} for token, row in answer.items()])


def row(trades=5, price=1.0, **more):
    return {"price_usd": price, "depth_usd": 1e6, "fee_bps": 0, "tax_bps": 0, "trades_1h": trades, **more}


def recorder_of(folder, clock, *sources, **settings):
    return Recorder(SnapshotStore(folder / "snapshots"), sources, RecordSettings(**settings), clock, clock.sleep)


def by_token(rows):
    return {row["token"]: row for row in rows.iter_rows(named=True)}
