"""Holds fixed weights, or the coins with the best past return."""

from typing import Annotated

from pydantic import Field, field_validator

from edgeproof.market.symbols import coin_name
from edgeproof.strategies.base import WarmingUp
from edgeproof.strategies.engines.engine import EngineRules, Targets, is_due
from edgeproof.strategies.engines.markets import Markets
from edgeproof.strategies.engines.portfolio import Portfolio
from edgeproof.strategies.engines.targets import spot


class Basket(EngineRules):
    needs = ("spot",)

    weights_pct: dict[str, Annotated[float, Field(gt=0)]] = Field(default={}, max_length=200)
    count: int = Field(default=4, ge=1, le=50)
    lookback_days: int = Field(default=30, ge=1, le=365)
    rebalance_days: float = Field(default=7, ge=0.04, le=365)
    drift_band_pct: float = Field(default=5, ge=0, le=50)
    trend_days: int = Field(default=0, ge=0, le=365)

    @field_validator("weights_pct")
    @classmethod
    def _within_the_whole(cls, weights: dict[str, float]) -> dict[str, float]:
        if (total := sum(weights.values())) > 100 + 1e-9:
            raise ValueError(f"the weights add up to {total:g}%. Lower them to 100% or less; the rest stays in cash")
        if len(named := {coin_name(coin): weight for coin, weight in weights.items()}) < len(weights):
            raise ValueError("a coin is named twice. Give each one weight")
        return named

    def named_coins(self) -> dict[str, float]:
        return {coin: weight / 100 for coin, weight in self.weights_pct.items()}

    def targets(self, markets: Markets, portfolio: Portfolio) -> Targets:
        hours = max(24 * self.trend_days, 1 if self.weights_pct else 24 * self.lookback_days + 1)
        if not (coins := markets.coins(hours)):
            raise WarmingUp("1h", hours)
        if not is_due(markets, self.rebalance_days):
            return None
        weights = {
            coin: weight for coin, weight in self._weights(markets, coins).items() if self._rising(markets, coin)
        }
        held = portfolio.holdings
        if held.keys() == weights.keys() and all(
            abs(held[coin].weight_pct - weight) <= self.drift_band_pct for coin, weight in weights.items()
        ):
            return None
        return [spot(coin, weight) for coin, weight in weights.items()]

    def _weights(self, markets: Markets, coins: list[str]) -> dict[str, float]:
        if self.weights_pct:
            return {coin: weight for coin, weight in self.weights_pct.items() if coin in coins}
        past = {coin: markets.closes(coin, 24 * self.lookback_days + 1) for coin in coins}
        best = sorted(coins, key=lambda coin: -past[coin][-1] / past[coin][0])[: self.count]
        return dict.fromkeys(best, 100 / len(best))

    def _rising(self, markets: Markets, coin: str) -> bool:
        return not self.trend_days or markets.price(coin) > markets.closes(coin, 24 * self.trend_days).mean()
