"""What a reader of an engine's run should know: what happened to its data, and which limits of the model apply."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from edgeproof.market.candles.doubts import CandleFills, fill_warnings
from edgeproof.market.clock import HOUR, iso
from edgeproof.market.history.doubts import history_warnings, markets_of
from edgeproof.market.history.hourly import DOLLAR
from edgeproof.notices import Notice, abridged
from edgeproof.strategies.engines.data import EngineData
from edgeproof.strategies.engines.holding import Holding
from edgeproof.strategies.engines.trader import EngineTrader

# An hour whose low is this far under its high is a crash or a squeeze.
_WILD_RANGE = 0.1


def engine_warnings(trader: EngineTrader, data: EngineData, now: int) -> list[Notice]:
    def was_held(symbol: str, opens: int, closes: int) -> bool:
        return any(
            each.trade.entry_time < closes and (each.trade.exit_time or now) >= opens
            for each in trader.book.all_holdings
            if symbol in ((each.trade.symbol,) if each.kind == "perp" else each.coins)
        )

    return [
        *history_warnings(data.history, start=data.first, end=now, was_held=was_held, checked=data.checked_prices),
        *fill_warnings(_fills(trader, data)),
        *_of_this_run(trader, data, now),
        *_model_limits(trader),
    ]


def _fills(trader: EngineTrader, data: EngineData) -> Iterator[CandleFills]:
    by_symbol = defaultdict(list)
    for symbol, time, quantity in trader.book.fills:
        by_symbol[symbol].append((time, quantity))
    for symbol, columns in markets_of(data.history).items():
        if symbol in by_symbol:
            yield CandleFills(columns, *map(np.array, zip(*by_symbol[symbol], strict=True)))


def _of_this_run(trader: EngineTrader, data: EngineData, now: int) -> Iterator[Notice]:
    holdings, funnel = trader.book.all_holdings, trader.book.logbook.funnel
    if data.first - data.start >= HOUR or data.end - data.last >= HOUR:
        covered = f"{iso(data.first)} to {iso(data.last)}"
        yield Notice("history_too_short", f"The history covers only {covered} of the period asked for.")
    if liquidated := [h.trade for h in holdings if h.trade.reason == "liquidated"]:
        listed = abridged([f"{trade.symbol} at {iso(trade.exit_time or 0)}" for trade in liquidated])
        yield Notice("liquidated", f"Liquidated, with all of the margin lost: {listed}.")
    lent = {pool.coins[0] for pool in data.hourly.pools.values() if pool.kind == "lending"}
    if unpriced := sorted(coin for coin in lent - {DOLLAR, *data.hourly.spot} if DOLLAR in coin):
        yield Notice(
            "unpriced_pools",
            "Lending pools were left out, since a name alone does not show that a token is worth a dollar "
            f'({len(unpriced):,}): {abridged(unpriced)}. If one is, add it to coin_aliases, as in "{unpriced[0]}" = '
            '"USD". To admit every name with USDC or USDT in it, add "*USD[CT]*" = "USD".',
        )
    if listed := _hours((h, h.hours_unpriced) for h in holdings):
        yield Notice(
            "held_without_price",
            f"Held with no candle, so valued at the last price and impossible to sell: {listed}. "
            "A market that has ended may be worth far less.",
        )
    if listed := _hours((h, h.hours_unquoted) for h in holdings if h.chain):
        yield Notice("held_without_apy", f"Held with a stale APY, earning nothing: {listed}.")
    if listed := _hours((h, h.hours_unquoted) for h in holdings if h.kind == "perp"):
        yield Notice("held_without_funding", f"Held with no record of funding, so none was paid: {listed}.")
    if listed := _wild_hours(holdings):
        yield Notice(
            "wild_hours",
            "Held in hours of wild prices, when real fills and stops can be far worse than here. "
            f"Drawdown counts only hourly closes. From high to low: {listed}.",
        )
    if count := funnel.get("too_little_cash"):
        yield Notice("too_little_cash", f"Purchases left out for lack of cash: {count:,}.")
    if count := funnel.get("failed"):
        yield Notice("strategy_errors", f"Errors in the engine: {count}. It changed nothing at those steps.")
    if (warm := trader.last_warm_up[0]) - data.first > (now - data.first) / 20 > 0:
        yield Notice(
            "long_warm_up",
            f"The engine was warming up until {iso(warm)}, while its benchmark was already invested. "
            "Start after that for a fair comparison.",
        )


def _model_limits(trader: EngineTrader) -> Iterator[Notice]:
    holdings = trader.book.all_holdings
    kinds = {holding.kind for holding in holdings}
    if "spot" in kinds and len({holding.trade.side for holding in holdings}) > 1:
        yield Notice(
            "hedge_legs",
            "Each leg of a hedge is a trade of its own, so the win rate and the profit factor mean little.",
        )
    if holdings:
        yield Notice(
            "survivorship",
            "Hindsight: the history lists pools or markets that someone chose later. "
            "Those that failed may be missing, which flatters the result.",
        )
    if chains := sorted({holding.chain for holding in holdings if holding.chain}):
        listed = abridged([f"${trader.book.costs.gas(chain):g} on {chain}" for chain in chains])
        yield Notice("constant_gas", f"Gas is constant, for each deposit or withdrawal: {listed}.")
        yield Notice(
            "pools_never_fail",
            "Pools never default or block a withdrawal here, stablecoins keep their peg, "
            "and rewards in the APY are sold at their quoted price.",
        )
    if "lp" in kinds:
        yield Notice(
            "full_range_lp",
            "LP positions are full-range. A quoted APY may come from concentrated positions, which earn far more: "
            "see the APY haircut.",
        )
    if pegged := sorted({h.trade.symbol for h in holdings if h.kind == "lp" and len(set(h.coins)) == 1}):
        yield Notice(
            "pegged_pairs",
            "These pools pair two pegged tokens, where a full-range position earns almost none of the quoted APY, "
            f"so their yield here is overstated: {abridged(pegged)}.",
        )
    if "perp" in kinds:
        yield Notice(
            "hourly_perp_stops",
            "Each perp has its own margin, and is stopped or liquidated on hourly highs and lows. "
            "A stop fills at its price, though in a crash it may fill far worse.",
        )
    if {"spot", "perp"} <= kinds:
        yield Notice(
            "free_transfers",
            "Cash moves between coins and perps' margin at once and for free, "
            "even if they trade on different exchanges.",
        )


def _wild_hours(holdings: Iterable[Holding]) -> str:
    widest: dict[str, str] = {}
    for holding in sorted(holdings, key=lambda holding: -holding.widest_range):
        if holding.widest_range >= _WILD_RANGE:
            widest.setdefault(holding.trade.symbol, f"{holding.widest_range:.0%} at {iso(holding.widest_at)}")
    return abridged([f"{symbol} {hour}" for symbol, hour in widest.items()])


def _hours(counts: Iterable[tuple[Holding, int]]) -> str:
    totals: Counter[str] = Counter()
    for holding, hours in counts:
        totals[holding.trade.symbol] += hours
    return abridged([f"{symbol} for {hours:,} h" for symbol, hours in totals.most_common() if hours])
