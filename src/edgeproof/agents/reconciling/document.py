"""A reconciliation as plain data: the gap, the measured costs, and what those do to the backtest."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from edgeproof.agents.agent import Agent, SymbolCosts
from edgeproof.agents.live.feeds import family_of
from edgeproof.agents.reconciling.comparing import LinedUp, RealSide
from edgeproof.agents.reconciling.cost_load import CostLoad
from edgeproof.agents.reconciling.costs import FEWEST_TRADES, MeasuredCosts, costs_to_adopt, measure_costs
from edgeproof.agents.reconciling.gap import PARTS, Parts, split_gap, total_parts
from edgeproof.agents.reconciling.pairs import TradePair
from edgeproof.agents.reconciling.reference import AgentBacktests, own_settings
from edgeproof.agents.store import AgentStore
from edgeproof.agents.watching.backtest import promise_of
from edgeproof.agents.workspace import Workspace
from edgeproof.errors import EmptyPeriodError, InputError, NotEnoughDataError
from edgeproof.execution.positions import SIDE_NAMES
from edgeproof.interop.results.currencies import is_dollars
from edgeproof.market.clock import iso
from edgeproof.notices import Notice, abridged
from edgeproof.reports.documents.encoding import with_codes
from edgeproof.results.run import Run
from edgeproof.trials.ledger import seal_of

FORMAT_VERSION = 1


def reconciliation(
    workspace: Workspace,
    store: AgentStore,
    agent: Agent,
    real: RealSide,
    lined_up: LinedUp,
    backtests: AgentBacktests | None = None,
) -> dict[str, Any]:
    """With `backtests`, the effect of the costs is found by running again. Else the backtest on record is repriced."""
    pairs, reference, currency = lined_up.pairs, lined_up.reference, real.statement.currency
    splits = [split_gap(pair) for pair in pairs]
    theirs, ours = (math.fsum(each.pnl for pair in pairs if (each := pair[side])) for side in (1, 0))
    measured = measure_costs(pairs, lined_up.within, own_settings(workspace, store, agent), agent.live.costs)
    adoptable = costs_to_adopt(measured) if family_of(agent.kind) == "candles" else {}
    warnings = [*lined_up.warnings, *real.statement.notes, *reference.warnings, *_unknown_parts(pairs, splits)]
    document = {
        "format_version": FORMAT_VERSION,
        "agent": agent.name,
        "source": real.name,
        "against": reference.kind,
        "start": iso(lined_up.start),
        "end": iso(lined_up.end),
        "currency": "USD" if not currency or is_dollars(currency) else currency,
        "simulated": reference.simulated or real.statement.simulated,
        "real_pnl": theirs,
        "reference_pnl": ours,
        "gap": theirs - ours,
        "parts": total_parts(pairs, splits),
        "paired_trades": len(lined_up.paired),
        "missed_trades": sum(not pair.real for pair in pairs),
        "extra_trades": sum(not pair.reference for pair in pairs),
        "costs": [asdict(each) for each in measured],
        "costs_to_adopt": {symbol: dict(each) for symbol, each in adoptable.items()},
        "effect": _effect(store, agent, adoptable, backtests) if adoptable else None,
        "adopted": False,
        "warnings": [*warnings, *_cost_warnings(measured, real)],
        "trades": [_trade(pair, split) for pair, split in zip(pairs, splits, strict=True)],
    }
    return with_codes(document)


def adopt_costs(store: AgentStore, agent: Agent, document: Mapping[str, Any], *, by: str) -> None:
    """The worker takes them up at its next step."""
    if family_of(agent.kind) != "candles":
        raise InputError(f"Only signal agents have costs for each symbol, and {agent.name} is a {agent.kind} agent.")
    if not (costs := {symbol: SymbolCosts(**each) for symbol, each in document["costs_to_adopt"].items()}):
        raise NotEnoughDataError(f"Nothing was adopted: no symbol has the {FEWEST_TRADES} paired trades that it takes.")
    said = (f"{symbol}: fee {each.fee_bps:g} bps, slippage {each.slippage_bps:g} bps" for symbol, each in costs.items())
    with store.db.transaction():
        live = store.agent(agent.name).live
        changed = live.model_copy(update={"costs": live.costs | costs})
        store.db.run("UPDATE agents SET live = ? WHERE name = ?", changed.model_dump_json(), agent.name)
        store.audit(agent.name, by, "costs adopted", "; ".join(said))


def _trade(pair: TradePair, parts: Parts) -> dict[str, Any]:
    row: dict[str, Any] = {
        "symbol": pair.either.symbol,
        "side": SIDE_NAMES.get(pair.either.side),
        "status": "missed" if not pair.real else "extra" if not pair.reference else "paired",
    }
    for name, trade in pair._asdict().items():
        row[name] = trade and {
            **{key: (time := getattr(trade, key)) and iso(time) for key in ("entry_time", "exit_time")},
            **{key: getattr(trade, key) for key in ("entry_price", "exit_price", "quantity", "fees", "funding", "pnl")},
        }
    return row | {
        "gap": (pair.real.pnl if pair.real else 0.0) - (pair.reference.pnl if pair.reference else 0.0),
        "parts": parts,
    }


def _effect(
    store: AgentStore, agent: Agent, costs: Mapping[str, SymbolCosts], backtests: AgentBacktests | None
) -> dict[str, Any] | None:
    promise = promise_of(store, agent)
    if backtests and (runs := _unsealed_runs(backtests, costs)):
        method, start, end = "rerun", iso(runs[0].start), iso(runs[0].end)
        before, after = map(CostLoad.of, runs)
    elif promise:
        method, start, end = "repriced", iso(promise.start), iso(promise.end)
        before, after = promise.costs.repriced(agent.live.costs), promise.costs.repriced(agent.live.costs | dict(costs))
    else:
        return None
    sides = {
        name: {"return_pct": load.return_pct, "cost_bps": load.cost_bps, "breakeven_cost_bps": load.breakeven_cost_bps}
        for name, load in (("before", before), ("after", after))
    }
    return {"method": method, "start": start, "end": end, **sides}


def _unsealed_runs(backtests: AgentBacktests, costs: Mapping[str, SymbolCosts]) -> list[Run]:
    """On the agent's costs, and on these. There are none if all the data is sealed."""
    try:
        return [backtests.run(costs=each, end=seal_of(backtests.store.folder)) for each in ({}, costs)]
    except EmptyPeriodError:
        return []


