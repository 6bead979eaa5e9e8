"""How each shadow has done."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

import numpy as np

from edgeproof.agents.books import find_book, paper_run
from edgeproof.agents.shadows import shadow_rows
from edgeproof.agents.store import FilterTerms, Store
from edgeproof.errors import InputError, NotEnoughDataError
from edgeproof.market.clock import iso
from edgeproof.reports.document import json_safe
from edgeproof.validation.comparison import compare

_FEWEST_VETOES, _FEWEST_TRADES = 10, 30


def shadow_scores(store: Store, agent: str | None = None) -> list[dict[str, Any]]:
    rows = shadow_rows(store, agent)
    return [
        json_safe(
            {**shadow_summary(row), **(_gate_score if row["filter"] else _rules_score)(store, row, _tried(store, row))}
        )
        for row in rows
    ]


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


def _tried(store: Store, row: Any) -> int:
    """Removed shadows count too: the best of many is mostly luck."""
    return int(
        store.db.all("SELECT count(*) FROM audit WHERE agent = ? AND action = 'shadow added'", row["agent"])[0][0]
    )


def _gate_score(store: Store, shadow: Any, tried: int) -> dict[str, Any]:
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
    saved, missed = -float(pnl[vetoed & (pnl < 0)].sum()), float(pnl[vetoed & (pnl > 0)].sum())

    def next_hour(vote: str) -> float | None:
        known = [row["next_hour_pct"] for row in judged if row["vote"] == vote and row["next_hour_pct"] is not None]
        return float(np.mean(known)) if known else None

    # The same vetoes, shifted round in time, keep their clusters and lose their aim.
    by_luck = np.array([-pnl[np.roll(vetoed, shift)].sum() for shift in range(0, len(pnl), len(pnl) // 2000 + 1)])
    p_value = float((by_luck >= saved - missed - 1e-9).mean()) if vetoed.any() else None
    return {
        "entries": len(votes),
        "failed": len(votes) - len(judged),
        "vetoes": len(vetoes),
        **{key: sum(veto["outcome"] == outcome for veto in vetoes) for key, outcome in _COUNTS.items()},
        "saved_usd": saved,
        "missed_usd": missed,
        "net_usd": saved - missed,
        "random_net_usd": -float(pnl.mean() * vetoed.sum()) if len(pnl) else None,
        "p_value": p_value,
        "vetoed_next_hour_return_pct": next_hour("veto"),
        "allowed_next_hour_return_pct": next_hour("allow"),
        "verdict": _gate_verdict(int(vetoed.sum()), len(pnl), p_value, tried),
        "vetoed": [{key: value for key, value in veto.items() if key != "vote"} for veto in vetoes],
    }


_COUNTS = {"good_vetoes": "good veto", "missed_trades": "missed trade", "pending": "pending"}


def _outcome(pnl: float | None) -> str:
    return "pending" if pnl is None else "good veto" if pnl < 0 else "missed trade"


def _gate_verdict(vetoes: int, trades: int, p_value: float | None, tried: int) -> str:
    if p_value is None or vetoes < _FEWEST_VETOES or trades < _FEWEST_TRADES:
        return f"Not enough evidence: that takes {_FEWEST_TRADES} closed trades, {_FEWEST_VETOES} of them vetoed."
    if p_value * tried <= 0.05:
        return "It vetoes better than chance, allowing for the shadows tried."
    return "It cannot be told from vetoing as many entries at random."


def _rules_score(store: Store, shadow: Any, tried: int) -> dict[str, Any]:
    agent, own, other = (
        shadow["agent"],
        paper_run(store, shadow["agent"]),
        paper_run(store, shadow["agent"], shadow["name"]),
    )
    if not (own and other and find_book(store, agent)):
        return {"verdict": "It has taken no step yet.", "comparison": None}
    figures = {"return_pct": other.return_pct, "max_drawdown_pct": other.max_drawdown_pct, "trades": len(other.trades)}
    try:
        (result,) = compare(own, [other], tried - 1)
    except (NotEnoughDataError, InputError) as error:
        return {**figures, "verdict": str(error), "comparison": None}
    return {**figures, "verdict": f"{result.verdict.capitalize()}. {result.reason}", "comparison": asdict(result)}
