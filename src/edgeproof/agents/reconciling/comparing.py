"""Lines up a statement of real trades with a reference, over the time that both cover."""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from edgeproof.agents.reconciling.pairs import TradePair, clock_offset_hours, is_timely, opened_together, pair_trades
from edgeproof.agents.reconciling.reference import Reference
from edgeproof.agents.reconciling.symbols import own_symbol
from edgeproof.agents.reconciling.trades import WholeTrade, real_trades
from edgeproof.errors import InputError, NotEnoughDataError, unknown_name
from edgeproof.interop.results.currencies import coins_of, is_dollars
from edgeproof.interop.results.statement import Statement
from edgeproof.market.clock import MINUTE, NEVER, iso
from edgeproof.market.symbols import find_symbol
from edgeproof.notices import Notice, abridged

_LEAST_WITHIN = 5 * MINUTE
_SAME_PRICE = 0.02
_NAMES = {"paper": "paper record", "backtest": "backtest"}


@dataclass(frozen=True)
class RealSide:
    """The real trades, and what the user has said about them."""

    name: str
    statement: Statement
    start: int | None = None
    end: int | None = None
    within: int | None = None
    aliases: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.statement.trades is None:
            raise InputError(f"{self.name}: this is an equity curve, with no trades to pair. Give your bot's trades.")
        if self.statement.trades.is_empty():
            raise NotEnoughDataError(f"{self.name}: there are no trades in it. Export a period that has some.")
        if self.start and self.end and self.start >= self.end:
            raise InputError(f"The start, {iso(self.start)}, is not before the end, {iso(self.end)}.")

    @cached_property
    def hides_open_trades(self) -> bool:
        """A table with a row for each closed trade says nothing of what is still held. Its fills state no profit."""
        trades = self.statement.trades
        return trades is not None and not trades["exit_time"].has_nulls() and not self.statement.fills["pnl"].count()

    @cached_property
    def span(self) -> tuple[int, int]:
        times = self.statement.fills["time"].to_numpy()
        stated = self.start or self.statement.start, self.end or self.statement.end
        return stated[0] or int(times.min()), stated[1] or int(times.max())


@dataclass(frozen=True)
class LinedUp:
    reference: Reference
    pairs: Sequence[TradePair]
    own_trades: Sequence[WholeTrade]  # all the real ones in the agent's symbols, whenever they were
    start: int
    end: int
    within: int
    warnings: Sequence[Notice]

    @property
    def paired(self) -> list[TradePair]:
        return [pair for pair in self.pairs if pair.reference and pair.real]

    @property
    def is_the_agents(self) -> bool:
        """Whether most real trades in its symbols opened when it did. Any two lists of trades pair here and there."""
        own = [pair for pair in self.pairs if pair.real and pair.real.symbol in self.reference.symbols]
        return 2 * sum(opened_together(pair, self.within) for pair in own) >= max(len(own), 1)


def line_up(reference: Reference, real: RealSide) -> LinedUp:
    # Live, a paper fill comes up to two steps after the bot's own.
    within = real.within or max(2 * reference.spacing, _LEAST_WITHIN)
    symbols, (first, last), what = _symbols(reference, real), real.span, _NAMES[reference.kind]

    def mark(name: str) -> float | None:
        own = symbols.get(name)
        return reference.marks[own[0]] * own[1] if own and own[0] in reference.marks else None

    trades = real_trades(real.statement, mark)
    own = [trade.renamed(*found) for trade in trades if (found := symbols.get(trade.symbol))]
    foreign = [trade for trade in trades if not symbols.get(trade.symbol)]
    start, end = max(first, reference.start), min(last, reference.end)
    everything = pair_trades(reference.trades, [*own, *foreign], within)

    if symbol := _inside_out(everything, within):
        raise InputError(
            f"{real.name} seems to begin while a position in {symbol} was open: its first fill closed that, and was "
            "taken for an entry, which turns each later trade round. Begin it with an entry, or in the API give "
            "position_before."
        )

    def is_covered(pair: TradePair) -> bool:
        """A trade counts only where the other side could have shown it, and how it ended."""
        ours, theirs = pair
        if not (real.start or 0) <= (theirs or pair.either).first_time < (real.end or NEVER):
            return False
        if ours and not theirs and real.hides_open_trades and (ours.exit_time or NEVER) > last + within:
            return False
        if not (ours and theirs):
            return start <= pair.either.first_time <= end
        if not theirs.exit_time:
            return (ours.exit_time or 0) <= last + within
        return bool(ours.exit_time) or theirs.exit_time <= reference.end + within

    pairs = [pair for pair in everything if is_covered(pair)]
    if not pairs:
        raise NotEnoughDataError(
            f"{real.name} runs from {iso(first)} to {iso(last)}, and the {what} from {iso(reference.start)} to "
            f"{iso(reference.end)}, so they have no trades to compare. Give --data that covers the real trades."
        )
    left_out = [pair for pair in everything if not is_covered(pair)]
    warnings = [*_left_out(left_out, real, what), *_doubts(pairs, within, what)]
    if hours := clock_offset_hours(reference.trades, own, reference.spacing):
        text = f"The real trades fit the {what} far better if their clock is {hours:+g} h from UTC. Check --timezone."
        warnings.insert(0, Notice("clock_offset", text))
    if unpriced := sorted({it.symbol for _, it in pairs if it and not it.exit_time} - reference.marks.keys()):
        text = (
            f"The real account still holds {abridged(unpriced)}, and the {what} has no price for that. What it has "
            "made or lost since its last fill is left out."
        )
        warnings.append(Notice("open_trades_unvalued", text))
    if foreign:
        names = abridged(sorted({trade.symbol for trade in foreign}))
        text = f"The {what} has no {names}, so those trades count as extra. If it has another name there, give --alias."
        warnings.append(Notice("foreign_symbols", text))
    names_here = {trade.symbol for trade in own}
    positions = [pair.real for pair in everything if pair.real and pair.real.symbol in names_here]
    lined_up = LinedUp(reference, pairs, positions, min(start, end), max(start, end), within, warnings)
    if not lined_up.is_the_agents:
        text = f"Most real trades did not open when one of the {what}'s did, so they may not be this agent's."
        warnings.append(Notice("few_pairs", f"{text} A file like this is not kept as its real record."))
    return lined_up


