"""The array form of a signal strategy: one call gives the signals of all candles."""

import inspect
import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Self

from edgeproof.errors import InputError, exit_as_error, strategy_error
from edgeproof.execution.kernel import records
from edgeproof.execution.kernel.driver import Kernel, Label
from edgeproof.execution.kernel.layout import Layout
from edgeproof.execution.orders import InvalidSignalError, write_order
from edgeproof.execution.signal import Signal
from edgeproof.market.candles.series import CandleColumns, Candles
from edgeproof.market.clock import NEVER, interval_name
from edgeproof.notices import Notice
from edgeproof.strategies.base import Setup, Strategy
from edgeproof.strategies.functions import Function, bound
from edgeproof.strategies.signals.arrays.lookahead.check import checked_arrays
from edgeproof.strategies.signals.arrays.lookahead.warnings import SKIPPED, accuracy_warnings
from edgeproof.strategies.signals.arrays.signals import Arrays, Encoded, arrays_of, encode
from edgeproof.strategies.signals.data import RunData, load_run_data, signal_recipe
from edgeproof.strategies.signals.replay import SignalReplay
from edgeproof.strategies.signals.strategy import SignalStrategy

# These levels always stand among a strategy's parameters. The others do only once they are set.
ALWAYS_LISTED = (
    "take_profit_pct",
    "stop_loss_pct",
    "minutes",
    "size",
    "trail_pct",
    "breakeven_at_pct",
    "scale_out_pct",
)
# What an unset level is, where that is not None.
UNSET: dict[str, Any] = {"on_opposite": "ignore", "max_entries": 1}

_ON_OPPOSITE = {"ignore": records.IGNORE, "close": records.CLOSE, "reverse": records.REVERSE}
_SIZES = ("size", "risk_pct", "stake_usd")
_REMEMBERED = 4


class _Computed(NamedTuple):
    layout: Layout
    encoded: Encoded
    given: frozenset[str]  # the names of the arrays
    warnings: Sequence[Notice]


class _Memo:
    """The last few checked signal arrays of one function. Threads may share it."""

    def __init__(self, light: bool) -> None:
        self.light = light
        self._lock = threading.Lock()
        self._kept: dict[tuple[Hashable, Hashable], _Computed] = {}

    def get(self, candles: Hashable, signals: Hashable, compute: Callable[[Layout | None], _Computed]) -> _Computed:
        """`compute` is given the layout of these candles, if it is known."""
        with self._lock:
            if (key := (candles, signals)) in self._kept:
                found = self._kept.pop(key)
            else:
                found = compute(next((each.layout for (own, _), each in self._kept.items() if own == candles), None))
            self._kept[key] = found
            if len(self._kept) > _REMEMBERED:
                del self._kept[next(iter(self._kept))]
            return found


