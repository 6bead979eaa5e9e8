"""Backtesting a strategy of any kind."""

import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Any, Self

from edgeproof.execution.entry_filter import EntryFilter
from edgeproof.execution.loop import Listener, Loop
from edgeproof.llm.model import Model
from edgeproof.market.clock import LONGEST_WAIT_SECONDS, Moment, parse_time
from edgeproof.market.tables.opening import Source
from edgeproof.results.builder import with_warnings
from edgeproof.results.run import Run
from edgeproof.strategies.base import Setup
from edgeproof.strategies.freqtrade.config import ConfigLike
from edgeproof.strategies.loading import StrategyLike, load_strategy
from edgeproof.trials.ledger import Folder, TrialLedger, seal_of, unheeded_seal


class Backtest:
    """A backtest that can run in the background, be cancelled, and be read as it goes.

    `strategy` is a decorated function, a file name or a dict of rules. `data` is what the readers return, a data frame,
    a path, or a list of those. `start` is included and `end` is not; `days` counts on from `start`, or
    else back from the end. `model` answers `market.ask`, and `entry_gate`, such as an `AiFilter`, may veto
    each entry. The other keywords are settings, such as `cash`, `fee_bps` and
    `slippage_bps`. With `skip=False` the loop visits every step, and the run is the same.

    `funding` is a file or a frame of `time`, `symbol` and `rate`. Every position of a signal strategy pays it.

    `config` is a freqtrade strategy's: a file, a list of files, or a dict.

    `home` is a workspace. The run is then a trial in its ledger, listed under `origin`, and stops at its seal.
    """

    def __init__(
        self,
        strategy: StrategyLike,
        data: Any,
        *,
        params: Mapping[str, Any] | None = None,
        config: ConfigLike | None = None,
        symbol: str | None = None,
        funding: Source | None = None,
        start: Moment | None = None,
        end: Moment | None = None,
        days: float | None = None,
        on_event: Listener | None = None,
        model: Model | str | None = None,
        entry_gate: EntryFilter | None = None,
        skip: bool = True,
        home: Folder | None = None,
        origin: str = "backtest",
        **settings: Any,
    ) -> None:
        strategy = load_strategy(strategy, config)
        if isinstance(model, str):
            model = Model(model)
        self._home, self._origin, self._is_heard = home, origin, bool(on_event)
        # An estimate makes up the model's answers, and shows no result.
        self._is_trial = home is not None and not (model and model.settings.estimate)
        self._setup = setup = Setup.of(
            data,
            symbol=symbol,
            funding=funding,
            start=start,
            end=end,
            days=days,
            seal=seal_of(home),
            listening=bool(on_event),
            model=model,
            entry_gate=entry_gate,
            **settings,
        )
        self._loop = Loop(strategy.with_params(params or {}).replay(setup), on_event, skip=skip, finish=self._finish)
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
        return self.start()._outcome.result(LONGEST_WAIT_SECONDS if timeout is None else timeout)

    def done(self) -> bool:
        return self._outcome.done()

    def cancel(self) -> None:
        """Stops after the current step."""
        self._loop.cancel()

    def so_far(self) -> Run:
        """The run up to its latest step."""
        return self._loop.so_far()

    def _finish(self, run: Run) -> Run:
        """Every result passes here before anyone sees it, whether or not it is complete."""
        run = self._setup.completed(run)
        if not self._is_trial:
            return with_warnings(run, *unheeded_seal(self._home, parse_time(run.end, "end")))
        with TrialLedger(self._home) as ledger:
            ledger.record(run, self._origin)
        return with_warnings(run, *ledger.warnings)

    def _run(self, on_progress: Callable[[float], object] | None = None) -> None:
        try:
            if self._is_trial and self._is_heard:
                self.so_far()  # records it, since a listener sees the trades of a run that may never finish
            self._outcome.set_result(self._loop.run(on_progress))
        except BaseException as error:
            self._outcome.set_exception(error)


def backtest(strategy: StrategyLike, data: Any, **options: Any) -> Run:
    """Replays `strategy` on `data`.

    The options are those of `Backtest`: `params`, `config`, `symbol`, `funding`, `start`, `end`, `days`, `on_event`,
    `model`, `entry_gate`, `home`, and settings such as `cash`, `fee_bps` and `slippage_bps`.
    """
    return Backtest(strategy, data, **options).run()
