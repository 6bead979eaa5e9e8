"""Checks a signal's terms, and writes them as the kernel's order. The kernel then checks them against the price."""

from collections.abc import Mapping
from math import ceil
from typing import Any

from pydantic_core import to_json

from edgeproof.execution.kernel.driver import Kernel, Label
from edgeproof.execution.kernel.orders import MOST_LEVERAGE, first_stop
from edgeproof.execution.kernel.pricing import level
from edgeproof.execution.kernel.records import ADD, MARKET, RETARGET, SCALE_IN, SCALE_OUT, Rung, SymbolRow, order_rungs
from edgeproof.execution.positions import FAR, LONG, SAME, SHORT, SIDE_NAMES, exists
from edgeproof.execution.signal import Signal
from edgeproof.market.clock import MINUTE, NEVER
from edgeproof.notices import Notice

MOST_RUNGS = 1000


class InvalidSignalError(Exception):
    """The signal cannot be traded. `reason` is the same for all signals with this fault."""

    def __init__(self, reason: Notice, detail: str = "") -> None:
        self.reason, self.detail = reason, detail


def write_order(kernel: Kernel, index: int, signal: Signal) -> None:
    if signal.side not in ("long", "short"):
        raise InvalidSignalError(Notice("invalid_side", "the side must be long or short"), f"side={signal.side}")
    order = kernel.orders[index]
    order.kind, order.side, order.from_arrays = MARKET, LONG if signal.side == "long" else SHORT, False
    order.entry = _number("entry", signal.entry)

    target_pct = signal.take_profit_pct
    rungs: list[Rung] = []
    if isinstance(target_pct, Mapping):
        target_pct, rungs = _later_targets(target_pct)
    order.target, order.target_distance = _level("take_profit", signal.take_profit, target_pct)
    order.stop, order.stop_distance = _level("stop_loss", signal.stop_loss, signal.stop_loss_pct)
    order.trail_stop, order.trail = 0.0, _number("trail_pct", signal.trail_pct, 100) / 100
    order.trail_after = _number("trail_after_pct", signal.trail_after_pct) / 100
    if order.trail_after and not order.trail:
        raise InvalidSignalError(Notice("invalid_levels", "trail_after_pct needs trail_pct, the distance to trail at"))
    order.breakeven_at = _number("breakeven_at_pct", signal.breakeven_at_pct) / 100
    order.lifetime = 0 if signal.minutes is None else max(_duration(_number("minutes", signal.minutes)), 1)

    order.size, order.stake = _number("size", signal.size, 1), _number("stake_usd", signal.stake_usd)
    order.risk = _number("risk_pct", signal.risk_pct, 100) / 100
    if (order.size > 0) + (order.risk > 0) + (order.stake > 0) > 1:
        raise InvalidSignalError(Notice("invalid_size", "give only one of size, risk_pct and stake_usd"))
    order.leverage = _number("leverage", signal.leverage, MOST_LEVERAGE)

    if signal.scale_out or signal.scale_out_pct or signal.scale_in_pct:
        rungs += _ladders(signal)
    if len(rungs) > MOST_RUNGS:
        raise InvalidSignalError(Notice("invalid_levels", f"a signal may have at most {MOST_RUNGS:,} further levels"))
    order.rungs = len(rungs)
    if rungs:
        kernel.allow_rungs(len(rungs))
        for at, rung in enumerate(rungs, order_rungs(kernel.state, index)):
            kernel.state.rungs[at] = rung
    features = None if signal.features is None else _as_json(signal.features)
    order.label = kernel.label_number(Label(str(signal.note or ""), features, str(signal.tag or "")))


def write_add(kernel: Kernel, symbol: SymbolRow, signal: Signal) -> None:
    write_order(kernel, symbol.index, signal)
    order, trade = kernel.orders[symbol.index], kernel.position(symbol)
    order.kind, order.leverage = ADD, trade.leverage
    if not (order.size or order.risk or order.stake):
        order.size, order.risk, order.stake = trade.size, trade.risk, trade.first_stake


