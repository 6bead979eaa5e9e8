"""Long perps while the fast average is above the slow one, and short while it is below."""

from typing import Literal, Self

from pydantic import Field, model_validator

from edgeproof.errors import ContradictionError
from edgeproof.strategies.base import WarmingUp
from edgeproof.strategies.engines.engine import Coins, EngineRules, Targets, equal_shares
from edgeproof.strategies.engines.markets import Markets
from edgeproof.strategies.engines.portfolio import Portfolio
from edgeproof.strategies.engines.targets import perp, perp_symbol


class Trend(EngineRules):
    needs = ("perp",)

    coins: Coins = Field(default=("BTC", "ETH"), min_length=1)
    fast_hours: int = Field(default=48, ge=1, le=2160)
    slow_hours: int = Field(default=240, ge=2, le=8760)
    leverage: float = Field(default=1, ge=0.1, le=10)
    stop_loss_pct: float = Field(default=10, ge=0.1, le=100)
    shorts: bool = True

    @model_validator(mode="after")
    def _fast_is_faster(self) -> Self:
        if self.fast_hours >= self.slow_hours:
            raise ContradictionError(f"fast_hours {self.fast_hours} must be below slow_hours {self.slow_hours}")
        return self

    def named_coins(self) -> dict[str, float]:
        return equal_shares(self.coins)

    def targets(self, markets: Markets, portfolio: Portfolio) -> Targets:
        held = portfolio.holdings
        coins = [coin for coin in markets.coins(self.slow_hours, perp=True) if coin in self.coins]
        if not coins and not held:
            raise WarmingUp("1h", self.slow_hours)
        sides = {coin: side for coin in coins if (side := self._side(markets, portfolio, coin))}
        kept = {coin for coin, side in sides.items() if (now := held.get(perp_symbol(coin))) and now.side == side}
        if len(kept) == len(sides) == len(held):
            return None
        share = 100 / len(self.coins)
        return [
            perp(coin, side, None if coin in kept else share, leverage=self.leverage, stop_loss_pct=self.stop_loss_pct)
            for coin, side in sides.items()
        ]

    def _side(self, markets: Markets, portfolio: Portfolio, coin: str) -> Literal["long", "short"] | None:
        closes = markets.closes(coin, self.slow_hours, perp=True)
        lead = closes[-self.fast_hours :].sum() / self.fast_hours / (closes.sum() / self.slow_hours) - 1
        # Equal averages are no signal, however their sums were rounded.
        side: Literal["long", "short"] | None = "long" if lead > 1e-12 else "short" if lead < -1e-12 else None
        if markets.state.get(coin, (None, 0))[0] != side:
            markets.state[coin] = (side, markets.time.timestamp())
        # After a stop, it waits for the next cross.
        forced_out = portfolio.forced_out_at(perp_symbol(coin))
        if side is None or (forced_out and forced_out.timestamp() >= markets.state[coin][1]):
            return None
        return side if self.shorts or side == "long" else None
