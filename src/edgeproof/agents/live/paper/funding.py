"""Funding on a paper account, where a rate may reach the table after its step was taken."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import isnan

import numpy as np

from edgeproof.execution.account import Trade
from edgeproof.execution.forward import LatePayment
from edgeproof.execution.kernel.records import LIQUIDATED, REASONS
from edgeproof.execution.positions import NOISE
from edgeproof.market.candles.series import CandleColumns
from edgeproof.market.clock import DAY, NEVER
from edgeproof.notices import Notice
from edgeproof.strategies.freqtrade.trading.rules import OWN_REASONS

Markets = Mapping[str, CandleColumns]

LONGEST_WAIT = 7 * DAY

_LIQUIDATED = (REASONS[LIQUIDATED], OWN_REASONS[LIQUIDATED])


@dataclass(frozen=True)
class StepFunding:
    """What a step charged, as the journal keeps it."""

    always: bool = False  # whether a position without leverage pays too
    rates: dict[str, float] = field(default_factory=dict)
    late: list[LatePayment] = field(default_factory=list)


@dataclass
class Exposure:
    """A position held `quantity` at each close after `after` and up to `until`, for a day at most."""

    symbol: str
    entry_time: int
    quantity: float  # negative for a short
    after: int
    until: int
    rates_from: int  # the first close that the table had a rate for
    paid: float = 0.0
    unknown: int = 0  # closes that have no rate


@dataclass
class FundingState:
    exposures: list[Exposure] = field(default_factory=list)
    given_up: dict[str, int] = field(default_factory=dict)  # for each symbol, the closes whose rate never came

    def warnings(self, agent: str) -> list[Notice]:
        unknown = Counter(self.given_up)
        for each in self.exposures:
            unknown[each.symbol] += each.unknown
        if not (symbols := sorted(+unknown)):
            return []
        text = (
            f"Funding is unknown for {', '.join(symbols):.200} on {unknown.total():,} candles with a position open, so "
            f"none was charged there. It can be a large cost. Rates that come within {LONGEST_WAIT // DAY} days are "
            f"still charged: keep the table up to date, or name one with `edgeproof agent set {agent} --funding PATH`."
        )
        return [Notice("funding_missing", text)]


class FundingTracker:
    """Remembers what positions held and paid, so that it can charge the rest once the table has it."""

    def __init__(self, state: FundingState, markets: Markets) -> None:
        self._exposures, self._given_up = [replace(each) for each in state.exposures], Counter(state.given_up)
        self._markets, self._is_settled = markets, False
        self._rates_from = {symbol: _first_rate(columns) for symbol, columns in markets.items()}
        self._latest = {each.symbol: each for each in self._exposures}

    def late_payments(self) -> list[LatePayment]:
        """What the table now asks beyond what was paid. Only the first step on new data can find any."""
        if self._is_settled:
            return []
        self._is_settled = True
        owed: dict[tuple[str, int], float] = defaultdict(float)
        for exposure in self._exposures:
            owed[exposure.symbol, exposure.entry_time] += self._settle(exposure)
        return [LatePayment(*position, usd) for position, usd in owed.items() if usd]

    def _settle(self, exposure: Exposure) -> float:
        columns = self._markets.get(exposure.symbol)
        if columns is None or columns.funding is None:
            return 0.0
        rates_from = self._rates_from[exposure.symbol]
        first, last = columns.close_time.searchsorted([exposure.after, exposure.until], side="right")
        # A table that has lost its oldest rows would refund what they charged.
        if first == last or (rates_from > exposure.rates_from and columns.close_time[first] <= rates_from):
            return 0.0
        rates, values = columns.funding[first:last], exposure.quantity * columns.close[first:last]
        owed = float(np.nansum(values * rates)) - exposure.paid
        exposure.unknown, exposure.rates_from = int(np.isnan(rates).sum()), rates_from
        if abs(owed) <= NOISE * abs(values[0]):
            return 0.0
        exposure.paid += owed
        return owed

    def after_step(
        self, time: int, funded: Sequence[Trade], closed: Sequence[Trade], late: list[LatePayment]
    ) -> StepFunding | None:
        """None if funding played no part in the step."""
        rates = {}
        for trade in funded:
            if rate := self._note(time, trade):
                rates[trade.symbol] = rate
        # A liquidation has taken the margin that a payment would come out of.
        lost = {(trade.symbol, trade.entry_time) for trade in closed if trade.reason in _LIQUIDATED}
        if lost or (self._exposures and self._exposures[0].until < time - LONGEST_WAIT):
            self._forget(lost, time - LONGEST_WAIT)
        if not (funded or late):
            return None
        return StepFunding(any(columns.always_funded for columns in self._markets.values()), rates, late)

    def _note(self, time: int, trade: Trade) -> float:
        """Gives the rate that the kernel has just charged."""
        columns, quantity = self._markets[trade.symbol], trade.side * trade.held
        row, last = int(columns.close_time.searchsorted(time)), self._latest.get(trade.symbol)
        position = trade.entry_time, quantity
        if not (last and (last.entry_time, last.quantity) == position and time - last.after <= DAY):
            after = last.until if last and last.entry_time == trade.entry_time else time - 1
            last = Exposure(trade.symbol, *position, after, time, self._rates_from[trade.symbol])
            self._exposures.append(last)
            self._latest[trade.symbol] = last
        last.until = time
        if columns.funding is None or isnan(rate := float(columns.funding[row])):
            last.unknown += 1
            return 0.0
        last.paid += quantity * float(columns.close[row]) * rate
        return rate

    def _forget(self, positions: set[tuple[str, int]], before: int) -> None:
        kept = []
        for each in self._exposures:
            if each.until < before or (each.symbol, each.entry_time) in positions:
                self._given_up[each.symbol] += each.unknown
            else:
                kept.append(each)
        self._exposures, self._latest = kept, {each.symbol: each for each in kept}

    def save(self) -> FundingState:
        return FundingState([replace(each) for each in self._exposures], dict(+self._given_up))


def _first_rate(columns: CandleColumns) -> int:
    if columns.funding is None:
        return NEVER
    known = columns.close_time[~np.isnan(columns.funding)]
    return int(known[0]) if len(known) else NEVER


def charge_closed(trade: Trade, usd: float) -> None:
    trade.funding += usd
    trade.proceeds -= usd


def as_journalled(columns: CandleColumns, steps: Iterable[tuple[int, StepFunding]]) -> CandleColumns:
    """With the rates that these steps charged, in place of the table's."""
    charged = {time: step.rates[columns.symbol] for time, step in steps if columns.symbol in step.rates}
    times, rates = np.array(list(charged), np.int64), np.zeros(len(columns))
    rates[np.isin(columns.close_time, times)] = np.array(list(charged.values()))[np.isin(times, columns.close_time)]
    return replace(columns, funding=rates)
