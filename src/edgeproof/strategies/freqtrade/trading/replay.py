"""Drives a freqtrade strategy from stored candles."""

import json
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeproof.errors import InputError
from edgeproof.execution.forward import Inputs
from edgeproof.execution.kernel.driver import Kernel, Label
from edgeproof.execution.kernel.layout import Layout
from edgeproof.execution.logbook import Logbook
from edgeproof.execution.loop import Summary
from edgeproof.execution.signal import Signal
from edgeproof.market.candles.series import CandleColumns
from edgeproof.market.clock import Times
from edgeproof.notices import Notice
from edgeproof.results.builder import with_warnings
from edgeproof.results.run import Recipe, Run
from edgeproof.strategies.base import Setup
from edgeproof.strategies.freqtrade.trading.callbacks import Callbacks
from edgeproof.strategies.freqtrade.trading.differences import with_other_fills
from edgeproof.strategies.freqtrade.trading.rules import TradingRules
from edgeproof.strategies.freqtrade.trading.saving import BotSaver
from edgeproof.strategies.freqtrade.trading.ticks import steps_in_one
from edgeproof.strategies.signals.arrays.signals import FLAGS, Arrays, encode_flags
from edgeproof.strategies.signals.data import RunData
from edgeproof.strategies.signals.replay import SignalReplay
from edgeproof.strategies.signals.trader import BoundStrategy


class FreqtradeReplay(SignalReplay):
    """`data` is in the order of the whitelist, and `arrays` have a row for each of its candles.

    `bot` makes an instance of the strategy. Each of the two ways to fill gets its own, since callbacks may keep state.
    """

    def __init__(
        self,
        name: str,
        rules: TradingRules,
        data: RunData,
        arrays: Mapping[str, Arrays],
        bot: Callable[[], Any],
        setup: Setup,
        recipe: Recipe,
        warnings: Sequence[Notice] = (),
        layout: Layout | None = None,
    ) -> None:
        """Runs on the same candles may share a `layout`."""
        self._given, self._setup = (name, rules, data, arrays, bot), setup
        hopeful, layout = setup.settings.fills == "freqtrade", layout or data.layout(None)
        if rules.stake_amount == "unlimited" and not 0 <= rules.max_open_trades < np.inf:
            raise InputError(f"{name}: stake_amount and max_open_trades cannot both be unlimited.")
        self._own_prices = next((each for each in warnings if each.code == "prices_overwritten"), None)
        if hopeful and self._own_prices:
            raise InputError(f"{self._own_prices} Leave out --fills freqtrade, or give the new prices other columns.")
        frames = [series.columns for series in data.series.values()]
        own = [arrays[pair] for pair in data.series]
        has_steps = setup.settings.price_step or any(each.price_step for each in setup.settings.instruments.values())
        if hopeful and not has_steps:
            own = [each | {"price_scale": steps_in_one(columns)} for each, columns in zip(own, frames, strict=True)]
        first = data.start if hopeful else 0  # freqtrade reads no signal from before its period
        flags = [_flags(rules, *each, first) for each in zip(own, frames, strict=True)]
        encoded = encode_flags(layout, frames, own, flags)
        kernel = Kernel(layout, setup.settings, encoded.intents)
        kernel.labels += [Label(tag=tag) for tag in encoded.tags]
        kernel.reasons += encoded.reasons
        rules.write(kernel)
        if hopeful:
            kernel.account.hopeful = True
            for symbol in kernel.symbols:
                symbol.slippage = 0.0
            recipe = replace(recipe, settings={**recipe.settings, "slippage_bps": 0.0})
        recipe = replace(recipe, settings={**recipe.settings, "fills": setup.settings.fills})

        strategy = BoundStrategy(name, None, None, None, (), terms=Signal("long"))
        super().__init__(strategy, data, setup, recipe, kernel, warnings)
        self._callbacks = Callbacks(bot(), rules, self._trader, data.start, has_filter=bool(setup.entry_filter))
        self._callbacks.is_muted = setup.exits_only
        self._saver: BotSaver | None = None
        self._kept: dict[str, Any] = {}

    def advance(self, time: int, until: int, interrupt: threading.Event | None) -> int:
        with self._callbacks.answering():
            return super().advance(time, until, interrupt)

    def summary(self, marks: Times) -> Summary:
        with self._callbacks.answering():
            return super().summary(marks)

    def record(self, time: int, *, complete: bool) -> Run:
        run, setup = self._own_record(time, complete), self._setup
        # A filter may cost money, and is not asked twice.
        if not complete or setup.entry_filter or self._own_prices:
            return run
        fills = "strict" if self._kernel.account.hopeful else "freqtrade"
        setup = replace(setup, settings=setup.settings.model_copy(update={"fills": fills}), logbook=Logbook(False))
        other = FreqtradeReplay(*self._given, setup, self._recipe, layout=self._kernel.layout)
        return with_other_fills(run, other._own_record(other.advance(other.first, other.last, None), True))

    def _own_record(self, time: int, complete: bool) -> Run:
        run, callbacks = super().record(time, complete=complete), self._callbacks
        if callbacks.errors:
            text = f"Errors in callbacks: {callbacks.errors:,}. As in freqtrade, each counted as no answer."
            run = with_warnings(run, Notice("callback_errors", f"{text} The first time, {callbacks.first_error}"))
        if self._kernel.account.hopeful:
            text = (
                "This run fills as freqtrade's backtest does: with no slippage, and with a candle's best price first. "
                "Use it to check that this is your strategy, and judge changes on the default fills."
            )
            run = with_warnings(run, Notice("freqtrade_fills", text))
        return run

    def step_forward(self, time: int, inputs: Inputs) -> bool:
        if self._kernel.account.hopeful:
            raise InputError("freqtrade's fills are only for backtests. Leave out the setting fills.")
        self._saving()
        return super().step_forward(time, inputs)

    def save(self) -> str:
        return json.dumps(json.loads(super().save()) | {"freqtrade": self._saving().save() | self._kept})

    def restore(self, state: str) -> None:
        super().restore(state)
        self._saving().restore(saved := json.loads(state).get("freqtrade"))
        if saved and self._setup.exits_only:
            # What callbacks changed may lie inside what the indicators make, and those were not computed.
            self._kept = {name: saved[name] for name in ("removed", "changed")}

    def _saving(self) -> BotSaver:
        """It must be made before any callback runs, and a backtest needs none."""
        self._saver = self._saver or BotSaver(self._callbacks.book, self._callbacks.strategy)
        return self._saver


def _flags(rules: TradingRules, arrays: Arrays, columns: CandleColumns, first: int) -> NDArray[np.uint8]:
    flags = np.zeros(len(columns), np.uint8)
    for name, bit in FLAGS.items():
        if name in arrays and (name.endswith("long") or (rules.can_short and rules.is_futures)):
            flags |= arrays[name].view(np.uint8) * np.uint8(bit)
    flags[: max(rules.startup_candle_count, int(columns.time.searchsorted(first)))] = 0
    return flags
