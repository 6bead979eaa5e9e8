"""Buys coins from cash on a schedule, and optionally more on dips. It never sells."""

from pydantic import Field

from edgeproof.strategies.engines.engine import Coins, EngineRules, Targets, equal_shares, is_due
from edgeproof.strategies.engines.markets import Markets
from edgeproof.strategies.engines.portfolio import Portfolio
from edgeproof.strategies.engines.targets import spot


class Dca(EngineRules):
    needs = ("spot",)

    coins: Coins = Field(default=("BTC", "ETH"), min_length=1)
    amount_usd: float = Field(default=100, ge=1, le=1e9)
    period_days: float = Field(default=7, ge=0.04, le=365)
    dip_pct: float = Field(default=15, gt=0, lt=100)
    dip_lookback_days: int = Field(default=30, ge=1, le=365)
    dip_multiplier: float = Field(default=1, ge=1, le=10)

    def named_coins(self) -> dict[str, float]:
        return equal_shares(self.coins)

    def targets(self, markets: Markets, portfolio: Portfolio) -> Targets:
        trading = markets.coins()
        if not trading or not is_due(markets, self.period_days):
            return None
        return [spot(coin, add_usd=self._amount(markets, coin) if coin in trading else 0) for coin in self.coins]

    def _amount(self, markets: Markets, coin: str) -> float:
        closes = markets.closes(coin, 24 * self.dip_lookback_days, least=1)
        in_dip = closes[-1] <= closes.max() * (1 - self.dip_pct / 100)
        return self.amount_usd / len(self.coins) * (self.dip_multiplier if in_dip else 1)
