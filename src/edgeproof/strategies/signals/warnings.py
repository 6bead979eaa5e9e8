"""What a reader of a signal run should know before trusting it."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from edgeproof.execution.account import SHORT, Account
from edgeproof.market.candles.series import CandleColumns
from edgeproof.market.clock import HOUR, iso
from edgeproof.strategies.signals.risk import RAISED
from edgeproof.strategies.signals.trader import MODEL_FAILED, SignalTrader


def signal_warnings(trader: SignalTrader, known: Mapping[str, CandleColumns], start: int, now: int) -> list[str]:
    account, funnel = trader.broker.account, trader.logbook.funnel
    setbacks = [decision for decision in trader.logbook.decisions if decision[2] in ("rejected", "cancelled")]
    crashes = [detail for *_, detail in setbacks if detail.startswith(RAISED)]
    failures = [decision[3] for decision in trader.logbook.decisions if decision[2] == "failed"]
    model_failures = sum(reason.startswith(MODEL_FAILED) for reason in failures)
    no_decision = "It made no decision at those steps."
    counted = {
        "Candles that touched both the stop and the target": (
            sum(exits.ambiguous for exits in trader.broker.all_exits),
            "Each counts as a stop; finer data would tell.",
        ),
        "Invalid signals": (funnel.get("invalid", 0), "The table of rejections says why."),
        "Errors in a risk rule": (len(crashes), f"Each rejected its signal. The first time, {''.join(crashes[:1])}"),
        "Errors in the strategy": (
            len(failures) - model_failures,
            no_decision,
        ),
        "Failed model calls": (model_failures, no_decision),
        "Steps at which `manage` lacked the history it asked for": (funnel.get("manage_warming_up", 0), no_decision),
        "Orders smaller than one quantity step": (
            sum("quantity step" in reason for *_, reason, _ in setbacks),
            "They were cancelled.",
        ),
        "Trades that were open across a long gap in the data": (
            sum(_across_gaps(account, columns, now) for columns in known.values()),
            "A stop that was touched in the gap goes unseen.",
        ),
    }
    warnings = [f"{what}: {count:,}. {advice}" for what, (count, advice) in counted.items() if count]
    warnings += [
        f"The data for {symbol} ends at {iso(ended)}, so its open position is valued at that last price."
        for symbol in account.positions
        if (ended := int(known[symbol].time[-1]) + known[symbol].interval) < now - known[symbol].interval
    ]
    if (warm := trader.last_warm_up[0]) - start > (now - start) / 20 > 0:
        warnings.append(
            f"The strategy was warming up until {iso(warm)}, while buy and hold was already invested. "
            "Start after that for a fair comparison."
        )
    if any(trade.side == SHORT for trade in account.trades):
        warnings.append("Shorts pay no funding or borrowing cost here. On an exchange they may.")
    return warnings


def _across_gaps(account: Account, columns: CandleColumns, now: int) -> int:
    if not len(columns) or columns.time[-1] - columns.time[0] == columns.interval * (len(columns) - 1):
        return 0
    gaps = columns.time[:-1][np.diff(columns.time) - columns.interval >= HOUR]
    spans = [(trade.entry_time, trade.exit_time or now) for trade in account.trades if trade.symbol == columns.symbol]
    return int(np.count_nonzero(np.diff(np.searchsorted(gaps, np.reshape(spans, (-1, 2))))))
