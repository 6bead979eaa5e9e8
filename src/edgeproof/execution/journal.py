"""Turns the kernel's log into decisions, events, and instructions for a bot."""

from collections.abc import Mapping

from edgeproof.execution import events, positions
from edgeproof.execution.kernel import records
from edgeproof.execution.kernel.driver import Kernel
from edgeproof.execution.kernel.orders import MOST_LEVERAGE
from edgeproof.execution.kernel.records import ORDER_KINDS, FunnelRow, LogRow
from edgeproof.execution.logbook import Logbook
from edgeproof.execution.orders import as_signal
from edgeproof.execution.positions import LONG, SIDE_NAMES, exists
from edgeproof.execution.signal import Signal
from edgeproof.notices import Notice
from edgeproof.results.fills import Resize

_CANCELLATIONS = {
    records.TIMED_OUT: Notice("order_expired", "the price did not reach the entry in time"),
    records.NO_CASH: Notice("no_free_cash", "there was no free cash"),
    records.UNDER_ONE_STEP: Notice("below_quantity_step", "the quantity was less than one quantity step"),
    records.UNDER_MINIMUM: Notice("below_minimum_order", "the order was worth less than min_order_usd"),
    records.NOTHING_TO_ADD_TO: Notice("position_closed", "the position closed before it could be added to"),
}
_FAULTS = {
    records.BAD_SCALE_OUT: Notice("invalid_scale_out", "a scale_out level must lie between the entry and the target"),
    records.BAD_SCALE_IN: Notice("invalid_scale_in", "a scale_in level must lie between the entry and the stop"),
    records.BAD_SIZE: Notice(
        "invalid_size", "size must be above 0 and at most 1, risk_pct at most 100, and stake_usd above 0"
    ),
    records.BAD_LEVERAGE: Notice(
        "invalid_leverage",
        f"leverage must be from 1 to {MOST_LEVERAGE}, and leave more margin than maintenance_margin_pct. "
        "To trade less, lower the size",
    ),
    records.RISK_WITHOUT_STOP: Notice("risk_without_stop", "risk_pct needs a stop. Give one, or use size or stake_usd"),
}
_PLACED = [Notice("signal", kind) for kind in ORDER_KINDS]
_SOLD_PART, _ADDED = Notice("scale_out", ""), Notice("added", "")
_ADD_TERMS = ("side", "entry", "stop_loss", "take_profit", "risk_pct", "stake_usd", "leverage")
_COUNTS = tuple(FunnelRow.__annotations__)


