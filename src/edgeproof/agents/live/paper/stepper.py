"""Takes a backtest's own trader forward, one step at a time, from a saved state."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from edgeproof.agents.agent import Agent
from edgeproof.agents.live.feeds import family_of
from edgeproof.agents.live.paper.funding import FundingState, FundingTracker, StepFunding
from edgeproof.execution.account import Fill, Trade
from edgeproof.execution.entry_filter import EntryFilter
from edgeproof.execution.events import Error, Event
from edgeproof.execution.forward import Inputs, LatePayment
from edgeproof.execution.logbook import Decision, Logbook
from edgeproof.llm.model import Model
from edgeproof.market.clock import Period
from edgeproof.notices import Notice
from edgeproof.strategies.base import Setup, Strategy
from edgeproof.strategies.signals.arrays.strategy import remembering
from edgeproof.strategies.signals.decorators import strategy as signal_strategy
from edgeproof.strategies.signals.replay import SignalReplay

_CHECK_FAILED = Notice("check_failed", "The entry check")


def _wait(market: object) -> None:
    return None


NO_SIGNALS: Strategy = signal_strategy(_wait)


def stand_in(agent: Agent, load: Callable[[], Strategy]) -> Strategy:
    """The rules for steps without the strategy. A signal's position carries its own exits, so nothing need load."""
    return NO_SIGNALS if family_of(agent.kind) == "candles" and "config" not in agent.definition.rules else load()


@dataclass
class Saved:
    """All that a paper account carries from one step to the next."""

    cash: float
    time: int | None = None
    positions: dict[str, Trade] = field(default_factory=dict)
    closing: dict[str, Fill] = field(default_factory=dict)
    wiped_out: bool = False
    funnel: dict[str, int] = field(default_factory=dict)
    trader: str | None = None
    stale_fills: int = 0  # tokens that had vanished, and were sold at their last price
    funding: FundingState = field(default_factory=FundingState)
    totals: dict[str, float] = field(default_factory=dict)  # the replay's, since the account began to keep them


@dataclass(frozen=True)
class Step:
    time: int
    may_enter: bool
    ready: int | None  # when a live step's decisions were complete
    equity: float | None  # None where a backtest has no row
    invested: bool
    closed: list[Trade]
    decisions: list[Decision]
    instructions: list[tuple[int, str, str, dict[str, Any]]]
    events: list[Event]
    funding: StepFunding | None
    owed_by_closed: list[LatePayment]  # the late payments of trades that closed at earlier steps
    down: str | None  # why it was taken without the strategy


class Stepper:
    """Raises `EmptyPeriodError` if the data has nothing new. While the strategy is `down`, it only exits."""

    def __init__(
        self,
        strategy: Strategy,
        data: Any,
        settings: Mapping[str, Any],
        saved: Saved,
        start: int | None,
        model: Model | None = None,
        entry_filter: EntryFilter | None = None,
        down: str | None = None,
    ) -> None:
        entry_filter = entry_filter if strategy.has_entries else None
        # Running forward, a strategy's own error is counted and announced, and never ends the agent.
        settings = {**settings, "on_error": "continue"}
        setup = Setup.of(data, listening=True, model=model, entry_gate=entry_filter, **settings)
        setup = replace(setup, period=Period(start if saved.time is None else saved.time), held=tuple(saved.positions))
        setup, self.down = replace(setup, exits_only=bool(down)), down
        setup.logbook.funnel.update(saved.funnel)
        setup.logbook.instructions = []
        if saved.time is not None:
            # The first step had the full look-ahead check, which would be too slow to repeat at each one.
            strategy = remembering(strategy, light=True)
        self.replay = replay = strategy.replay(setup)
        account = replay.account
        account.cash, account.wiped_out = saved.cash, saved.wiped_out
        account.positions = {symbol: replace(trade) for symbol, trade in saved.positions.items()}
        account.trades = list(account.positions.values())
        if saved.trader:
            replay.restore(saved.trader)
        self._time, self._closing, self._stale_fills = saved.time, saved.closing, saved.stale_fills
        self._earlier_totals = Counter(saved.totals)
        self._earlier_totals.subtract(replay.totals())
        self._trades_tokens = strategy.kind == "token_filter"
        self._funding = FundingTracker(saved.funding, replay.markets if isinstance(replay, SignalReplay) else {})

    def times(self, until: int) -> Iterator[int]:
        """The steps still to take, as far as the data goes."""
        replay, time = self.replay, self.replay.first
        while time <= min(until, replay.last) and not replay.account.wiped_out:
            if self._time is None or time > self._time:
                yield time
            time = replay.next_step(time)

    def step(
        self, time: int, may_enter: bool, finished: Callable[[], int] | int | None, charged: StepFunding | None = None
    ) -> Step:
        """A live step is given `finished`: when its decisions were complete, or a clock to ask then.

        A step that is taken again is given what it `charged` the first time.
        """
        replay = self.replay
        account, logbook = replay.account, replay.logbook
        late = charged.late if charged else self._funding.late_payments()
        held = {(trade.symbol, trade.entry_time) for trade in account.positions.values()}
        owed_by_closed = [each for each in late if (each.symbol, each.entry_time) not in held]
        inputs = Inputs(may_enter and not self.down, finished is not None, late, charged.always if charged else None)
        waited = logbook.funnel.get("waited", 0)
        has_row = replay.step_forward(time, inputs)
        _count_failed_checks(logbook)
        if self.down:
            self._earlier_totals["down_steps"] += 1
            if unasked := logbook.funnel.get("waited", 0) - waited:
                logbook.funnel["waited"] -= unasked
                logbook.funnel["failed"] += unasked
        ready = max(finished(), time + 1) if callable(finished) else finished
        if ready is not None:
            replay.hold_until(ready)
        self._time, self._closing = time, dict(replay.closing())
        equity = account.cash + sum(fill.cash for fill in self._closing.values())
        closed = [trade for trade in account.trades if trade.exit_time is not None]
        account.trades = list(account.positions.values())
        if self._trades_tokens:
            self._stale_fills += sum(
                each.reason != "written_off" and replay.price(each.symbol) is None for each in closed
            )
        funded = replay.funded() if isinstance(replay, SignalReplay) else []
        funding = self._funding.after_step(time, funded, closed, late)
        noted = logbook.decisions, logbook.instructions or [], logbook.unsent, funding, owed_by_closed, self.down
        logbook.decisions, logbook.instructions, logbook.unsent = [], [], []
        return Step(time, may_enter, ready, equity if has_row else None, bool(account.positions), closed, *noted)

    def save(self) -> Saved:
        account, funnel = self.replay.account, dict(self.replay.logbook.funnel)
        positions = {symbol: replace(trade) for symbol, trade in account.positions.items()}
        totals = self._earlier_totals.copy()
        totals.update(self.replay.totals())
        own = self.replay.save(), self._stale_fills, self._funding.save(), dict[str, float](totals)
        return Saved(account.cash, self._time, positions, self._closing, account.wiped_out, funnel, *own)


def _count_failed_checks(logbook: Logbook) -> None:
    """A check that gave no answer has blocked its entry, but that is no veto."""
    for at, decision in enumerate(logbook.decisions):
        if isinstance(why := decision.detail, Notice) and why.code == "check_failed":
            logbook.decisions[at] = decision._replace(action="failed", reason=_CHECK_FAILED)
            logbook.funnel["vetoed"] -= 1
            logbook.funnel["check_failed"] += 1
            logbook.tell(Error, decision.time, decision.symbol, f"An entry was blocked, since {why}")
