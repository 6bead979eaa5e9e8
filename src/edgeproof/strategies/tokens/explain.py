"""Why a token filter bought a token at some time, or did not."""

import difflib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import numpy as np

from edgeproof.errors import InputError, unknown_name
from edgeproof.execution.loop import Loop
from edgeproof.market.clock import Moment, iso, parse_time, to_datetime
from edgeproof.market.snapshots.series import Snapshots
from edgeproof.notices import Notice
from edgeproof.strategies.base import Setup
from edgeproof.strategies.loading import StrategyLike, load_strategy
from edgeproof.strategies.tokens.record import ticker_of
from edgeproof.strategies.tokens.replay import TokenReplay
from edgeproof.strategies.tokens.strategy import TokenFilter
from edgeproof.strategies.tokens.trader import SMALLEST_PURCHASE_USD, pool_at
from edgeproof.trials.ledger import Folder, seal_of


@dataclass(frozen=True)
class FilterCheck:
    field: str
    value: Any
    condition: str
    passed: bool


@dataclass(frozen=True)
class Explanation:
    time: datetime  # of the snapshot
    token: str
    ticker: str | None
    outcome: str
    reason: Notice
    filters: tuple[FilterCheck, ...]
    rank_by: str
    rank_value: float | None
    rank: int | None  # among those that pass the filters
    passing: int
    size_usd: float
    round_trip_cost_pct: float | None
    max_round_trip_cost_pct: float
    held_before: str | None
    bought: str | None
    simulated: bool
    row: Mapping[str, Any]
    reason_code: str  # a field, so that it is in the JSON too


def explain(
    strategy: StrategyLike,
    data: Any,
    token: str,
    time: Moment,
    *,
    params: Mapping[str, Any] | None = None,
    home: Folder | None = None,
    **options: Any,
) -> Explanation:
    """Replays a token filter up to the last snapshot at or before `time`, and says how `token` fared there.

    `token` may be an address or an unambiguous ticker. Give the same options as to the backtest, since what the vault
    holds, and so the size and the cost, depend on them.
    """
    loaded = load_strategy(strategy).with_params(params or {})
    if not isinstance(loaded, TokenFilter):
        raise InputError("explain takes the rules of a token filter. For other kinds, read decisions.parquet.")
    setup = Setup.of(data, seal=seal_of(home), **options)
    setup.period.require_unsealed(moment := parse_time(time, "time"), "The time")
    replay = loaded.replay(setup)
    snapshots = replay.snapshots
    if not replay.first <= moment < replay.last + snapshots.spacing:
        raise InputError(
            f"time: {iso(moment)} is outside the run. Choose one from {iso(replay.first)} to {iso(replay.last)}."
        )
    step = int(np.searchsorted(snapshots.times, moment, side="right")) - 1
    name = _find_token(snapshots, step, token.strip())
    replay.last = int(snapshots.times[step])
    Loop(replay).run()
    answer = _explanation(replay, step, name, setup)
    if moment >= replay.last + snapshots.spacing:
        outage = f"Nothing happened at {iso(moment)}, which is in an outage. This is the last snapshot before it."
        return replace(answer, reason=Notice(answer.reason.code, f"{outage} {answer.reason}"))
    return answer


def _find_token(snapshots: Snapshots, step: int, wanted: str) -> str:
    names = snapshots.rows.names
    if wanted in names:
        return wanted
    endings = tuple(mark + wanted.lower() for mark in ":_")
    found = [name for name in names if name.lower() == wanted.lower() or name.lower().endswith(endings)]
    if not found and snapshots.tickers is not None:
        same = snapshots.tickers.str.strip_chars().str.to_lowercase().eq_missing(wanted.lower()).to_numpy()
        here = same[snapshots.firsts[step] : snapshots.firsts[step + 1]]
        codes = snapshots.at(step).token[here] if here.any() else snapshots.rows.token[same]
        found = [names[code] for code in np.unique(codes)]
    if len(found) > 1:
        raise InputError(f"token: {wanted!r} could be any of {len(found)} tokens. Name one: {', '.join(found[:10])}.")
    if not found:
        if difflib.get_close_matches(wanted.lower(), [name.lower() for name in names], n=1):
            raise InputError(unknown_name("token", wanted, names))
        raise InputError(f"token: {wanted!r} is not in this data. Check its address.")
    return found[0]


