"""How each shadow has done."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from edgeproof.agents.agent import FilterTerms
from edgeproof.agents.live.paper.accounts import find_account
from edgeproof.agents.live.paper.record import paper_run
from edgeproof.agents.shadows.following import failures, shadow_rows
from edgeproof.agents.store import AgentStore
from edgeproof.ai_filters.luck import shift_test
from edgeproof.errors import InputError, NotEnoughDataError
from edgeproof.market.clock import iso, to_datetime
from edgeproof.reports.documents.encoding import json_safe, with_codes
from edgeproof.reports.wording import counted
from edgeproof.validation.comparison import compare

_FEWEST_VETOES, _FEWEST_TRADES = 10, 30


def shadow_scores(store: AgentStore, agent: str | None = None) -> list[dict[str, Any]]:
    return [json_safe(_score(store, row)) for row in shadow_rows(store, agent)]


def _score(store: AgentStore, row: Any) -> dict[str, Any]:
    # Removed shadows count too: the best of many is mostly luck.
    ((tried,),) = store.db.all("SELECT count(*) FROM audit WHERE agent = ? AND action = 'shadow added'", row["agent"])
    score = (_filter_score if row["filter"] else _rules_score)(store, row, tried)
    if own := find_account(store, row["agent"]):
        if own.simulated:
            score["verdict"] += " The data is simulated."
        if own.replayed:
            score["verdict"] += " This includes replayed data, so it is partly or wholly a backtest."
    return {**shadow_summary(row), **score}


def shadow_summary(row: Any) -> dict[str, Any]:
    terms = row["filter"] and FilterTerms.model_validate_json(row["filter"])
    what = (terms.model or terms.gate or "local rules") if terms else "other rules"
    kind, since = "gate" if terms else "rules", row["after"] and iso(row["after"])
    return {
        "agent": row["agent"],
        "name": row["name"],
        "type": kind,
        "uses": what,
        "since": since,
        "error": row["error"],
    }


def _filter_score(store: AgentStore, shadow: Any, tried: int) -> dict[str, Any]:
    votes = store.db.all(
        "SELECT time, symbol, vote, reason, pnl, next_hour_pct FROM votes JOIN entries ON entry = id AND agent = ? "
        "WHERE shadow = ? AND NOT cancelled ORDER BY time",
        shadow["agent"],
        shadow["id"],
    )
    vetoes = [
        {**dict(row), "time": iso(row["time"]), "outcome": _outcome(row["pnl"])}
        for row in votes
        if row["vote"] == "veto"
    ]
    judged = [row for row in votes if row["vote"] in ("veto", "allow")]
    settled = [row for row in judged if row["pnl"] is not None]
    pnl, vetoed = np.array([row["pnl"] for row in settled]), np.array([row["vote"] == "veto" for row in settled], bool)
    saved, missed = abs(float(pnl[vetoed & (pnl < 0)].sum())), float(pnl[vetoed & (pnl > 0)].sum())

    def next_hour(vote: str) -> float | None:
        known = [row["next_hour_pct"] for row in judged if row["vote"] == vote and row["next_hour_pct"] is not None]
        return float(np.mean(known)) if known else None

    p_value = min(1.0, tried * float(shift_test(pnl, ~vetoed[None])[1][0])) if vetoed.any() else None
    verdict = _filter_verdict(int(vetoed.sum()), len(pnl), p_value, saved - missed)
    return {
        "entries": len(votes),
        "failed": len(votes) - len(judged),
        "vetoes": len(vetoes),
        **{key: sum(veto["outcome"] == outcome for veto in vetoes) for key, outcome in _COUNTS.items()},
        "saved_usd": saved,
        "missed_usd": missed,
        "net_usd": saved - missed,
        "random_net_usd": 0.0 - float(pnl.mean() * vetoed.sum()) if len(pnl) else None,
        "p_value": p_value,
        "vetoed_next_hour_return_pct": next_hour("veto"),
        "allowed_next_hour_return_pct": next_hour("allow"),
        "verdict": verdict + _gaps(store, shadow, votes),
        "vetoed": [{key: value for key, value in veto.items() if key != "vote"} for veto in vetoes],
    }


_COUNTS = {"good_vetoes": "good veto", "missed_trades": "missed trade", "pending": "pending"}


def _outcome(pnl: float | None) -> str:
    return "pending" if pnl is None else "good veto" if pnl < 0 else "missed trade"


def _filter_verdict(vetoes: int, trades: int, p_value: float | None, net: float) -> str:
    if p_value is None or vetoes < _FEWEST_VETOES or trades < _FEWEST_TRADES:
        return f"Not enough evidence: that takes {_FEWEST_TRADES} closed trades, {_FEWEST_VETOES} of them vetoed."
    if p_value > 0.05:
        return "It has not shown that it does better than vetoing as many entries at random."
    but = ", but it has missed as much as it saved, or more" if net <= 0 else ""
    return f"It vetoes better than chance, allowing for the shadows tried{but}."


def _gaps(store: AgentStore, shadow: Any, votes: list[Any]) -> str:
    """What the figures leave out."""
    notes = ""
    if failed := [row["reason"] for row in votes if row["vote"] == "failed"]:
        notes += f" It failed on {len(failed):,} of {len(votes):,} entries, which are left out. The first: "
        notes += f"{failed[0][:200].rstrip('.')}."
    sql = "SELECT count(*) FROM entries WHERE agent = ? AND time > ? AND NOT cancelled"
    if (waiting := store.db.all(sql, shadow["agent"], shadow["after"] or 0)[0][0] - len(votes)) > 0:
        notes += f" It has yet to judge {waiting:,} of the agent's entries."
    return notes


def _rules_score(store: AgentStore, shadow: Any, tried: int) -> dict[str, Any]:
    agent = store.agent(shadow["agent"])
    own, other = paper_run(store, agent.name), paper_run(store, agent.name, shadow["name"])
    if not (own and other):
        return {"verdict": "It has taken no step yet.", "comparison": None}
    if shadow["after"]:
        # From the agent's last step before it, or the comparison would leave out what its first entry cost.
        other = replace(other, start=to_datetime(shadow["after"]))
    figures = {"return_pct": other.return_pct, "max_drawdown_pct": other.max_drawdown_pct, "trades": len(other.trades)}
    notes = ""
    if failed := failures(other):
        notes += f" Its rules failed at {counted(failed, 'step')}."
    if other.end < own.end and other.return_pct > -99.99:
        notes += f" It has got only as far as {iso(other.end)}."
    if agent.live.check:
        notes += " The agent has a pre-trade check, and this account has none."
    try:
        (result,) = compare(own, [other], tried - 1)
    except (NotEnoughDataError, InputError) as error:
        return {**figures, "verdict": f"{error}{notes}", "comparison": None}
    verdict = f"{result.verdict.capitalize()}. {result.reason}{notes}"
    return {**figures, "verdict": verdict, "comparison": with_codes(asdict(result))}
