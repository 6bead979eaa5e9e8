"""What a reader of a signal run should know before trusting it."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from edgeproof.execution.account import SHORT, Account
from edgeproof.market.candles.series import CandleColumns
from edgeproof.market.clock import HOUR, iso
from edgeproof.notices import Notice
from edgeproof.strategies.signals.trader import SignalTrader

_NO_DECISION = "It made no decision at those steps."


def signal_warnings(trader: SignalTrader, known: Mapping[str, CandleColumns], start: int, now: int) -> list[Notice]:
    account, funnel = trader.broker.account, trader.logbook.funnel
    decisions = trader.logbook.decisions
    codes = Counter(decision.reason.code for decision in decisions)
    warnings = []
    if count := sum(exits.ambiguous for exits in trader.broker.all_exits):
        text = f"Candles that touched both the stop and the target: {count:,}. Each counts as a stop"
        warnings.append(Notice("ambiguous_exits", f"{text}; finer data would tell."))
    if count := funnel.get("invalid", 0):
        warnings.append(Notice("invalid_signals", f"Invalid signals: {count:,}. The table of rejections says why."))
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
    if count := codes["below_quantity_step"]:
        text = f"Orders smaller than one quantity step: {count:,}. They were cancelled."
        warnings.append(Notice("orders_too_small", text))
    if count := sum(_across_gaps(account, columns, now) for columns in known.values()):
        text = f"Trades that were open across a long gap in the data: {count:,}."
        warnings.append(Notice("trades_across_gaps", f"{text} A stop that was touched in the gap goes unseen."))
    warnings += [
        Notice(
            "data_ends_early",
            f"The data for {symbol} ends at {iso(ended)}, so its open position is valued at that last price.",
        )
        for symbol in account.positions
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
    if any(trade.side == SHORT for trade in account.trades):
        warnings.append(
            Notice("shorts_pay_no_funding", "Shorts pay no funding or borrowing cost here. On an exchange they may.")
        )
    return warnings


def _across_gaps(account: Account, columns: CandleColumns, now: int) -> int:
    if not len(columns) or columns.time[-1] - columns.time[0] == columns.interval * (len(columns) - 1):
        return 0
    gaps = columns.time[:-1][np.diff(columns.time) - columns.interval >= HOUR]
    spans = [(trade.entry_time, trade.exit_time or now) for trade in account.trades if trade.symbol == columns.symbol]
    return int(np.count_nonzero(np.diff(np.searchsorted(gaps, np.reshape(spans, (-1, 2))))))
