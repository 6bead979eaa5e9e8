"""The frozen data and the four windows on which rule sets are tried."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from edgeproof.errors import InputError, NotEnoughDataError, validated
from edgeproof.execution.entry_filter import EntryFilter
from edgeproof.execution.loop import Loop
from edgeproof.execution.settings import Settings
from edgeproof.llm.model import Model
from edgeproof.market.clock import DAY, NEVER, Moment, Period, Times, iso
from edgeproof.market.tables.opening import Source
from edgeproof.results.run import Run
from edgeproof.strategies.base import Setup, Strategy
from edgeproof.validation.gate.checks import WINDOWS, GateFigures

Policy = Literal["standard", "strict"]
LEAST_COVERAGE_PCT = 90


class GateSettings(BaseModel):
    """A window, a margin or `must_trade` that is not set comes from the kind."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    gate_cash: float = Field(default=750.0, gt=0, le=1e12)
    window_days: float | None = Field(default=None, ge=0.01, le=3650)
    margin_pct: float | None = Field(default=None, ge=0, le=1000)
    must_trade: bool | None = None
    policy: Policy = "standard"


class GateRunner:
    """Reads the data once. `peers` are the other rule sets that will run on it, or None if they are not known yet.

    The windows end where the data does, or at `end` or `seal` if that is sooner.
    """

    def __init__(
        self,
        current: Strategy,
        data: Any,
        peers: Sequence[Strategy] | None = (),
        *,
        symbol: str | None = None,
        funding: Source | None = None,
        model: Model | str | None = None,
        start: Moment | None = None,
        end: Moment | None = None,
        seal: int | None = None,
        **settings: Any,
    ) -> None:
        own = {name: settings.pop(name) for name in GateSettings.model_fields if name in settings}
        if cash := current.default_settings().get("cash"):  # a fixed stake needs the wallet that it was chosen for
            own.setdefault("gate_cash", cash)
        chosen = validated(GateSettings, own, where="gate", what="setting")
        if settings.pop("days", None) is not None:
            raise InputError("gate: days cannot be set. Give start and end, or window_days.")
        validated(Settings, settings, where="gate", what="setting")
        terms = current.gate_terms
        self.current, self.policy = current, chosen.policy
        self.window_days = chosen.window_days or terms.window_days
        self.margin_pct = terms.margin_pct if chosen.margin_pct is None else chosen.margin_pct
        self.must_trade = terms.must_trade if chosen.must_trade is None else chosen.must_trade
        self._model = Model(model) if isinstance(model, str) else model
        self._settings: Mapping[str, Any] = {"cash": chosen.gate_cash, "seal": seal, **settings}

        window = round(self.window_days * DAY)
        setup = Setup.of(data, symbol=symbol, funding=funding, start=start, end=end, **self._settings)
        self._period = setup.period
        self.seal = seal if seal is not None and seal < (setup.period.end or NEVER) else None  # if it ends the data
        self._data, self.end = current.freeze(setup, peers)
        self.start = self.end - WINDOWS * window
        if (first := self._period.start) is not None and first > self.start + window // 10:
            raise NotEnoughDataError(
                f"Not enough data: the windows need {WINDOWS * self.window_days:g} days, and would begin at "
                f"{iso(self.start)}. Give an earlier --start, or choose other windows with --window-days."
            )
        self.window_ends: Times = self.start + window * np.arange(1, WINDOWS + 1, dtype=np.int64)
        self.baseline = self.run(current)
        self.baseline_figures = self.figures(self.baseline)

    def run(self, strategy: Strategy, entry_filter: EntryFilter | None = None) -> Run:
        setup = self._setup(self.start, entry_filter)
        replay = strategy.replay(setup)
        self._require_coverage(strategy, *replay.steps_with_data())
        return Loop(replay, finish=setup.completed).run()

    def whole(self, strategy: Strategy, on_windows: Run) -> Run:
        """The same rules on all the data. A model is paid for each call, so it goes further back only if asked to."""
        if self._period.start is None and "model" in {*on_windows.figures, *self.baseline.figures}:
            return on_windows
        setup = self._setup(self._period.start)
        return Loop(strategy.replay(setup), finish=setup.completed).run()

    def filterable(self) -> list[str]:
        return self.current.filterable(self._data)

    def figures(self, run: Run) -> GateFigures:
        return GateFigures.of(run, self.window_ends)

    def _setup(self, start: int | None, entry_filter: EntryFilter | None = None) -> Setup:
        setup = Setup.of(self._data, model=self._model, entry_gate=entry_filter, **self._settings)
        return setup.over(Period(start, self.end + 1))

    def _require_coverage(self, strategy: Strategy, series: Sequence[Times], spacing: int) -> None:
        edges = np.append(self.start, self.window_ends)
        # Steps are counted back from the last, to the nearest one, since a recorder's clock is seldom exact.
        bounds = -((edges - self.end) // spacing)
        expected = -np.diff(bounds)
        for times in series:
            # The times are in order, so a repeated step is beside its twin. np.unique would outlast the backtest.
            steps = (self.end + spacing // 2 - times[::-1]) // spacing
            steps = np.delete(steps, np.flatnonzero(steps[1:] == steps[:-1]))
            found = -np.diff(np.searchsorted(steps, bounds))
            short = (100 * found < LEAST_COVERAGE_PCT * expected) | (expected == 0)
            if short.any():
                number = short.argmax()
                raise NotEnoughDataError(
                    f"Not enough data: window {number + 1} of {WINDOWS}, from {iso(edges[number])} to "
                    f"{iso(edges[number + 1])}, has what {strategy.name} needs for {found[number]:,} of its "
                    f"{expected[number]:,} steps, and {LEAST_COVERAGE_PCT}% are required. Give it "
                    f"{WINDOWS * self.window_days:g} days of data, or choose other windows with --window-days."
                )