def _inside_out(pairs: Sequence[TradePair], within: int) -> str | None:
    """A symbol most of whose real trades fill the gaps between the reference's, on the other side."""
    entries: dict[tuple[str, int], list[int]] = defaultdict(list)
    for trade in (pair.reference for pair in pairs if pair.reference):
        entries[trade.symbol, trade.side].append(trade.first_time)
    real, turned = Counter[str](), Counter[str]()
    for ours, theirs in pairs:
        if theirs and theirs.exit_time:
            times = entries[theirs.symbol, -theirs.side]
            real[theirs.symbol] += 1
            if not ours and bisect(times, theirs.exit_time - within) < bisect(times, theirs.exit_time + within):
                turned[theirs.symbol] += 1
    return next((symbol for symbol, count in turned.items() if count > max(real[symbol] / 2, 2)), None)


def _symbols(reference: Reference, real: RealSide) -> dict[str, tuple[str, float] | None]:
    assert real.statement.trades is not None
    ours, aliases = reference.symbols, {}
    names = sorted(set(real.statement.trades["symbol"].fill_null("")))
    for theirs, own in real.aliases.items():
        for name, known in ((theirs, names), (own, ours)):
            if not find_symbol(name, known):
                raise InputError(f"--alias: {unknown_name('symbol', name, sorted(known))}")
        aliases[find_symbol(theirs, names) or theirs] = find_symbol(own, ours) or own
    found = {name: own_symbol(name, ours, aliases, reference.tickers) for name in names}
    if "" in found and not found[""]:
        raise InputError(f"{real.name}: it does not name its symbol. Say which one it is, with --symbol.")
    if len(names) == len(ours) == 1 and not found[names[0]] and _prices_agree(reference, real):
        found = {names[0]: (min(ours), 1.0)}
    if ours and not any(found.values()):
        raise InputError(
            f"{real.name} trades {abridged(names)}, and the agent {abridged(sorted(ours))}. "
            f"If two of these are one market, say so, as in --alias {names[0]}={min(ours)}."
        )
    currency = real.statement.currency
    quotes = {coins_of(symbol)[1] for symbol in ours}
    if currency and not is_dollars(currency) and currency not in quotes:
        raise InputError(
            f"{real.name}: its amounts are in {currency}, and the agent's are not, so they cannot be compared."
        )
    return found


def _prices_agree(reference: Reference, real: RealSide) -> bool:
    """A lone symbol may be named after its file. The prices show whether it is the real one."""
    ours = sorted((each.first_time, each.entry_price) for each in reference.trades if each.entry_price)
    theirs = [each for each in real_trades(real.statement) if reference.start <= each.first_time <= reference.end]
    if not (ours and (priced := [(each.first_time, each.entry_price) for each in theirs if each.entry_price])):
        return False
    times, prices = np.array(priced).T
    return bool(np.median(np.abs(np.interp(times, *np.array(ours).T) / prices - 1)) < _SAME_PRICE)


def _left_out(pairs: Sequence[TradePair], real: RealSide, what: str) -> Iterator[Notice]:
    asked = [pair for pair in pairs if (real.start or 0) <= pair.either.first_time < (real.end or NEVER)]
    later = [each for each, _ in asked if each and (each.exit_time or NEVER) > real.span[1]]
    if later and not real.end:
        yield Notice(
            "trades_after_last_fill",
            f"Trades of the {what} that end after the last real fill are left out: {len(later):,}. "
            "If the real record is complete up to a later time, give it with --end, and they will count.",
        )
    if outside := [each for ours, each in asked if each and not (ours and not each.exit_time)]:
        yield Notice(
            "real_trades_not_covered",
            f"Real trades that the {what} does not cover are left out: {len(outside):,}, "
            f"which made {sum(each.pnl for each in outside):+,.2f}.",
        )


def _doubts(pairs: Sequence[TradePair], within: int, what: str) -> Iterator[Notice]:
    if count := sum(any(each and not each.exit_time for each in pair) for pair in pairs):
        text = f"Trades that are open on either side: {count:,}. They count as if closed at the last known price."
        yield Notice("open_trades_marked", text)
    closed = [pair for pair in pairs if all(each and each.exit_time for each in pair)]
    if count := sum(not is_timely(pair, within) for pair in closed):
        yield Notice(
            "late_fills",
            f"Paired trades that opened or closed over {within / MINUTE:g} minutes from the {what}'s: {count:,} of "
            f"{len(closed):,}. The gap counts what that cost as slippage, and the measured slippage leaves them out.",
        )
    if count := sum(bool(real and real.fees_implied) for _, real in pairs):
        text = f"The file states no fees for {count:,} trades. They were worked out from prices, sizes and profits,"
        yield Notice("fees_implied", f"{text} so they hold any funding too.")