def _explanation(replay: TokenReplay, step: int, token: str, setup: Setup) -> Explanation:
    snapshots, rules, choice = replay.snapshots, replay.trader.rules, replay.choice
    tokens, now = snapshots.at(step), replay.last
    ranking = rules.ranked(tokens, len(tokens)).tolist()
    row = tokens.row_of(token)
    checks: tuple[FilterCheck, ...] = ()
    rank = cost = None
    if row is not None:
        checks = tuple(
            FilterCheck(name, tokens.value(name, row), str(rule), bool(rule.passes(tokens, name)[row]))
            for name, rule in rules.filters.items()
        )
        rank = ranking.index(row) + 1 if row in ranking else None
        if tokens.tradable[row]:
            with np.errstate(over="ignore"):
                pool = pool_at(tokens, row)
                gas = snapshots.gas_at(step, setup.settings.gas_usd)
                cost = float(pool.round_trip_pct(choice.size, gas)) if choice.size else 100.0

    failed = ", ".join(check.field for check in checks if not check.passed)
    obstacle = None
    if row is None:
        obstacle = Notice("no_row", "it has no row in this snapshot")
    elif not tokens.active[row]:
        obstacle = Notice("inactive", "its row is marked inactive, which only prices it")
    elif failed:
        obstacle = Notice("failed_filter", f"it fails the filter on {failed}")
    outcome, reason = _outcome(replay, token, obstacle, rank, cost)
    return Explanation(
        time=to_datetime(now),
        token=token,
        ticker=ticker_of(snapshots, now, token),
        outcome=outcome,
        reason=reason,
        reason_code=reason.code,
        filters=checks,
        rank_by=rules.rank_by,
        rank_value=None if row is None else tokens.value(rules.rank_by, row),
        rank=rank,
        passing=len(ranking),
        size_usd=choice.size,
        round_trip_cost_pct=cost,
        max_round_trip_cost_pct=rules.max_round_trip_cost_pct,
        held_before=choice.held,
        bought=choice.bought,
        simulated=snapshots.simulated,
        row={} if row is None else snapshots.fetch_row(now, token),
    )


def _outcome(
    replay: TokenReplay, token: str, obstacle: Notice | None, rank: int | None, cost: float | None
) -> tuple[str, Notice]:
    choice, rules, top = replay.choice, replay.trader.rules, replay.trader.rules.hold_while_in_top
    if token == choice.bought:
        return "bought", Notice("best_ranked", f"Bought: it ranks {rank}, and was the best that could be bought.")
    if token == choice.held and choice.sold_for:
        why = {
            "stop_loss": f"its price fell {rules.stop_loss_pct:g}% or more",
            "take_profit": f"its price rose {rules.take_profit_pct:g}% or more",
            "written_off": "it had been impossible to sell for too long",
            "rotate": obstacle or f"it ranks {rank}, and is no longer among the first {top} that remain",
        }
        stale = replay.trader.holdings[-2 if choice.bought else -1].stale and choice.sold_for != "written_off"
        note = " That is a stale fill, at its last price." if stale else ""
        return "sold", Notice("exit_rule", f"Sold ({choice.sold_for}): {why[choice.sold_for]}.{note}")
    if token == choice.held:
        if replay.trader.holding and not replay.trader.holding.tradable:
            return "held", Notice("sale_impossible", "Held: it cannot be sold.")
        return "held", Notice("still_in_top", f"Held: it is among the first {top} that remain.")
    obstacle = obstacle or _later_obstacle(replay, token, rank, cost)
    return "not_bought", Notice(obstacle.code, f"Not bought: {obstacle}.")


def _later_obstacle(replay: TokenReplay, token: str, rank: int | None, cost: float | None) -> Notice:
    """What stopped a token that passed the filters."""
    choice, rules = replay.choice, replay.trader.rules
    match choice.shortlist.get(token):
        case None:
            return Notice(
                "ranked_too_low", f"it ranks {rank}, and only the first {rules.shortlist_length} are considered"
            )
        case "untradable":
            return Notice(
                "untradable", "it cannot be traded, because it is not sellable or has no usable price or depth"
            )
        case "removed_by_cost" if choice.size:
            return Notice(
                "removed_by_cost",
                f"a round trip would cost {cost:.2f}%, over the {rules.max_round_trip_cost_pct:g}% allowed",
            )
        case "cooling_down":
            return Notice("cooling_down", f"it was sold {rules.cooldown_minutes:g} minutes ago or less")
    if choice.bought:
        return Notice("outranked", f"{choice.bought} ranks higher")
    if choice.held and not choice.sold_for:
        return Notice("holding_another", f"the vault kept {choice.held}, and holds one token at a time")
    return Notice(
        "costs_exceed_purchase", f"the purchase would be under ${SMALLEST_PURCHASE_USD:g}, or would all go on costs"
    )
