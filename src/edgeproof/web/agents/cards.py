"""An agent at a glance."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from edgeproof.agents.documents import agent_summary
from edgeproof.agents.live.paper.accounts import PaperAccount, find_account
from edgeproof.agents.live.paper.timing import is_stale
from edgeproof.agents.store import AgentStore
from edgeproof.market.clock import HOUR, iso
from edgeproof.reports.blocks import Figure, figure
from edgeproof.reports.wording import shown, when

_POINTS = 100
_IMPORTED = {"backtest": "Closed trades from a backtest", "file": "Real trades, from your file"}


@dataclass(frozen=True)
class AgentCard:
    agent: dict[str, Any]
    state: str
    figures: tuple[Figure, ...]
    outline: str  # of its equity, as the points of a polyline in a box of 100 by 100
    note: str


def agent_card(store: AgentStore, name: str) -> AgentCard:
    agent, account = agent_summary(store, name), find_account(store, name)
    state = state_of(account, paused=agent["paused"], now=store.now())
    equity = _sampled_equity(store, account) if account else []
    if not (account and account.saved.time and equity):
        figures = figure("cash", agent["cash"]), figure("pnl", agent["pnl"])
        trades = figure("trades", agent["closed_trades"])
        return AgentCard(agent, state, (*figures, trades), "", _IMPORTED.get(agent["history_from"], "No trades yet"))
    cash = account.settings["cash"]
    ((closed,),) = store.db.all("SELECT count(*) FROM paper_trades WHERE book = ?", account.id)
    figures = figure("equity", equity[-1], name="Paper equity"), figure("return_pct", 100 * (equity[-1] / cash - 1))
    trades = figure("trades", closed + len(account.saved.positions))
    caveats = {"simulated data": account.simulated, "includes a replay": account.replayed}
    note = " · ".join([f"Last step {when(iso(account.saved.time))}", *(text for text in caveats if caveats[text])])
    if agent["history_from"] == "file":
        note += f" · real trades: {shown('pnl', agent['pnl'])} in {agent['closed_trades']:,}"
    return AgentCard(agent, state, (*figures, trades), _outline([cash, *equity]), note)


def state_of(account: PaperAccount | None, *, paused: bool, now: int) -> str:
    if account and account.error:
        return "failing"
    if paused:
        return "paused"
    if not account or account.saved.time is None:
        return "not started"
    if account.saved.wiped_out:
        return "wiped out"
    spacing, age = account.spacing or HOUR, now - account.saved.time
    is_fresh = not is_stale(age, spacing)
    # An account stays marked as replayed after it has gone live.
    if account.replayed and not (is_fresh and age >= 0):
        return "replayed"
    return "running" if is_fresh else "stale"


def _sampled_equity(store: AgentStore, account: PaperAccount) -> list[float]:
    """By a few look-ups, so that the page takes no longer as the records grow."""
    steps = "SELECT time, equity FROM steps WHERE book = ? AND equity IS NOT NULL"
    if not (first := store.db.one(f"{steps} ORDER BY time LIMIT 1", account.id)):
        return []
    times = np.linspace(first["time"], max(first["time"], account.saved.time or 0), _POINTS).round().tolist()
    latest = f"{steps} AND time <= ? ORDER BY time DESC LIMIT 1"
    return [store.db.all(latest, account.id, time)[0]["equity"] for time in times]


def _outline(values: list[float]) -> str:
    low, high = min(values), max(values)
    heights = [95 - 90 * (value - low) / (high - low) if high > low else 50 for value in values]
    return " ".join(f"{100 * at / (len(values) - 1):.1f},{height:.1f}" for at, height in enumerate(heights))