@dataclass(frozen=True, eq=False, kw_only=True)
class ArrayStrategy(SignalStrategy):
    """A function that gives the signals of all candles at once."""

    levels: tuple[str, ...]  # the parameters that are the decorator's
    is_precomputed: bool = False
    memo: _Memo | None = field(default=None)

    @property
    def params(self) -> dict[str, Any]:
        # A level that the decorator sets stays listed when it is switched off, or a stored copy would get it back.
        fields = self.parameters.model_fields
        return {
            name: value
            for name, value in super().params.items()
            if name not in self.levels or name in ALWAYS_LISTED or not value == fields[name].default == UNSET.get(name)
        }

    def bounds(self) -> dict[str, Mapping[str, Any]]:
        params = self.params
        return {name: bounds for name, bounds in super().bounds().items() if name in params}

    def all_bounds(self) -> dict[str, Mapping[str, Any]]:
        return super().bounds()

    @property
    def signals_key(self) -> str:
        """The same for copies that differ only in their levels, which the function never sees."""
        names = inspect.signature(self.function).parameters
        return repr({name: value for name, value in self.params.items() if name in names})

    def remembering(self, *, on: bool, light: bool) -> Self:
        return replace(self, memo=_Memo(light) if on else None)

    def replay(self, setup: Setup) -> SignalReplay:
        params = self.params
        data, check = load_run_data(setup, self.every), setup.settings.check_look_ahead
        compute = partial(self._compute, bound(self.function, params), data, check)
        if self.memo:
            candles = [(name, data.markets[name].identity, len(each.columns)) for name, each in data.series.items()]
            computed = self.memo.get((data.start, *candles), (self.signals_key, check), compute)
        else:
            computed = compute(None)

        levels = UNSET | {name: params[name] for name in self.levels if name in params}
        terms = Signal("long", **{name: value for name, value in levels.items() if name in Signal._fields})
        self._require_sizing(terms, computed.given)
        kernel = Kernel(computed.layout, setup.settings, computed.encoded.intents)
        kernel.labels += [Label(tag=tag) for tag in computed.encoded.tags]
        kernel.reasons += computed.encoded.reasons
        kernel.account.on_opposite = _ON_OPPOSITE[levels["on_opposite"]]
        kernel.account.max_entries, kernel.account.max_open = levels["max_entries"], levels.get("max_open") or NEVER
        try:
            write_order(kernel, records.template(kernel.state), terms)
        except InvalidSignalError as fault:
            raise InputError(f"{self.name}: {fault.reason}.") from None
        strategy = replace(self._bound(None, params), terms=terms)
        recipe = signal_recipe(params, self.code_hash, data, setup)
        return SignalReplay(strategy, data, setup, recipe, kernel, computed.warnings)

    def _require_sizing(self, terms: Signal, given: frozenset[str]) -> None:
        sizes = [name for name in _SIZES if name in given or getattr(terms, name)]
        if len(sizes) > 1:
            raise InputError(f"{self.name} is sized by both {sizes[0]} and {sizes[1]}. Keep one of them.")
        trails = terms.trail_pct and not terms.trail_after_pct
        if sizes == ["risk_pct"] and not (terms.stop_loss_pct or trails or given & {"stop_loss", "trail_stop"}):
            raise InputError(
                f"{self.name}: risk_pct needs a stop to measure the risk by. Set stop_loss_pct, return "
                "ep.Signals(stop_loss=...), or use size or stake_usd."
            )

    def _compute(self, function: Function, data: RunData, check: bool, layout: Layout | None) -> _Computed:
        interval = interval_name(self.every or data.interval)
        frames = {symbol: series.frame(interval).columns for symbol, series in data.series.items()}
        if self.is_precomputed and len(frames) > 1:
            raise InputError(
                "ep.Signals(...) holds one symbol's signals. Choose it with symbol=, or use @ep.array_strategy."
            )
        for symbol, columns in frames.items():
            if not len(columns):
                raise InputError(f"{symbol} has no whole {interval} candle yet. Give {self.name} more data.")
        compute = partial(self._arrays, function)
        if check and not self.is_precomputed:
            light = bool(self.memo and self.memo.light)
            arrays, warnings = checked_arrays(self.name, function, compute, frames, light=light)
        else:
            arrays, warnings = [compute(columns, frames) for columns in frames.values()], [SKIPPED]
        warnings += accuracy_warnings(frames.values(), arrays)
        layout = layout or data.layout(self.every)
        encoded = encode(layout, list(frames.values()), arrays)
        if encoded.conflicts:
            text = f"Candles with both a long and a short entry: {encoded.conflicts:,}. Neither was taken."
            warnings.append(Notice("conflicting_entries", text))
        return _Computed(layout, encoded, frozenset(name for each in arrays for name in each), warnings)

    @exit_as_error()
    def _arrays(self, function: Function, columns: CandleColumns, others: Mapping[str, CandleColumns]) -> Arrays:
        try:
            returned = function(Candles(columns, others=others))
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from error
        except Exception as error:
            raise strategy_error(f"{self.name} raised an error on {columns.symbol}", error) from error
        return arrays_of(self.name, returned, columns)


def remembering(strategy: Strategy, *, on: bool = True, light: bool = False) -> Strategy:
    """A copy whose own copies share their signal arrays, if it has any.

    This is not the default, since a function may read something that changes between two backtests.
    With `light`, the look-ahead check costs about one more computation of the signals, and misses more.
    """
    return strategy.remembering(on=on, light=light) if isinstance(strategy, ArrayStrategy) else strategy
