"""The `Run` that a paper account amounts to."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from edgeproof.agents.live.feeds import family_of
from edgeproof.agents.live.paper.accounts import OWN, PaperAccount, closed_trades, find_account
from edgeproof.agents.store import AgentStore
from edgeproof.execution.account import Trade, trade_columns
from edgeproof.llm.bill import TOLERATED_FAILURES_PCT
from edgeproof.market.clock import Floats, iso
from edgeproof.notices import Notice
from edgeproof.results.builder import build_run, with_warnings
from edgeproof.results.run import Recipe, Run
from edgeproof.results.warnings import stale_fills_warning
from edgeproof.strategies.engines.holding import PARTS
from edgeproof.strategies.signals.warnings import candle_order_warnings
from edgeproof.strategies.tokens import vault

_ASSUMPTIONS = Notice(
    "paper_assumptions",
    "A paper record makes a backtest's assumptions about data and costs. A backtest's warnings list them.",
)


def account_warnings(store: AgentStore, account: PaperAccount) -> list[Notice]:
    """Rules that never get to decide stay in cash, and their flat record would look prudent."""
    warnings, funnel, totals = list[Notice](), account.saved.funnel, account.saved.totals
    sql = (
        "SELECT count(*), max(time), reason, detail FROM decisions WHERE book = ? AND action = 'failed' "
        "AND (code IS 'check_failed') = ?"
    )
    ((count, time, reason, detail),) = store.db.all(sql, account.id, False)
    if count:
        text = f"Decisions that failed: {count:,}. The latest, at {iso(time)}: {reason}: {detail[:200]}"
        warnings.append(Notice("failed_decisions", text))
    ((count, time, _, detail),) = store.db.all(sql, account.id, True)
    if count:
        ((allowed,),) = store.db.all("SELECT count(*) FROM entries WHERE agent = ?", account.agent)
        checks = count + allowed + funnel.get("vetoed", 0)
        text = (
            f"{count:,} of {checks:,} pre-trade checks failed, and each blocked an entry that nobody had judged. "
            f"At {iso(time)}, {detail[:300]}"
        )
        if 100 * count > TOLERATED_FAILURES_PCT * checks:
            warnings.append(Notice("filter_unreliable", f"This record is unreliable. {text}"))
        else:
            warnings.append(Notice("filter_checks_failed", text))
    if count := int(totals.get("down_steps", 0)):
        text = f"Steps taken without the strategy: {count:,}. They opened nothing, and only standing exits worked."
        sql = "SELECT time, down FROM steps WHERE book = ? AND down IS NOT NULL ORDER BY time DESC LIMIT 1"
        latest = "".join(f" The latest, at {iso(time)}: {why}" for time, why in store.db.all(sql, account.id))
        warnings.append(Notice("strategy_down", text + latest))
    warnings += candle_order_warnings(int(totals.get("ambiguous_exits", 0)), int(totals.get("doubtful_trails", 0)))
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
        sql = "SELECT time, symbol, action, reason, detail, code FROM decisions WHERE book = ?"
        decisions = [
            (time, symbol, action, Notice(code, reason) if code else reason, detail)
            for time, symbol, action, reason, detail, code in store.db.all(sql, account.id)
        ]
        warnings = account_warnings(store, account)
        sql = "SELECT symbol, json_extract(payload, '$.additionalIndicators.symbol') FROM entries WHERE agent = ?"
        tickers = dict(map(tuple, store.db.all(sql, owner.name))) if owner.kind == "token_filter" else {}
    times, equity, invested = zip(*steps, strict=True)
    saved, pruned = account.saved, account.pruned
    taken = len(times) + pruned.steps
    coverage_pct = min(100.0, 100 * taken / (round((times[-1] - times[0]) / (account.spacing or 1)) + 1))
    if account.error:
        warnings.append(Notice("last_step_failed", f"The last step, after {iso(times[-1])}, failed: {account.error}"))
    if account.replayed:
        text = "This record includes replayed data, so it is partly or wholly a backtest."
        warnings.append(Notice("replayed_data", text))
    if pruned.until:
        text = f"Before {iso(pruned.until)}, the record keeps only hourly equity and each day's extremes."
        warnings.append(Notice("journal_pruned", f"{text} Its return, drawdown and trades are exact."))
    columns = trade_columns(trades, saved.closing)
    if family_of(owner.kind) == "candles":
        columns["funding_usd"] = np.array([trade.funding for trade in trades], np.float64)
    if any(tickers.values()):
        columns["ticker"] = [str(tickers.get(trade.symbol) or "") or None for trade in trades]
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
        time_in_position_pct=100 * (sum(invested) + pruned.invested) / taken,
        warnings=[_ASSUMPTIONS],
        figures=_figures(owner.kind, account, trades, np.array(equity)),
    )
    return with_warnings(run, *warnings)


def _figures(kind: str, account: PaperAccount, trades: Sequence[Trade], equity: Floats) -> dict[str, Any]:
    """Those of the kind's own that need no market data. One that the journal cannot give whole is None."""
    saved, cash = account.saved, account.settings["cash"]
    if kind == "token_filter":
        cap_bps = account.settings.get("step_cap_bps") or vault.USUAL_CAP_BPS
        views = {"capped_return_pct": vault.capped, "carried_return_pct": vault.carried}
        returns = {name: 100 * (float(view(equity, cash, cap_bps)[-1]) / cash - 1) for name, view in views.items()}
        return {**(dict.fromkeys(views) if account.pruned.steps else returns), "stale_fills": saved.stale_fills}
    if family_of(kind) == "candles":
        paid = (
            {"funding_paid_usd": sum(each.funding for each in trades)} if any(each.funding for each in trades) else {}
        )
        return {"ambiguous_exits": int(saved.totals.get("ambiguous_exits", 0)), **paid}
    parts = {f"{part}_pct": 100 * saved.totals.get(part, 0) / cash for part in PARTS}
    # An account from an earlier release lacks its first steps' parts.
    return {"return_parts": parts if abs(sum(parts.values()) - 100 * (equity[-1] / cash - 1)) < 1e-6 else None}
