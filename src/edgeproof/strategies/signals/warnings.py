"""What a reader of a signal run should know before trusting it."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np

from edgeproof.execution.kernel.records import ADD, LIQUIDATED, ORDER_KINDS, RUNG
from edgeproof.execution.positions import SHORT
from edgeproof.execution.settings import Settings
from edgeproof.market.candles.doubts import CandleFills, candle_warnings, fill_warnings
from edgeproof.market.candles.series import CandleColumns
from edgeproof.market.clock import HOUR, Times, iso
from edgeproof.market.symbols import find_symbol
from edgeproof.notices import Notice
from edgeproof.strategies.signals.trader import SignalTrader

_OFTEN = 0.1
_FAR_STOP = 0.1
_NO_DECISION = "It made no decision at those steps."


def settings_warnings(settings: Settings, symbols: Collection[str]) -> list[Notice]:
    """The settings may list symbols that this run lacks. That matters only if one of its own is left out."""
    found = {name: find_symbol(name, symbols) for name in settings.instruments}
    unknown, unset = [name for name in found if not found[name]], sorted({*symbols} - {*found.values()})
    if not (unknown and unset):
        return []
    text = f"`instruments` names {', '.join(unknown):.200}, which this run lacks, and not {', '.join(unset):.200}."
    return [Notice("unknown_instruments", f"{text} Check the spelling: those trade on the general settings.")]


def signal_warnings(
    trader: SignalTrader, trades: Any, exit_times: Times, known: Mapping[str, CandleColumns], start: int, now: int
) -> list[Notice]:
    """`trades` are the kernel's rows."""
    kernel, funnel = trader.kernel, trader.logbook.funnel
    decisions = trader.logbook.decisions
    codes = Counter(decision.reason.code for decision in decisions)

    def was_held(symbol: str, opens: int, closes: int) -> bool:
        own = trades["symbol"] == [columns.symbol for columns in known.values()].index(symbol)
        return bool((own & (trades["entry_time"] < closes) & (exit_times >= opens)).any())

    warnings = [
        *candle_warnings(known.values(), start, was_held=was_held, checked=trader.checked_prices),
        *fill_warnings(_fills(trader, trades, known)),
    ]
    warnings += candle_order_warnings(int(trades["ambiguous"].sum()), kernel.account.doubtful_trails)
    if count := int(((trades["first_stop"] > 0) & (trades["first_stop"] < trades["first_price"] * _FAR_STOP)).sum()):
        text = f"Trades whose stop was over {1 - _FAR_STOP:.0%} below the entry, and so all but absent: {count:,}."
        warnings.append(Notice("distant_stops", f"{text} stop_loss is a price, and stop_loss_pct a distance."))
    if count := funnel.get("invalid", 0):
        reason = next(decision.reason for decision in decisions if decision.action == "invalid")
        text = f"Invalid signals: {count:,}. The table of rejections says why. For the first, {reason}."
        warnings.append(Notice("invalid_signals", text))
    if count := funnel.get("ignored_opposite", 0):
        text = f"Signals for the other side that were ignored, because a position was open: {count:,}."
        warnings.append(
            Notice("opposite_signals_ignored", f'{text} To act on them, set on_opposite to "reverse" or "close".')
        )
    if (count := funnel.get("cut", 0)) > trades["entries"].sum() * _OFTEN:
        text = f"Orders that were cut to the free cash: {count:,}. They are smaller than the strategy asked for."
        warnings.append(Notice("orders_cut", text))
    unpaid = [decision.detail for decision in decisions if decision.reason.code == "no_free_cash"]
    if count := sum(detail.startswith((ORDER_KINDS[ADD], ORDER_KINDS[RUNG])) for detail in unpaid):
        text = f"Orders to add to a position that were cancelled for lack of free cash: {count:,}."
        warnings.append(Notice("adds_without_cash", f"{text} To leave room for them, make each entry smaller."))
    if count := codes["risk_rule_error"]:
        first = next(decision.detail for decision in decisions if decision.reason.code == "risk_rule_error")
        text = f"Errors in a risk rule: {count:,}. Each rejected its signal. The first time, {first}"
        warnings.append(Notice("risk_rule_errors", text))
    if count := codes["strategy_error"]:
        warnings.append(Notice("strategy_errors", f"Errors in the strategy: {count:,}. {_NO_DECISION}"))
    if count := codes["model_failed"]:
        warnings.append(Notice("model_failures", f"Failed model calls: {count:,}. {_NO_DECISION}"))
    if count := funnel.get("manage_warming_up", 0):
        text = f"Steps at which `manage` lacked the history it asked for: {count:,}. {_NO_DECISION}"
        warnings.append(Notice("manage_warming_up", text))
    if count := codes["below_minimum_order"]:
        warnings.append(Notice("orders_below_minimum", f"Orders under min_order_usd: {count:,}. They were cancelled."))
    if count := codes["below_quantity_step"]:
        text = f"Orders smaller than one quantity step: {count:,}. They were cancelled."
        warnings.append(Notice("orders_too_small", text))
    spans = np.column_stack([trades["entry_time"], exit_times])
    by_symbol = trades["symbol"].copy()
    if count := sum(_across_gaps(spans, by_symbol, index, columns) for index, columns in enumerate(known.values())):
        text = f"Trades that were open across a long gap in the data: {count:,}."
        warnings.append(Notice("trades_across_gaps", f"{text} A stop that was touched in the gap goes unseen."))
    warnings += [
        Notice(
            "data_ends_early",
            f"The data for {symbol} ends at {iso(ended)}, so its "
            f"{'open position is valued at that last price' if row.trade >= 0 else 'order never fills'}. "
            "It keeps its place under any limit on open positions.",
        )
        for symbol, row in zip(kernel.names, kernel.symbols, strict=True)
        if row.trade >= 0 or row.has_order
        if (ended := int(known[symbol].time[-1]) + known[symbol].interval) < now - known[symbol].interval
    ]
    if (warm := trader.last_warm_up[0]) - start > (now - start) / 20 > 0:
        warnings.append(
            Notice(
                "long_warm_up",
                f"The strategy was warming up until {iso(warm)}, while buy and hold was already invested. "
                "Start after that for a fair comparison.",
            )
        )
    return warnings + _perp_warnings(trader, trades)


