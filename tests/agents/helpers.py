"""A clock that tests move, an agent that loses, and what a reviewer might say of it."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import edgeproof as ep
from edgeproof.agents.history import add_trades, closed_trades, with_facts
from edgeproof.agents.review import proposals
from edgeproof.agents.review.loss_review import review
from edgeproof.agents.review.losses import new_losses
from edgeproof.agents.store import AgentStore
from edgeproof.strategies.base import Definition
from edgeproof.strategies.loading import load_strategy
from tests.validation.gate_cases import RULES, launches

DATA, LATER_DATA = launches(), launches(110)
GOOD, USELESS = {"filters.quality.min": 50}, {"position_pct": 50}


@dataclass
class Clock:
    now: int = 1_750_000_000_000

    def __call__(self):
        return self.now


def add(store, rules=RULES, name="bot", **terms):
    return store.add(name, load_strategy(rules), by="ann", **terms)


def add_loser(store, **terms):
    """With the history that its first review would import, which is worked out once for all tests."""
    add(store, **terms)
    with store.db.transaction():
        add_trades(store, "bot", _history(), "backtest")


@cache
def _history():
    return with_facts(closed_trades(ep.backtest(RULES, DATA, gas_usd=0)), load_strategy(RULES).entry_facts(DATA))


def reviewed(store, data=DATA, **options):
    return review(store, "bot", data, gas_usd=0, **options)


@cache
def _proposal():
    with TemporaryDirectory() as folder, AgentStore(Path(folder)) as store:
        add_loser(store, policy="strict")
        return proposals.proposal(store, reviewed(store).proposal)


def filed(store, policy="standard"):
    """Adds the agent with the proposal that its review leads to. The review is made once for all tests."""
    made, agent = _proposal(), add(store, policy=policy)
    review = store.db.insert("reviews", agent="bot", time=store.now(), reviewer="", losses=1, diagnosis="", rounds="[]")
    proposals.file_proposal(store, agent, review, Definition(made["rules"], {}), "", made["gate"] | {"policy": policy})
    return proposals.proposal(store, 1)


def unreviewed(store, by_day=False):
    return new_losses(store, "bot", by_day=by_day).losses


def advice(*fixes, inspired_by=(1,), diagnosis="Low quality."):
    def written(changes):
        return [{"field": field, "value": json.dumps(value)} for field, value in changes.items()]

    listed = [{"summary": "A fix", "changes": written(fix), "inspired_by": list(inspired_by)} for fix in fixes]
    return {"diagnosis": diagnosis, "fixes": listed}
