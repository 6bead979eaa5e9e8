"""Replays for an agent that has shadows."""

import polars as pl

from edgeproof.agents.agent import FilterTerms
from edgeproof.agents.live.background_jobs import run_replay
from edgeproof.agents.live.worker import open_worker
from edgeproof.agents.shadows import following as shadows
from edgeproof.agents.shadows.scoring import shadow_scores
from edgeproof.agents.workspace import WorkerSettings, Workspace
from edgeproof.strategies.loading import load_strategy
from tests.strategies.tokens.helpers import at


def worker_for(store, data):
    data.write_parquet(path := store.folder.parent / "data.parquet")
    return open_worker(Workspace(store.folder), {"gas_usd": 0}, replayed=[path], clock=store.now)


def replay(store, data, failed=(), **settings):
    with worker_for(store, data) as worker:
        assert run_replay(worker, WorkerSettings(**settings)) == list(failed)
        assert worker.failures == {}


def until(hour, data):
    return data.filter(pl.col("time") <= at(60 * hour))


def shadow(store, subject, name="other"):
    subject = subject if isinstance(subject, FilterTerms) else load_strategy(subject)
    shadows.add_shadow(store, "bot", name, subject, by="ann")


def score(store):
    (only,) = shadow_scores(store, "bot")
    return only
