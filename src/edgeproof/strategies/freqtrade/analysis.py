"""Calls a strategy's `populate_` methods, as seldom as its parameters allow, and checks them for look-ahead."""

from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeproof.errors import EdgeproofError, InputError, LookAheadError
from edgeproof.market.candles.series import PRICES, CandleColumns
from edgeproof.notices import Notice
from edgeproof.strategies.freqtrade import instances
from edgeproof.strategies.freqtrade.code import is_mentioned
from edgeproof.strategies.freqtrade.data import RunSeries
from edgeproof.strategies.freqtrade.leftovers import leftovers
from edgeproof.strategies.freqtrade.provider import DataProvider, frame_of
from edgeproof.strategies.freqtrade.user_class import UserClass
from edgeproof.strategies.signals.arrays.lookahead.check import checked_arrays
from edgeproof.strategies.signals.arrays.lookahead.copies import Frames
from edgeproof.strategies.signals.arrays.lookahead.differences import COLUMN
from edgeproof.strategies.signals.arrays.lookahead.state import state_of
from edgeproof.strategies.signals.arrays.lookahead.warnings import SKIPPED, accuracy_warnings
from edgeproof.strategies.signals.arrays.signals import FLAGS, Arrays

Values = Mapping[str, Any]

_TAGS = {"tag": "enter_tag", "exit_reason": "exit_tag"}
# Setting a strategy up and calling pandas takes about as long as this many candles do.
_CALL_COST = 40_000
_REMEMBERED = 2


@dataclass(frozen=True)
class Analysis:
    """The frames after the indicators, or after the signals too, and the instance as that left it."""

    instance: Any
    frames: Mapping[str, Any]
    values: Values
    read: frozenset[str]  # the parameters that it depends on
    arrays: Mapping[str, Arrays] = field(default_factory=dict)
    warnings: tuple[Notice, ...] = ()

    def serves(self, values: Values) -> bool:
        return all(values[name] == self.values[name] for name in self.read)


