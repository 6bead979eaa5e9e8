"""A freqtrade strategy's settings, and how they are given to the kernel."""

from collections.abc import Mapping
from math import isinf, nan
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from edgeproof.errors import validated
from edgeproof.execution.kernel import records
from edgeproof.execution.kernel.driver import Kernel
from edgeproof.execution.kernel.records import BotRow, Rung
from edgeproof.execution.orders import MOST_RUNGS
from edgeproof.market.clock import MINUTE, NEVER

OWN_REASONS = {records.TAKE_PROFIT: "roi", records.EXIT: "exit_signal", records.LIQUIDATED: "liquidation"}
# No exchange has finer steps. Without one, the crumbs that floats leave in the wallet would take a slot.
_STEPS_IN_ONE = 1e8

_Number = Annotated[float, Field(allow_inf_nan=False)]


class OrderTimeouts(BaseModel):
    exit: _Number | None = None
    unit: Literal["minutes", "seconds"] = "minutes"


class TradingRules(BaseModel):
    """The names and the defaults are freqtrade's."""

    model_config = ConfigDict(frozen=True)

    minimal_roi: dict[Annotated[int, Field(le=10**12)], _Number] = Field(default={}, max_length=MOST_RUNGS)
    stoploss: _Number = Field(lt=0)
    trailing_stop: bool = False
    trailing_stop_positive: _Number | None = Field(default=None, ge=0)
    trailing_stop_positive_offset: _Number = 0.0
    trailing_only_offset_is_reached: bool = False
    use_custom_stoploss: bool = False
    use_exit_signal: bool = True
    exit_profit_only: bool = False
    exit_profit_offset: _Number = 0.0
    ignore_roi_if_entry_signal: bool = False
    unfilledtimeout: OrderTimeouts = OrderTimeouts()

    can_short: bool = False
    trading_mode: Literal["spot", "futures"] = "spot"
    liquidation_buffer: _Number = Field(default=0.05, ge=0, lt=1)
    startup_candle_count: int = Field(default=0, ge=0)

    max_open_trades: float = Field(default=-1, ge=-1)
    stake_currency: str = "USDT"
    stake_amount: Annotated[_Number, Field(gt=0)] | Literal["unlimited"] = "unlimited"
    tradable_balance_ratio: _Number = Field(default=0.99, gt=0, le=1)
    available_capital: _Number | None = Field(default=None, gt=0)
    amend_last_stake_amount: bool = False
    last_stake_amount_min_ratio: _Number = Field(default=0.5, ge=0, le=1)
    position_adjustment_enable: bool = False
    max_entry_position_adjustment: float = Field(default=-1, ge=-1)

    @classmethod
    def of(cls, strategy: Any, config: Mapping[str, Any]) -> Self:
        """`strategy` must already have taken the settings that the config overrides."""
        found = {name: getattr(strategy, name, None) for name in cls.model_fields}
        found = {name: config.get(name) if value is None else value for name, value in found.items()}
        given = {name: value for name, value in found.items() if value is not None}
        return validated(cls, given, where=type(strategy).__name__, what="setting")

    @property
    def is_futures(self) -> bool:
        return self.trading_mode == "futures"

    def write(self, kernel: Kernel) -> None:
        account, bot = kernel.account, kernel.state.bot[0]
        for name in BotRow.__annotations__.keys() & type(self).model_fields.keys() - {"stake_amount"}:
            setattr(bot, name, getattr(self, name) or 0)
        bot.stoploss, bot.starting_cash = -self.stoploss, account.cash
        bot.stake_amount = 0 if self.stake_amount == "unlimited" else self.stake_amount
        bot.trailing_stop_positive = nan if self.trailing_stop_positive is None else self.trailing_stop_positive
        timeout, unit = self.unfilledtimeout.exit, MINUTE if self.unfilledtimeout.unit == "minutes" else 1000
        bot.exit_timeout = NEVER // 2 if timeout is None else int(min(max(timeout * unit, 1), NEVER // 2))

        account.is_bot = True
        account.max_open = _limit(self.max_open_trades)
        account.max_entries = min(_limit(self.max_entry_position_adjustment), NEVER - 1) + 1
        account.liquidation_buffer = self.liquidation_buffer
        template = records.template(kernel.state)
        kernel.orders[template].leverage, kernel.orders[template].from_arrays = self.is_futures, True
        bot.roi_rows = len(self.minimal_roi)
        kernel.allow_rungs(bot.roi_rows)
        first = records.order_rungs(kernel.state, template)
        for at, (minutes, gain) in enumerate(sorted(self.minimal_roi.items()), first):
            kernel.state.rungs[at] = Rung(records.RETARGET, distance=gain, time=max(minutes, 0) * MINUTE)
        for reason, name in OWN_REASONS.items():
            kernel.reasons[reason] = name
        for symbol in kernel.symbols:
            if not symbol.quantity_units:
                symbol.quantity_units, symbol.quantity_scale = 1, _STEPS_IN_ONE
            # Where prices are only a few such steps, rounding would move a stop far.
            if not symbol.price_units and kernel.bars.open[symbol.first_candle] * _STEPS_IN_ONE > 100:
                symbol.price_units, symbol.price_scale = 1, _STEPS_IN_ONE


def _limit(count: float) -> int:
    return NEVER if count < 0 or isinf(count) else int(min(count, NEVER))
