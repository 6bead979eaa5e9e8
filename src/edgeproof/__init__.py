"""Tells a crypto trader whether a change to a strategy is really better."""

from edgeproof.ai_filters.check import AiFilter
from edgeproof.ai_filters.judge import live_only
from edgeproof.ai_filters.train import ai_train
from edgeproof.errors import EdgeproofError, InputError, LookAheadError, NotEnoughDataError, ServiceError, StrategyError
from edgeproof.execution import events
from edgeproof.execution.signal import Position, Signal, add, close, long, move_stop, move_target, short
from edgeproof.interop.results.reading import read_run
from edgeproof.llm.calls import ModelFailure
from edgeproof.llm.model import Model
from edgeproof.market.candles.files import read_candles
from edgeproof.market.candles.series import Candles
from edgeproof.market.simulation.candles import simulate_candles
from edgeproof.market.simulation.history import simulate_history
from edgeproof.market.simulation.launches import simulate_launches
from edgeproof.reports import notebook as _notebook  # noqa: F401 - registers how results show themselves
from edgeproof.reports.saving import save
from edgeproof.results.run import Run
from edgeproof.strategies.backtest import Backtest, backtest
from edgeproof.strategies.engines.markets import Markets
from edgeproof.strategies.engines.portfolio import Portfolio
from edgeproof.strategies.engines.strategy import engine
from edgeproof.strategies.engines.targets import perp, pool, spot
from edgeproof.strategies.signals.arrays.signals import Signals
from edgeproof.strategies.signals.decorators import array_strategy, strategy
from edgeproof.strategies.signals.market import Market
from edgeproof.strategies.signals.risk import (
    AccountView,
    max_daily_loss,
    max_open_positions,
    min_reward_risk,
    min_take_profit,
    risk_rule,
)
from edgeproof.strategies.tokens.explain import explain
from edgeproof.validation.comparison import Comparison, compare
from edgeproof.validation.confirming import confirm
from edgeproof.validation.gate.judging import gate
from edgeproof.validation.gate.results import GateResult
from edgeproof.validation.sweeps import sweep
from edgeproof.validation.sweeps.results import Sweep

__all__ = [
    "AccountView",
    "AiFilter",
    "Backtest",
    "Candles",
    "Comparison",
    "EdgeproofError",
    "GateResult",
    "InputError",
    "LookAheadError",
    "Market",
    "Markets",
    "Model",
    "ModelFailure",
    "NotEnoughDataError",
    "Portfolio",
    "Position",
    "Run",
    "ServiceError",
    "Signal",
    "Signals",
    "StrategyError",
    "Sweep",
    "add",
    "ai_train",
    "array_strategy",
    "backtest",
    "close",
    "compare",
    "confirm",
    "engine",
    "events",
    "explain",
    "gate",
    "live_only",
    "long",
    "max_daily_loss",
    "max_open_positions",
    "min_reward_risk",
    "min_take_profit",
    "move_stop",
    "move_target",
    "perp",
    "pool",
    "read_candles",
    "read_run",
    "risk_rule",
    "save",
    "short",
    "simulate_candles",
    "simulate_history",
    "simulate_launches",
    "spot",
    "strategy",
    "sweep",
]