def candle_order_warnings(ambiguous_exits: int, doubtful_trails: int) -> Iterator[Notice]:
    """A candle does not say whether its high or its low came first."""
    if ambiguous_exits:
        text = f"Candles that touched both the stop and the target: {ambiguous_exits:,}. Each counts as a stop"
        yield Notice("ambiguous_exits", f"{text}; finer data would tell.")
    if doubtful_trails:
        text = (
            f"Candles that moved a trailing or break-even stop past their own worst price: {doubtful_trails:,}. The "
            "trades went on, though real ones may have been stopped, which can flatter this run. Finer data would tell."
        )
        yield Notice("doubtful_trails", text)


def _fills(trader: SignalTrader, trades: Any, known: Mapping[str, CandleColumns]) -> Iterator[CandleFills]:
    """Entries, adds, part exits and exits."""
    resized, at, changes, _ = np.array(trader.journal.resizes, np.float64).reshape(-1, 4).T
    rows, closed = resized.astype(np.intp), trades["held"] == 0
    added, sold = (np.bincount(rows, np.maximum(sign * changes, 0), len(trades)) for sign in (1, -1))
    symbols = np.concatenate([trades["symbol"], trades["symbol"][rows], trades["symbol"][closed]])
    times = np.concatenate([trades["entry_time"], at.astype(np.int64), trades["exit_time"][closed]])
    quantities = np.concatenate([trades["quantity"] - added, np.abs(changes), (trades["quantity"] - sold)[closed]])
    for index, columns in enumerate(known.values()):
        if (own := symbols == index).any():
            yield CandleFills(columns, times[own], quantities[own])


def _perp_warnings(trader: SignalTrader, trades: Any) -> list[Notice]:
    kernel, warnings = trader.kernel, []
    if count := int((trades["reason"] == LIQUIDATED).sum()):
        warnings.append(Notice("liquidated", f"Positions that were liquidated: {count:,}. Each lost its whole margin."))
    if unfunded := {name: row.unfunded for name, row in zip(kernel.names, kernel.symbols, strict=True) if row.unfunded}:
        text = (
            f"Funding is unknown for {', '.join(unfunded):.200} on {sum(unfunded.values()):,} candles with a position "
            "open, so none was charged there. It can be a large cost: give a table of rates with --funding."
        )
        warnings.append(Notice("funding_missing", text))
    if ((trades["side"] == SHORT) & ~trades["funded"]).any():
        warnings.append(
            Notice("shorts_pay_no_funding", "Shorts pay no funding or borrowing cost here. On an exchange they may.")
        )
    return warnings


def _across_gaps(spans: Times, symbols: Times, index: int, columns: CandleColumns) -> int:
    if not len(columns) or columns.time[-1] - columns.time[0] == columns.interval * (len(columns) - 1):
        return 0
    gaps = columns.time[:-1][np.diff(columns.time) - columns.interval >= HOUR]
    return int(np.count_nonzero(np.diff(np.searchsorted(gaps, spans[symbols == index]))))
