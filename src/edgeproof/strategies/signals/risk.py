"""Risk rules: checks that every signal must pass before it becomes an order."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgeproof.errors import InputError
from edgeproof.execution.signal import Position, Signal
from edgeproof.notices import Notice
from edgeproof.strategies.base import WarmingUp
from edgeproof.strategies.signals.market import Market

# A signal exactly on a threshold passes, though floats put it a hair to either side.
_SLACK = 1e-9


@dataclass(frozen=True)
class AccountView:
    """The account, as a risk rule sees it."""

    cash: float
    equity: float
    day_start_equity: float  # the equity at the last UTC midnight
    positions: tuple[Position, ...]
    pending_orders: int
    other_symbols_busy: int | None = None  # how many other symbols have a position or an order


Check = Callable[[Signal, Market, AccountView], Any]


@dataclass(frozen=True)
class RiskRule:
    note: str
    check: Check
    reads_positions: bool = True  # listing them for every signal is slow with many symbols

    def __post_init__(self) -> None:
        if inspect.iscoroutinefunction(self.check):
            raise InputError(f"The risk rule {self.note!r} is async. Write it as a plain function.")

    def __call__(self, signal: Signal, market: Market, account: AccountView) -> Any:
        return self.check(signal, market, account)


def risk_rule(note: str) -> Callable[[Check], RiskRule]:
    """Makes a rule of a function of the signal, the market and the account.

    It returns None or True to pass. A reason, False or an exception rejects the signal.
    """
    if not isinstance(note, str):
        raise InputError('risk_rule needs a note, as in @ep.risk_rule("No trades at the weekend").')
    return lambda check: RiskRule(note, check)


def as_rule(rule: Check) -> RiskRule:
    if isinstance(rule, RiskRule):
        return rule
    if not callable(rule):
        raise InputError(f"risk: {rule!r} is not a rule. Give a function of the signal, market and account.")
    return RiskRule((rule.__doc__ or "").strip().partition("\n")[0] or getattr(rule, "__name__", "rule"), rule)


def failures(
    rules: Sequence[RiskRule], signal: Signal, market: Market, account: AccountView
) -> list[tuple[Notice, str]]:
    """The note of every rule that the signal fails, and what the rule said."""
    failed = []
    for rule in rules:
        try:
            answer = rule(signal, market, account)
        except WarmingUp as shortfall:
            answer = str(shortfall)
        except Exception as error:
            failed.append((Notice("risk_rule_error", rule.note), f"the rule raised {type(error).__name__}: {error}"))
            continue
        if not (answer is None or answer is True or answer is np.True_):
            detail = answer if isinstance(answer, str) else f"the rule returned {answer}"
            failed.append((Notice("risk_rule", rule.note), detail))
    return failed


def _built_in(note: str) -> Callable[[Check], RiskRule]:
    return lambda check: RiskRule(note, check, reads_positions=False)


def min_take_profit(pct: float) -> RiskRule:
    """The target must be at least `pct` percent from the entry."""
    _require_positive("min_take_profit", pct)

    @_built_in(f"The target must be at least {pct:g}% away")
    def check(signal: Signal, market: Market, account: AccountView) -> str | None:
        if not isinstance(reward := signal.take_profit_pct, int | float):
            return "the signal has no target"
        return None if reward >= pct * (1 - _SLACK) else f"it is {reward:.4g}% away"

    return check


def min_reward_risk(ratio: float) -> RiskRule:
    """The distance to the target must be at least `ratio` times the distance to the stop."""
    _require_positive("min_reward_risk", ratio)

    @_built_in(f"The reward must be at least {ratio:g} times the risk")
    def check(signal: Signal, market: Market, account: AccountView) -> str | None:
        reward, risk = signal.take_profit_pct, signal.stop_loss_pct
        if not isinstance(reward, int | float) or not risk:
            return f"the signal has no {'target' if risk else 'stop'}"
        return None if reward >= ratio * risk * (1 - _SLACK) else f"it is {reward / risk:.4g} times"

    return check


def max_open_positions(count: int) -> RiskRule:
    """At most `count` positions at once. An order that waits for its fill counts as one."""
    _require_positive("max_open_positions", count)

    @_built_in(f"Open positions and orders may number at most {count}")
    def check(signal: Signal, market: Market, account: AccountView) -> str | None:
        if (taken := account.other_symbols_busy) is None:
            taken = len(account.positions) + account.pending_orders
        return None if taken < count else f"there are {taken} already"

    return check


def max_daily_loss(pct: float) -> RiskRule:
    """No new signal while equity is down more than `pct` percent since midnight UTC."""
    _require_positive("max_daily_loss", pct)

    @_built_in(f"The day's loss may be at most {pct:g}%")
    def check(signal: Signal, market: Market, account: AccountView) -> str | None:
        loss = 100 * (1 - account.equity / account.day_start_equity)
        return None if loss <= pct * (1 + _SLACK) else f"it is {loss:.4g}%"

    return check


def _require_positive(rule: str, value: float) -> None:
    if not 0 < value < float("inf"):
        raise InputError(f"{rule}: {value} is not allowed. Give a number above zero.")