class Analyst:
    """One class on one run's candles."""

    def __init__(self, user_class: UserClass, series: RunSeries) -> None:
        self._class, self._series = user_class, series
        self._reach = partial(user_class.kind.populate_indicators, user_class.kind)  # it leads to all of the class
        self._end = max(int(columns.close_time[-1]) for columns in series.values())
        self.indicators: deque[Analysis] = deque(maxlen=_REMEMBERED)
        self._signals: deque[Analysis] = deque(maxlen=_REMEMBERED)

    def analysis(self, values: Values, *, check: bool, light: bool) -> Analysis:
        """With `light`, signals from indicators that have been checked are not checked again."""
        if found := _serving(self._signals, values):
            return found
        if (light or not check) and (indicators := _serving(self.indicators, values)):
            found = self._with_signals(indicators, values, self._series, self._series, self._end)
        else:
            indicators, found = self._checked(values, light) if check else self._computed(values)
            warnings = [*(found.warnings if check else [SKIPPED]), *self._warnings(found)]
            self.indicators.append(replace(indicators, warnings=tuple(warnings)))
            found = replace(found, warnings=tuple(warnings))
        self._signals.append(found)
        return found

    def without_signals(self, values: Values) -> Analysis:
        """It calls no `populate_` method."""
        instance = self._class.started(values, self._provider(self._series, self._end))
        return Analysis(instance, {}, values, frozenset(), {pair: {} for pair in self._series})

    def instance(self, analysis: Analysis, values: Values) -> Any:
        """One for the callbacks of a run."""
        instance = self._resumed(analysis, values, self._series, self._end)
        instance.dp.analyzed = analysis.frames
        return instance

    def _computed(self, values: Values) -> tuple[Analysis, Analysis]:
        indicators = self._indicators(values, self._series, self._series, self._end)
        return indicators, self._with_signals(indicators, values, self._series, self._series, self._end)

    def _checked(self, values: Values, light: bool) -> tuple[Analysis, Analysis]:
        real: list[Analysis] = []
        first = next(iter(self._series.values()))

        def compute(together: bool, columns: CandleColumns, others: Frames) -> Arrays:
            pair, now = columns.symbol, int(columns.close_time[-1])
            if others is self._series:
                if columns is first:
                    real[:] = self._computed(values)
                found = real[1]
            else:
                pairs = {name: known for name in others if together and len(known := others[name].closed_by(now))}
                indicators = self._indicators(values, pairs | {pair: columns}, others, now)
                found = self._with_signals(indicators, values, [pair], others, now)
            return found.arrays[pair] | self._columns_of_callbacks(found.frames[pair])

        def check(*, together: bool) -> list[Notice]:
            name, calls = self._class.name, partial(compute, together)
            return checked_arrays(name, self._reach, calls, self._series, light=light, call_cost=_CALL_COST)[1]

        try:
            warnings = check(together=False)
        except LookAheadError:
            if len(self._series) == 1:
                raise
            # One pair's signals may need what another's indicators left on the strategy, which is no fault.
            warnings = check(together=True)
        if not light and (names := self._left_for_callbacks(real[1], values)):
            text = (
                f"The callbacks read {names[0]}, which was worked out from later candles too. That cannot be "
                "checked for look-ahead. Make it a column, and use self.dp.get_analyzed_dataframe."
            )
            warnings.append(Notice("unchecked_signals", text))
        return real[0], replace(real[1], warnings=tuple(warnings))

    def _left_for_callbacks(self, real: Analysis, values: Values) -> list[str]:
        """Whatever they read that was not yet known at the first entry signal."""
        if not (whole := leftovers(real.instance, names := self._class.shared_with_callbacks)):
            return []
        halfway = (max(int(columns.close_time[0]) for columns in self._series.values()) + self._end) // 2
        entries = [
            int(self._series[pair].close_time[flags.argmax()])
            for pair, arrays in real.arrays.items()
            for name, flags in arrays.items()
            if name.startswith("enter_") and flags.any()
        ]
        early: dict[str, Any] = {}
        with state_of(self._reach) as state:
            state.note_changes()
            try:
                for now in sorted({min([*entries, halfway]), halfway}):
                    state.forget()
                    with suppress(EdgeproofError):  # too few candles, or a pair that is listed later
                        early = leftovers(self._instance_at(now, values), names)
                        break
            finally:
                state.restore()
        return [name for name, outline in whole.items() if early.get(name) != outline]

    def _instance_at(self, now: int, values: Values) -> Any:
        """As the `populate_` methods leave it on the candles up to `now`. Each pair has at least its warm-up."""
        pairs = {
            pair: columns.between(0, max(len(columns.closed_by(now)), min(self._class.startup + 1, len(columns))))
            for pair, columns in self._series.items()
        }
        indicators = self._indicators(values, pairs, self._series, now)
        return self._with_signals(indicators, values, pairs, self._series, now).instance

    def _provider(self, series: Frames, now: int) -> DataProvider:
        return DataProvider(self._class.config, self._class.timeframe, list(self._series), series, now)

    def _indicators(self, values: Values, pairs: Frames, series: Frames, now: int) -> Analysis:
        instance, frames = self._class.started(values, self._provider(series, now)), {}
        for pair, columns in pairs.items():
            frames[pair] = self._called(instance, "advise_indicators", frame_of(columns), pair).copy()
        read = instances.parameters_read(instance) | self._class.read_by_indicators
        return Analysis(instance, frames, values, frozenset(read & values.keys()))

    def _with_signals(self, base: Analysis, values: Values, pairs: Iterable[str], series: Frames, now: int) -> Analysis:
        instance = self._resumed(base, values, series, now)
        # pandas copies a column only when it is written to, which matters with hundreds of indicators.
        copies = {pair: base.frames[pair].copy(deep=False) for pair in pairs}
        frames = {pair: self._called(instance, "ft_advise_signals", frame, pair) for pair, frame in copies.items()}
        arrays = {pair: _arrays_of(frame, self._class.startup) for pair, frame in frames.items()}
        read = (instances.parameters_read(instance) | self._class.read_by_signals) & values.keys()
        return Analysis(instance, frames, values, base.read | read, arrays, base.warnings)

    def _resumed(self, analysis: Analysis, values: Values, series: Frames, now: int) -> Any:
        instance = instances.clone(analysis.instance, self._provider(series, now))
        instances.set_values(instance, {name: new for name, new in values.items() if new != analysis.values[name]})
        return instance

    def _called(self, instance: Any, method: str, frame: Any, pair: str) -> Any:
        dates = frame["date"].array
        with instances.as_users_code(self._class.name, f"on {pair}"):
            returned = getattr(instance, method)(frame, {"pair": pair})
        instance.dp.repeat_refusal()
        if not isinstance(returned, type(frame)):
            raise InputError(f"{self._class.name}: each populate_ method must end with `return dataframe`.")
        if len(returned) != len(dates) or "date" not in returned or not (returned["date"].array == dates).all():
            raise InputError(
                f"{self._class.name} changed the rows of {pair}'s dataframe. Each populate_ method must return every "
                "candle that it was given, in the same order."
            )
        return returned

    def _columns_of_callbacks(self, frame: Any) -> Arrays:
        """A callback can act on the future in an indicator that no signal uses."""
        from pandas.util import hash_array

        arrays: Arrays = {}
        for name in frame.columns if (words := self._class.callbacks_mention) else ():
            if isinstance(name, str) and name != "date" and is_mentioned(name, words) and frame[name].ndim == 1:
                try:
                    values = frame[name].to_numpy(float, copy=True, na_value=np.nan)
                except (TypeError, ValueError):
                    values = hash_array(frame[name].to_numpy(str).astype(object)).astype(float)
                values[: self._class.startup] = np.nan
                arrays[f"{COLUMN}{name}"] = values
        return arrays

    def _warnings(self, analysis: Analysis) -> list[Notice]:
        warnings = accuracy_warnings(self._series.values(), list(analysis.arrays.values()))
        pairs = [(frame, self._series[pair]) for pair, frame in analysis.frames.items()]
        if names := [name for name in PRICES if any(_is_overwritten(name, *each) for each in pairs)]:
            text = (
                f"{self._class.name} overwrites its candles' {', '.join(names)}. freqtrade's backtest then trades at "
                "those made-up prices, which no exchange offered. edgeproof trades only at the real ones."
            )
            warnings.append(Notice("prices_overwritten", text))
        return warnings


