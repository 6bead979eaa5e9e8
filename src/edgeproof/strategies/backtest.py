"""Backtesting a strategy of any kind."""

import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Any, Self

from edgeproof.execution.entry_filter import EntryFilter
from edgeproof.execution.loop import Listener, Loop
from edgeproof.llm.model import Model
from edgeproof.market.clock import Moment
from edgeproof.market.tables.opening import Source
from edgeproof.results.run import Run
from edgeproof.strategies.base import Setup
from edgeproof.strategies.loading import StrategyLike, load_strategy


class Backtest:
    """A backtest that can run in the background, be cancelled, and be read as it goes.

    `strategy` is a decorated function, a file name or a dict of rules. `data` is what the readers return, a data frame,
    a path, or a list of those. `start` is included and `end` is not; `days` counts on from `start`, or
    else back from the end. `model` answers `market.ask`, and `entry_gate`, such as an `AiFilter`, may veto
    each entry. The other keywords are settings, such as `cash`, `fee_bps` and
    `slippage_bps`. With `skip=False` the loop visits every step, and the run is the same.

    `funding` is a file or a frame of `time`, `symbol` and `rate`. Every position of a signal strategy pays it.
    """

    def __init__(
        self,
        strategy: StrategyLike,
        data: Any,
        *,
        params: Mapping[str, Any] | None = None,
        symbol: str | None = None,
        funding: Source | None = None,
        start: Moment | None = None,
        end: Moment | None = None,
        days: float | None = None,
        on_event: Listener | None = None,
        model: Model | str | None = None,
        entry_gate: EntryFilter | None = None,
        skip: bool = True,
        **settings: Any,
    ) -> None:
        strategy = load_strategy(strategy)
        if isinstance(model, str):
            model = Model(model)
        setup = Setup.of(
            data,
            symbol=symbol,
            funding=funding,
            start=start,
            end=end,
            days=days,
            listening=bool(on_event),
            model=model,
            entry_gate=entry_gate,
            **settings,
        )
        self._loop = Loop(strategy.with_params(params or {}).replay(setup), on_event, skip=skip, finish=setup.completed)
        self._outcome: Future[Run] = Future()
        self._unstarted = threading.Lock()

    def start(self) -> Self:
        """Starts the run on another thread, where `on_event` is called too."""
        if self._unstarted.acquire(blocking=False):
            threading.Thread(target=self._run, daemon=True).start()
        return self

    def run(self, on_progress: Callable[[float], object] | None = None) -> Run:
        """Runs it on this thread. `on_progress` is told the percentage done."""
        if self._unstarted.acquire(blocking=False):
            self._run(on_progress)
        return self._outcome.result()

    def result(self, timeout: float | None = None) -> Run:
        """Waits for the run, and raises what it raised. A cancelled one has `complete` false."""
        return self.start()._outcome.result(timeout)

    def done(self) -> bool:
        return self._outcome.done()

    def cancel(self) -> None:
        """Stops after the current step."""
        self._loop.cancel()

    def so_far(self) -> Run:
        """The run up to its latest step."""
        return self._loop.so_far()

    def _run(self, on_progress: Callable[[float], object] | None = None) -> None:
        try:
            self._outcome.set_result(self._loop.run(on_progress))
        except BaseException as error:
            self._outcome.set_exception(error)


def backtest(strategy: StrategyLike, data: Any, **options: Any) -> Run:
    """Replays `strategy` on `data`.

    The options are those of `Backtest`: `params`, `symbol`, `funding`, `start`, `end`, `days`, `on_event`, `model`,
    `entry_gate`, and settings such as `cash`, `fee_bps` and `slippage_bps`.
    """
    return Backtest(strategy, data, **options).run()