class Journal:
    def __init__(self, kernel: Kernel, logbook: Logbook, array_terms: Signal | None) -> None:
        self._kernel, self._logbook, self._array_terms = kernel, logbook, array_terms
        self.given: dict[int, Signal] = {}  # the latest that each symbol's callbacks returned
        self.resizes: list[Resize] = []

    def signal_of(self, index: int) -> Signal:
        """The one behind a symbol's latest order."""
        terms = self._array_terms
        return terms if terms and self._kernel.orders[index].from_arrays else self.given[index]

    def read(self) -> None:
        """Empties the log. Call it before writing anything else to the logbook, so that all stays in order."""
        account, log = self._kernel.account, self._kernel.state.log
        listening = self._logbook.listening
        for at in range(account.logged):
            if (entry := log[at]).what < records.SIGNALLED:
                self._decide(entry)
            elif listening:
                self._tell(entry)
        account.logged = 0

    def count(self) -> None:
        """Moves the kernel's counts to the funnel."""
        counts = self._kernel.state.funnel[0]
        for name in _COUNTS:
            if count := getattr(counts, name):
                self._logbook.funnel[name] += count
                setattr(counts, name, 0)

    def refuse(self, time: int, symbol: str, outcome: str, reasons: list[tuple[Notice, str]]) -> None:
        for reason, detail in reasons:
            self._logbook.decide(time, symbol, outcome, reason, detail)
        if self._logbook.listening:
            worded = tuple(Notice(why.code, f"{why}: {detail}") if detail else why for why, detail in reasons)
            self._logbook.tell(events.Rejected, time, symbol, worded)

    def _decide(self, entry: LogRow) -> None:
        kernel, logbook, what, time = self._kernel, self._logbook, entry.what, entry.time
        symbol = kernel.names[entry.symbol]
        if what == records.PLACED:
            side = SIDE_NAMES[entry.side]
            logbook.decide(time, symbol, side, _PLACED[entry.code], kernel.labels[entry.subject].note)
            if logbook.instructions is not None:
                self._instruct(entry)
            if entry.code in (records.LIMIT, records.BREAKOUT):
                logbook.tell(events.Scheduled, time, symbol, side, entry.price)
        elif what == records.INVALID:
            self.refuse(time, symbol, "invalid", [_fault(entry)])
        elif what == records.CANCELLED:
            reason, kind = _CANCELLATIONS[entry.code], ORDER_KINDS[entry.subject]
            logbook.decide(time, symbol, "cancelled", reason, f"{kind} order at {entry.price:.8g}")
            logbook.tell(events.Cancelled, time, symbol, reason, kind)
        else:
            sold = what == records.SOLD_PART
            self.resizes.append(Resize(entry.subject, time, -entry.amount if sold else entry.amount, entry.price))
            action, reason = ("scaled_out", _SOLD_PART) if sold else ("added", _ADDED)
            logbook.decide(time, symbol, action, reason, f"{entry.amount:.8g} at {entry.price:.8g}")
            logbook.tell(events.ScaledOut if sold else events.Added, time, symbol, entry.price, entry.amount)

    def _tell(self, entry: LogRow) -> None:
        kernel, logbook, what, time = self._kernel, self._logbook, entry.what, entry.time
        symbol = kernel.names[entry.symbol]
        if what == records.SIGNALLED:
            logbook.tell(events.Signalled, time, symbol, SIDE_NAMES[entry.side], kernel.labels[entry.subject].note)
        elif what == records.OPENED:
            logbook.tell(events.Opened, time, symbol, SIDE_NAMES[entry.side], entry.price, entry.amount)
        elif what == records.CLOSED:
            trade = kernel.state.trades[entry.subject]
            result = trade.exit_value / trade.quantity, positions.pnl(trade, 0.0), kernel.reasons[entry.code]
            logbook.tell(events.Closed, time, symbol, *result, trade.funding)
        elif what != records.CLOSING:
            event = events.PartialProfit if what == records.NEARED_TARGET else events.PartialLoss
            logbook.tell(event, time, symbol, 10 * entry.code)
        elif entry.amount == 1:
            logbook.instruct(time, symbol, "close", reason=kernel.reasons[entry.code])
        else:
            logbook.instruct(time, symbol, "reduce", share_pct=100 * entry.amount, reason=kernel.reasons[entry.code])

    def _instruct(self, entry: LogRow) -> None:
        kernel, given = self._kernel, self.signal_of(entry.symbol)
        terms = as_signal(kernel, kernel.symbols[entry.symbol], given)._asdict()
        size = terms.pop("size") or (None if terms["risk_pct"] or terms["stake_usd"] else kernel.account.default_size)
        if entry.code == records.ADD:
            action, kind = "add", "market"
            terms = {name: terms[name] for name in _ADD_TERMS}
        else:
            action, kind = "open", ORDER_KINDS[entry.code]
            terms["later_targets_pct"] = given.take_profit_pct if isinstance(given.take_profit_pct, Mapping) else None
        self._logbook.instruct(
            entry.time, kernel.names[entry.symbol], action, order=kind, size_pct=size and 100 * size, **terms
        )


def _fault(entry: LogRow) -> tuple[Notice, str]:
    if entry.code != records.BAD_LEVELS:
        is_rung = entry.code in (records.BAD_SCALE_OUT, records.BAD_SCALE_IN)
        return _FAULTS[entry.code], f"{entry.level:.8g}" if is_rung else ""
    order = "0 < stop < entry < target" if entry.side == LONG else "0 < target < entry < stop"
    levels = {"entry": entry.price, "stop": entry.amount, "target": entry.level}
    detail = ", ".join(f"{name} {_level_text(price)}" for name, price in levels.items())
    return Notice("invalid_levels", f"a {SIDE_NAMES[entry.side]} needs {order}"), detail


def _level_text(price: float) -> str:
    return f"{price:.8g}" if exists(price) else "missing or not above zero" if price < 0 else "none"
