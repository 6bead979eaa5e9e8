"""What a reader of an engine's run should know: what happened to its data, and which limits of the model apply."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

import numpy as np

from edgeproof.market.clock import HOUR, iso
from edgeproof.strategies.engines.data import EngineData
from edgeproof.strategies.engines.holding import Holding
from edgeproof.strategies.engines.trader import EngineTrader

# An hour whose low is this far under its high is a crash or a squeeze.
_WILD_RANGE = 0.1
# Ten times the usual payment on the large exchanges.
_UNLIKELY_FUNDING_RATE = 0.001


def engine_warnings(trader: EngineTrader, stage: EngineData, now: int) -> list[str]:
    holdings, funnel = trader.book.all_holdings, trader.book.logbook.funnel
    pools = [holding for holding in holdings if holding.chain]
    perps = [holding for holding in holdings if holding.kind == "perp"]
    pairs = [holding for holding in pools if holding.kind == "lp"]
    liquidated = [f"{h.trade.symbol} at {iso(h.trade.exit_time or 0)}" for h in perps if h.trade.reason == "liquidated"]
    gas = {chain: trader.book.costs.gas(chain) for holding in pools if (chain := holding.chain)}
    warm = trader.last_warm_up[0]
    hedged = perps and any(holding.kind == "spot" for holding in holdings)
    cut_short = stage.first - stage.start >= HOUR or stage.end - stage.last >= HOUR

    facts = {
        "The history covers only {} of the period asked for.": cut_short and f"{iso(stage.first)} to {iso(stage.last)}",
        "The typical funding rate is {} a payment, which is very high. If the file gives percentages, divide them "
        "by 100.": _unlikely_funding(stage),
        "Liquidated, with all of the margin lost: {}.": _listed(liquidated),
        "Held with no candle, so valued at the last price and impossible to sell: {}. "
        "A market that has ended may be worth far less.": _hours((h, h.hours_unpriced) for h in holdings),
        "Held with a stale APY, earning nothing: {}.": _hours((h, h.hours_unquoted) for h in pools),
        "Held with no record of funding, so none was paid: {}.": _hours((h, h.hours_unquoted) for h in perps),
        "Held in hours of wild prices, when real fills and stops can be far worse than here. Drawdown counts only "
        "hourly closes. From high to low: {}.": _wild_hours(holdings),
        "Purchases left out for lack of cash: {:,}.": funnel.get("too_little_cash"),
        "Errors in the engine: {}. It changed nothing at those steps.": funnel.get("failed"),
        "The engine was warming up until {}, while its benchmark was already invested. "
        "Start after that for a fair comparison.": warm - stage.first > (now - stage.first) / 20 > 0 and iso(warm),
    }
    limits = {
        "Each leg of a hedge is a trade of its own, so the win rate and the profit factor mean little.": len(
            {h.trade.side for h in holdings}
        )
        > 1
        and any(h.kind == "spot" for h in holdings),
        "Hindsight: the history lists pools or markets that someone chose later. Those that failed may be missing, "
        "which flatters the result.": holdings,
        "Gas is constant, for each deposit or withdrawal: {}.": _listed([f"${gas[c]:g} on {c}" for c in sorted(gas)]),
        "Pools never default or block a withdrawal here, stablecoins keep their peg, and rewards in the APY are sold "
        "at their quoted price.": pools,
        "LP positions are full-range. A quoted APY may come from concentrated positions, which earn far more: "
        "see the APY haircut.": pairs,
        "These pools pair two pegged tokens, where a full-range position earns almost none of the quoted APY, "
        "so their yield here is overstated: {}.": _listed(
            sorted({h.trade.symbol for h in pairs if len(set(h.coins)) == 1})
        ),
        "Each perp has its own margin, and is stopped or liquidated on hourly highs and lows. A stop fills at its "
        "price, though in a crash it may fill far worse.": perps,
        "Cash moves between coins and perps' margin at once and for free, even if they trade on different "
        "exchanges.": hedged,
    }
    notes = [note for part in (stage.history.spot, stage.history.perp) for each in part.values() for note in each.notes]
    return [text.format(detail) for text, detail in (facts | limits).items() if detail] + [*notes, *stage.history.notes]


def _listed(items: list[str]) -> str:
    return ", ".join(items[:6]) + (f" and {len(items) - 6} more" if len(items) > 6 else "")


def _unlikely_funding(stage: EngineData) -> str:
    funding = stage.history.funding
    typical = float(np.median(np.abs(funding["rate"].to_numpy()))) if funding is not None and len(funding) else 0.0
    return f"{typical:.2%}" if typical >= _UNLIKELY_FUNDING_RATE else ""


def _wild_hours(holdings: Iterable[Holding]) -> str:
    widest: dict[str, str] = {}
    for holding in sorted(holdings, key=lambda holding: -holding.widest_range):
        if holding.widest_range >= _WILD_RANGE:
            widest.setdefault(holding.trade.symbol, f"{holding.widest_range:.0%} at {iso(holding.widest_at)}")
    return _listed([f"{symbol} {hour}" for symbol, hour in widest.items()])


def _hours(counts: Iterable[tuple[Holding, int]]) -> str:
    totals: Counter[str] = Counter()
    for holding, hours in counts:
        totals[holding.trade.symbol] += hours
    return _listed([f"{symbol} for {hours:,} h" for symbol, hours in totals.most_common() if hours])
