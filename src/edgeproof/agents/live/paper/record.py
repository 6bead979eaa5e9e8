"""The `Run` that a paper account amounts to."""

import numpy as np

from edgeproof.agents.live.feeds import family_of
from edgeproof.agents.live.paper.accounts import OWN, PaperAccount, closed_trades, find_account
from edgeproof.agents.store import AgentStore
from edgeproof.execution.account import trade_columns
from edgeproof.market.clock import iso
from edgeproof.notices import Notice
from edgeproof.results.builder import build_run, with_warnings
from edgeproof.results.run import Recipe, Run
from edgeproof.results.warnings import stale_fills_warning

_ASSUMPTIONS = Notice(
    "paper_assumptions",
    "A paper record makes a backtest's assumptions about data and costs. A backtest's warnings list them.",
)


def account_warnings(store: AgentStore, account: PaperAccount) -> list[Notice]:
    """Rules that never get to decide stay in cash, and their flat record would look prudent."""
    warnings, funnel = [], account.saved.funnel
    sql = "SELECT count(*), max(time), reason, detail FROM decisions WHERE book = ? AND action = 'failed'"
    ((count, time, reason, detail),) = store.db.all(sql, account.id)
    if count:
        text = f"Decisions that failed: {count:,}. The latest, at {iso(time)}: {reason}: {detail[:200]}"
        warnings.append(Notice("failed_decisions", text))
    if funnel.get("asked") == funnel.get("warming_up", 0) > 0:
        text = "It has not finished warming up: it asks for more history than it has had."
        warnings.append(Notice("warming_up", text))
    if stale := account.saved.stale_fills:
        warnings.append(stale_fills_warning(stale, "the haircut"))
    return warnings + account.saved.funding.warnings(account.agent)


def paper_run(store: AgentStore, agent: str, name: str = OWN) -> Run | None:
    """An account's record so far, or None before its first step."""
    owner = store.agent(agent)
    with store.reading():
        if not (account := find_account(store, owner.name, name)):
            return None
        sql = "SELECT time, equity, invested FROM steps WHERE book = ? AND equity IS NOT NULL ORDER BY time"
        if not (steps := store.db.all(sql, account.id)):
            return None
        trades = sorted(
            [*closed_trades(store, account), *account.saved.positions.values()],
            key=lambda trade: (trade.entry_time, trade.symbol),
        )
        decisions = store.db.all(
            "SELECT time, symbol, action, reason, detail FROM decisions WHERE book = ?", account.id
        )
        warnings = account_warnings(store, account)
    times, equity, invested = zip(*steps, strict=True)
    saved = account.saved
    coverage_pct = min(100.0, 100 * len(times) / (round((times[-1] - times[0]) / (account.spacing or 1)) + 1))
    if account.error:
        warnings.append(Notice("last_step_failed", f"The last step, after {iso(times[-1])}, failed: {account.error}"))
    if account.replayed:
        text = "This record includes replayed data, so it is partly or wholly a backtest."
        warnings.append(Notice("replayed_data", text))
    columns, figures = trade_columns(trades, saved.closing), dict[str, float]()
    if owner.kind == "token_filter":
        figures["stale_fills"] = saved.stale_fills
    elif family_of(owner.kind) == "candles":
        columns["funding_usd"] = np.array([trade.funding for trade in trades], np.float64)
        if columns["funding_usd"].any():
            figures["funding_paid_usd"] = float(columns["funding_usd"].sum())
    run = build_run(
        strategy=f"{owner.name} {name}".strip(),
        kind=owner.kind,
        recipe=Recipe((account.definition or owner.definition).rules, account.settings, None, {}),
        cash=account.settings["cash"],
        start=min(times[0], trades[0].entry_time) if trades else times[0],
        times=times,
        equity=equity,
        trades=columns,
        coverage_pct=coverage_pct,
        simulated=account.simulated,
        wiped_out=saved.wiped_out,
        decisions=decisions,
        funnel=saved.funnel,
        time_in_position_pct=100 * sum(invested) / len(invested),
        warnings=[_ASSUMPTIONS],
        figures=figures,
    )
    return with_warnings(run, *warnings)
