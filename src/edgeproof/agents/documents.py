"""Agents and reviews as plain data."""

import json
from typing import Any

from edgeproof.agents.live.paper.accounts import find_account
from edgeproof.agents.live.paper.record import paper_run
from edgeproof.agents.review import proposals
from edgeproof.agents.review.loss_review import ReviewResult
from edgeproof.agents.shadows.scoring import shadow_scores
from edgeproof.agents.store import AgentStore
from edgeproof.market.clock import iso
from edgeproof.reports.documents.encoding import attributes
from edgeproof.reports.documents.gate import gate_document
from edgeproof.reports.documents.run import run_document

# A backtest's trades are not something that happened. A paper trade belongs to the version that decided on it: in a
# replay, or after a delayed fill, the clock says nothing about that. A live step is one that has `ready`.
_TRADES_BY_VERSION = """
SELECT
    coalesce(
        steps.version,
        (SELECT max(number) FROM versions WHERE agent = trades.agent AND created_at <= entry_time),
        1
    ) AS version,
    count(*), total(pnl), count(steps.time) - count(steps.ready)
FROM trades LEFT JOIN steps ON source = 'worker' AND book = ? AND steps.time = coalesce(
    (SELECT max(time) FROM entries WHERE agent = trades.agent AND symbol = trades.symbol AND time <= entry_time
        AND pnl IS NOT NULL),
    entry_time
)
WHERE agent = ? AND source != 'backtest' GROUP BY 1
"""


def agent_summary(store: AgentStore, name: str) -> dict[str, Any]:
    agent = store.agent(name)
    sql = "SELECT count(*), total(pnl) FROM trades WHERE agent = ?"
    ((closed, pnl),) = store.db.all(sql, agent.name)
    return {
        **attributes(agent, "name", "kind", "version", "cash", "policy", "history_from", "paused"),
        "locked": list(agent.locked),
        "closed_trades": closed,
        "pnl": pnl,
        "fixes_tried": store.trials(agent.name),
        "waiting_proposal": next((each["id"] for each in proposals.listed(store, name, waiting_only=True)), None),
    }


def agent_document(store: AgentStore, name: str) -> dict[str, Any]:
    agent = store.agent(name)

    def rows(sql: str, *times: str) -> list[dict[str, Any]]:
        return [{**row, **{key: iso(row[key]) for key in times}} for row in map(dict, store.db.all(sql, agent.name))]

    columns = "symbol, side, entry_time, entry_price, exit_time, exit_price, pnl, return_pct, reason"
    run = paper_run(store, agent.name)
    document = {
        **agent_summary(store, name),
        "live": agent.live.model_dump(mode="json"),
        "shadows": shadow_scores(store, agent.name),
        "rules": agent.definition.rules,
        "how_it_improves": how_it_improves(store, agent.name),
        "reviews": rows(
            "SELECT id, time, reviewer, losses, diagnosis FROM reviews WHERE agent = ? ORDER BY id", "time"
        ),
        "audit": rows("SELECT time, actor, action, proposal, detail FROM audit WHERE agent = ? ORDER BY id", "time"),
        "trades": rows(f"SELECT {columns} FROM trades WHERE agent = ? ORDER BY entry_time", "entry_time", "exit_time"),
    }
    # Once the worker has run it, its paper record is there under the keys of a backtest.
    return {**document, **run_document(run)} if run else document


def how_it_improves(store: AgentStore, name: str) -> list[dict[str, Any]]:
    """Each version: what changed, what its backtest promised, and the trades opened while it was the rule."""
    versions = store.db.all(
        "SELECT versions.*, gate FROM versions LEFT JOIN proposals ON id = proposal WHERE versions.agent = ? "
        "ORDER BY number",
        name,
    )
    account, history = find_account(store, name), []
    since = {row["version"]: row for row in store.db.all(_TRADES_BY_VERSION, account and account.id, name)}
    for version in versions:
        _, closed, pnl, replayed = since.get(version["number"], (None, 0, 0.0, 0))
        history.append(
            {
                "version": version["number"],
                "time": iso(version["created_at"]),
                **{key: version[key] for key in ("author", "reason", "proposal")},
                "changes": json.loads(version["changes"]),
                "promised": version["gate"] and _promise(json.loads(version["gate"])),
                "since": {"closed_trades": closed, "pnl": pnl, "replayed": replayed},
            }
        )
    return history


def _promise(gate: dict[str, Any]) -> dict[str, Any]:
    (fix,) = gate["fixes"]
    return {
        "return_pct": fix["return_pct"],
        "previous_return_pct": gate["current"]["return_pct"],
        "days": gate["window_days"] * len(fix["window_returns_pct"]),
        "verdict": fix["evidence"]["verdict"],
    }


def review_document(store: AgentStore, result: ReviewResult) -> dict[str, Any]:
    return {
        **attributes(result, "agent", "reviewer", "losses", "diagnosis"),
        "rounds": [gate_document(each) for each in result.rounds],
        "proposal": result.proposal and proposals.proposal(store, result.proposal),
    }
