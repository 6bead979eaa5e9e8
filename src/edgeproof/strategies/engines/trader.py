"""The engine trader: each hour it works the book, then asks the engine."""

from collections import Counter
from dataclasses import replace
from math import nan
from typing import Any

from edgeproof.errors import EdgeproofError, InputError, strategy_error
from edgeproof.execution import events
from edgeproof.execution.entry_filter import VETOED, Entry, EntryFilter
from edgeproof.execution.positions import SIDE_NAMES
from edgeproof.market.clock import HOUR, floor_time, iso
from edgeproof.market.history.hourly import HourView
from edgeproof.notices import Notice
from edgeproof.strategies.base import WarmingUp
from edgeproof.strategies.engines.book import Book
from edgeproof.strategies.engines.engine import Engine
from edgeproof.strategies.engines.markets import Markets
from edgeproof.strategies.engines.portfolio import Portfolio
from edgeproof.strategies.engines.targets import TargetPosition

_TERMS = ("venue", "weight_pct", "add_usd", "leverage", "stop_loss_pct")


class EngineTrader:
    def __init__(
        self, name: str, engine: Engine, book: Book, entry_filter: EntryFilter | None, *, stop_on_error: bool
    ) -> None:
        self.name, self.engine, self.book = name, engine, book
        self.state: dict[str, Any] = {}
        self.last_warm_up = (0, "")  # when, and what was lacking
        self._entry_filter, self._stop_on_error = entry_filter, stop_on_error

    def step(self, view: HourView, may_trade: bool = True, may_enter: bool = True) -> None:
        self.book.work(view)
        # Orders that have not yet had an open to fill at are left alone.
        may_trade &= view.now - HOUR >= self.book.ready or not (self.book.orders or self.book.leaving)
        account = self.book.account
        account.wiped_out = bool(account.trades) and not account.positions and account.cash < 0.01
        if account.wiped_out or not may_trade or floor_time(view.now, self.engine.every) != view.now:
            return
        logbook = self.book.logbook
        logbook.funnel["asked"] += 1
        try:
            targets = self.engine.targets(Markets(view, self.engine.needs, self.state), Portfolio(self.book))
            if targets is not None:
                targets = [
                    allowed for target in _checked(targets) if (allowed := self._allowed(target, view.now, may_enter))
                ]
                self.book.place(targets, view)
        except WarmingUp as shortfall:
            logbook.funnel["warming_up"] += 1
            self.last_warm_up = (view.now, str(shortfall))
        except EdgeproofError as error:
            raise InputError(f"{self.name} at {iso(view.now)}: {str(error).rstrip('.')}.") from None
        except Exception as error:
            if self._stop_on_error:
                raise strategy_error(f"{self.name} raised an error at {iso(view.now)}", error) from error
            logbook.funnel["failed"] += 1
            logbook.decide(view.now, "", "failed", Notice("strategy_error", type(error).__name__), str(error))
            logbook.tell(events.Error, view.now, "", f"{type(error).__name__}: {error}")
        else:
            logbook.funnel["unchanged" if targets is None else "rebalanced"] += 1
            if targets is not None:
                self._note_orders(view.now)

    def _allowed(self, target: TargetPosition, now: int, may_enter: bool) -> TargetPosition | None:
        """What is left of a target once the entry filter has had its say on opening it, or adding to it."""
        held = self.book.holdings.get(target.symbol)
        kept = held is not None and held.trade.side == target.side
        if not may_enter:
            return target if self._trims(target) else replace(target, weight_pct=None, add_usd=0.0) if kept else None
        if not self._entry_filter or (kept and not target.add_usd):
            return target
        # An engine's targets have no prices or levels.
        entry = Entry(self.name, now, target.symbol, SIDE_NAMES[target.side], HOUR, nan, nan, nan, nan, dict)
        if (reason := self._entry_filter.veto(entry)) is None:
            return target
        self.book.logbook.funnel["vetoed"] += 1
        self.book.logbook.decide(now, target.symbol, "vetoed", VETOED, reason)
        return replace(target, add_usd=0.0) if kept else None

    def _note_orders(self, now: int) -> None:
        logbook = self.book.logbook
        for symbol in self.book.leaving:
            logbook.decide(now, symbol, "close", Notice("left_portfolio", ""))
            logbook.instruct(now, symbol, "close", reason="exit")
        for symbol, order in self.book.orders.items():
            target = order.target
            size = (
                f"${target.add_usd:,.2f} more" if target.weight_pct is None else f"{target.weight_pct:.4g}% of equity"
            )
            logbook.decide(now, symbol, SIDE_NAMES[target.side], Notice("target_position", order.kind), size)
            if logbook.instructions is not None:
                terms = {name: getattr(target, name) for name in _TERMS}
                logbook.instruct(
                    now, symbol, "trim" if self._trims(target) else "open", side=SIDE_NAMES[target.side], **terms
                )

    def _trims(self, target: TargetPosition) -> bool:
        held = Portfolio(self.book).holdings.get(target.symbol)
        return bool(held and held.side == SIDE_NAMES[target.side] and (target.weight_pct or 101) < held.weight_pct)


def _checked(answer: object) -> list[TargetPosition]:
    targets = [answer] if isinstance(answer, TargetPosition) else answer
    if not isinstance(targets, list | tuple) or not all(isinstance(target, TargetPosition) for target in targets):
        raise TypeError(f"an engine returns None, or a list of ep.spot, ep.perp and ep.pool, not {answer!r}")
    if (total := sum(target.weight_pct or 0 for target in targets)) > 100 + 1e-9:
        raise InputError(f"its weights add up to {total:g}%. They must be 100% or less")
    for symbol, count in Counter(target.symbol for target in targets).items():
        if count > 1:
            raise InputError(f"it wants {symbol} {count} times. Name each holding once")
    return list(targets)