def _unknown_parts(pairs: Sequence[TradePair], splits: Sequence[Parts]) -> Iterator[Notice]:
    paired = sum(bool(pair.reference and pair.real) for pair in pairs)
    counts = {name: count for name in PARTS if (count := sum(split[name] is None for split in splits))}
    if counts:
        listed = ", ".join(f"{name} for {count:,}" for name, count in counts.items())
        text = f"Of {paired:,} paired trades, these parts are unknown: {listed}."
        yield Notice("parts_unknown", f"{text} What they add to the gap stands under unexplained.")


def _cost_warnings(measured: Sequence[MeasuredCosts], real: RealSide) -> Iterator[Notice]:
    costs = {f"{each.symbol} {name}": getattr(each, name) for each in measured for name in ("fee", "slippage")}
    if few := [f"{name} ({cost.trades})" for name, cost in costs.items() if cost.adopt_bps is None]:
        text = f"There are too few fills to measure {abridged(few)}. Each takes {FEWEST_TRADES} paired trades."
        yield Notice("too_few_fills", text)
    if lower := [name for name, it in costs.items() if it.adopt_bps is not None and it.adopt_bps < it.assumed_bps]:
        yield Notice(
            "costs_lowered",
            f"Adopting lowers {abridged(lower)}, which makes backtests look better. Good fills may be luck or a calm "
            "market, so a lower cost is taken at the high end of its interval, and never below zero.",
        )
    if real.statement.bar:
        text = "Every fill lies on a candle's opening, as in a backtest. If the file is one, its costs are made up."
        yield Notice("fills_look_simulated", f"{text} It is not kept as the agent's real record.")
