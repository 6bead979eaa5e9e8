"""Agents and reviews as plain data."""

import json
from collections.abc import Mapping
from typing import Any

from edgeproof.agents.agent import Agent, with_costs
from edgeproof.agents.live.feeds import family_of
from edgeproof.agents.live.paper.accounts import find_account
from edgeproof.agents.live.paper.market import with_market
from edgeproof.agents.live.paper.record import paper_run
from edgeproof.agents.review import proposals
from edgeproof.agents.review.loss_review import ReviewResult
from edgeproof.agents.shadows.scoring import shadow_scores
from edgeproof.agents.store import AgentStore
from edgeproof.agents.watching.watch import edge_document
from edgeproof.errors import EdgeproofError
from edgeproof.market.clock import iso
from edgeproof.notices import as_json
from edgeproof.reports.documents.encoding import attributes, json_safe
from edgeproof.reports.documents.gate import gate_document
from edgeproof.reports.documents.run import run_document
from edgeproof.results.run import Run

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
_COSTS = {
    "candles": ("fee_bps", "maker_fee_bps", "slippage_bps", "instruments"),
    "snapshots": ("gas_usd",),
    "history": ("fee_bps", "slippage_bps", "bridge_bps", "chain_gas_usd"),
}
_OF_THE_WHOLE_PERIOD = ("start", "end", "return_pct", "baseline_return_pct", "next_step")


def agent_summary(store: AgentStore, name: str) -> dict[str, Any]:
    agent = store.agent(name)
    sql = "SELECT count(*), total(pnl) FROM trades WHERE agent = ?"
    ((closed, pnl),) = store.db.all(sql, agent.name)
    return {
        **attributes(agent, "name", "kind", "version", "cash", "policy", "history_from", "paused"),
        "locked": list(agent.locked),
        "closed_trades": closed,
        "pnl": pnl,
        "fixes_tried": store.fixes_tried(agent.name),
        "waiting_proposal": next((row["id"] for row in proposals.waiting(store) if row["agent"] == agent.name), None),
    }


def agent_document(store: AgentStore, name: str) -> dict[str, Any]:
    return agent_and_record(store, name)[0]


def agent_and_record(store: AgentStore, name: str, *, market: bool = True) -> tuple[dict[str, Any], Run | None]:
    """With the paper record in full. Without `market`, that lacks the benchmark, and reads no market data."""
    agent = store.agent(name)
    run = paper_run(store, agent.name)

    def rows(sql: str, *times: str) -> list[dict[str, Any]]:
        return [
            {**row, **{key: row[key] and iso(row[key]) for key in times}}
            for row in map(dict, store.db.all(sql, agent.name))
        ]

    entry_time = "CASE WHEN entry_known THEN entry_time END AS entry_time"
    columns = f"symbol, side, {entry_time}, entry_price, exit_time, exit_price, pnl, return_pct, reason"
    sql = f"SELECT {columns} FROM trades WHERE agent = ? ORDER BY trades.entry_time"
    trades, account = rows(sql, "entry_time", "exit_time"), find_account(store, agent.name)
    document = {
        **agent_summary(store, name),
        "live": agent.live.model_dump(mode="json"),
        "shadows": shadow_scores(store, agent.name),
        "edge": edge_document(store, agent),
        "rules": agent.definition.rules,
        "params": _params(store, agent),
        "costs": _costs(agent, account.settings if account else agent.live.settings),
        "how_it_improves": how_it_improves(store, agent.name),
        "reviews": rows(
            "SELECT id, time, reviewer, losses, diagnosis FROM reviews WHERE agent = ? ORDER BY id", "time"
        ),
        "audit": rows("SELECT time, actor, action, proposal, detail FROM audit WHERE agent = ? ORDER BY id", "time"),
        "trades": trades,
        "real_trades": trades if agent.history_from == "file" else [],
    }
    if run and market:
        run = with_market(run, store, agent.name)
    # Once the worker has run it, its paper record is there under the keys of a backtest.
    return ({**document, **run_document(run)} if run else document), run


def _params(store: AgentStore, agent: Agent) -> dict[str, Any]:
    """The rules of a Python strategy hold only the values that were chosen. Its code has the others."""
    if "strategy" not in agent.definition.rules:
        return {}
    try:
        fields = store.strategy(agent.name, agent.definition).fields()
    except EdgeproofError:  # an agent whose code no longer loads must still be shown
        return {}
    return {name: json_safe(value) for name, value in fields.items() if name != "code" and value is not None}


def _costs(agent: Agent, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Those that its kind pays, with the ones that were adopted."""
    paid = with_costs(settings, agent.live.costs)
    return {name: paid[name] for name in _COSTS[family_of(agent.kind)] if paid.get(name) not in (None, {})}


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
                **_unseen_data(store, version["proposal"]),
                "since": {"closed_trades": closed, "pnl": pnl, "replayed": replayed},
            }
        )
    return history


def _unseen_data(store: AgentStore, number: int | None) -> dict[str, Any]:
    """What a proposal's forward trial and confirmation said of it."""
    proposal = proposals.proposal(store, number) if number else {}
    return {key: proposal.get(key) for key in ("trial", "confirmation")}


def _promise(gate: dict[str, Any]) -> dict[str, Any]:
    (fix,) = gate["fixes"]
    return {
        "return_pct": fix["return_pct"],
        "previous_return_pct": gate["current"]["return_pct"],
        "days": gate["window_days"] * len(fix["window_returns_pct"]),
        "verdict": fix["evidence"]["verdict"],
        "whole_period": (whole := fix.get("whole_period")) and {key: whole[key] for key in _OF_THE_WHOLE_PERIOD},
    }


def review_document(store: AgentStore, result: ReviewResult) -> dict[str, Any]:
    rounds = [gate_document(each) for each in result.rounds]
    proposal = proposals.proposal(store, result.proposal) if result.proposal else None
    # With nothing to propose, the first round had the reviewer's best ideas.
    said = proposal or next(iter(rounds), {"next_step": "keep", "answer": "Keep what you have: there is no fix."})
    return {
        **attributes(result, "agent", "reviewer", "losses", "diagnosis"),
        **{key: said.get(key) for key in ("next_step", "answer", "confirm_command")},
        "sealed_from": result.seal and iso(result.seal),
        **as_json("warning", result.warnings),
        "rounds": rounds,
        "proposal": proposal,
    }