def as_signal(kernel: Kernel, symbol: SymbolRow, given: Signal) -> Signal:
    """The symbol's order as risk rules and bots see it: its entry, target and stop are all rounded prices."""
    order = kernel.orders[symbol.index]
    entry, stop = order.entry, first_stop(symbol, order, order.entry)
    target = level(symbol, order.target, order.target_distance, entry, order.side)
    if order.kind == ADD:
        trade = kernel.position(symbol)
        stop = stop if order.side * (stop - trade.stop) > 0 else trade.stop
        target = target if order.target else trade.target
    return given._replace(
        side=SIDE_NAMES[order.side],
        entry=entry,
        take_profit=target if exists(target) else None,
        stop_loss=stop if exists(stop) else None,
        take_profit_pct=100 * abs(target / entry - 1) if exists(target) else None,
        stop_loss_pct=100 * abs(stop / entry - 1) if exists(stop) else None,
        size=order.size or None,
        risk_pct=100 * order.risk or None,
        stake_usd=order.stake or None,
        leverage=order.leverage or None,
        tag=kernel.labels[order.label].tag,
    )


def _number(name: str, value: Any, most: float = FAR, *, zero: bool = False) -> float:
    """A term that was left out is zero."""
    if value is None:
        return 0.0
    try:
        if 0 < value <= most or (zero and value == 0):
            return float(value)
    except (TypeError, ValueError):
        pass
    limit = f" and at most {most}" if most < FAR else ""
    reason = Notice("invalid_number", f"{name} must be a finite number {'from' if zero else 'above'} zero{limit}")
    raise InvalidSignalError(reason, f"{name}={value}"[:200])


def _duration(minutes: float) -> int:
    return ceil(min(minutes * MINUTE - 1e-6, NEVER // 2))


def _level(name: str, price: float | None, pct: float | None) -> tuple[float, float]:
    if price is not None and pct is not None:
        raise InvalidSignalError(Notice("invalid_levels", f"give only one of {name} and {name}_pct"))
    return _number(name, price), _number(name + "_pct", pct) / 100


def _later_targets(table: Mapping[float, float]) -> tuple[float | None, list[Rung]]:
    """The target at the entry, and those that replace it."""
    later = {
        _duration(_number("the minutes of take_profit_pct", minutes, zero=True)): _number(
            "take_profit_pct", pct, zero=True
        )
        for minutes, pct in table.items()
    }
    first = later.pop(0, None)
    return first, [Rung(RETARGET, distance=pct / 100, time=time) for time, pct in later.items()]


def _ladders(signal: Signal) -> list[Rung]:
    try:
        outs: list[tuple[Any, Any, float]] = [
            (price, None, share) for price, share in dict(signal.scale_out or {}).items()
        ]
        outs += [(None, pct, share) for pct, share in dict(signal.scale_out_pct or {}).items()]
    except (TypeError, ValueError):
        reason = Notice("invalid_scale_out", "scale_out takes {level: share of the position}, as in {105: 0.5}")
        raise InvalidSignalError(reason) from None
    try:
        ins = dict(signal.scale_in_pct or {})
    except (TypeError, ValueError):
        reason = Notice("invalid_scale_in", "scale_in_pct takes {distance: share of equity}, as in {5: 0.25}")
        raise InvalidSignalError(reason) from None
    rungs = [
        Rung(SCALE_OUT, *_level("scale_out", price, pct), _number("a scale_out share", share or 0, 1))
        for price, pct, share in outs
    ]
    if sum(rung.amount for rung in rungs) > 1 + SAME:
        raise InvalidSignalError(Notice("invalid_scale_out", "scale_out shares must add up to 1 or less"))
    return rungs + [
        Rung(SCALE_IN, *_level("scale_in", None, pct), _number("a scale_in size", size or 0, 1))
        for pct, size in ins.items()
    ]


def _as_json(features: Mapping[str, Any]) -> str:
    def plain(value: Any) -> Any:
        return value.tolist() if hasattr(value, "tolist") else str(value)

    try:
        return to_json(dict(features), inf_nan_mode="null", fallback=plain).decode()
    except (TypeError, ValueError) as error:
        reason = Notice("invalid_features", "features must be a dict of plain values")
        raise InvalidSignalError(reason, str(error)) from None