def _serving(analyses: deque[Analysis], values: Values) -> Analysis | None:
    return next((each for each in list(analyses) if each.serves(values)), None)


def _is_overwritten(price: str, frame: Any, columns: CandleColumns) -> bool:
    return price in frame and not np.allclose(frame[price].to_numpy(float).T, getattr(columns, price), 1e-6, 0)


def _arrays_of(frame: Any, startup: int) -> Arrays:
    if not frame.columns.is_unique:  # freqtrade renames the older buy_tag to a column that it has already made
        frame = frame.loc[:, ~frame.columns.duplicated(keep="last")]
    arrays: Arrays = {name: _flags(frame[name], startup) for name in FLAGS if name in frame}
    for name, column in _TAGS.items():
        side = "enter" if name == "tag" else "exit"
        flags = [values for flag, values in arrays.items() if flag.startswith(f"{side}_") and flag in FLAGS]
        if flags and column in frame:
            # Only the few beside a signal are read, since turning a column of text into objects is slow.
            rows = np.flatnonzero(np.any(flags, axis=0))
            if any(tags := frame[column].array[rows].to_numpy(object, na_value="")):
                arrays[name] = np.full(len(frame), "", object)
                arrays[name][rows] = tags
    return arrays


def _flags(column: Any, startup: int) -> NDArray[np.bool_]:
    values = column.to_numpy()
    flags = np.asarray(
        (column == 1).to_numpy(bool, copy=True, na_value=False) if values.dtype == object else values == 1
    )
    flags[:startup] = False
    return flags
