"""Long spot and short perp, where past funding has been high."""

from typing import Self

from pydantic import Field, model_validator

from edgeproof.errors import ContradictionError
from edgeproof.strategies.engines.engine import EngineRules, Targets
from edgeproof.strategies.engines.markets import Markets
from edgeproof.strategies.engines.portfolio import Portfolio
from edgeproof.strategies.engines.targets import TargetPosition, perp, perp_symbol, spot

# Both legs are reset once the short's leverage has drifted by this factor.
_LEVERAGE_DRIFT = 1.5
_ENTRY_EVERY_HOURS = 8


class Carry(EngineRules):
    needs = ("spot", "perp")
    benchmark_kind = "cash"

    entry_apr_pct: float = Field(default=12, ge=0, le=1000)
    exit_apr_pct: float = Field(default=2, ge=-100, le=1000)
    lookback_hours: int = Field(default=168, ge=8, le=2160)
    markets_held: int = Field(default=3, ge=1, le=20)
    leverage: float = Field(default=2, ge=0.5, le=5)

    @model_validator(mode="after")
    def _exits_below_its_entry(self) -> Self:
        if self.exit_apr_pct >= self.entry_apr_pct:
            raise ContradictionError(
                f"exit_apr_pct {self.exit_apr_pct:g} must be below entry_apr_pct {self.entry_apr_pct:g}"
            )
        return self

    def targets(self, markets: Markets, portfolio: Portfolio) -> Targets:
        held = portfolio.holdings
        # A leg that has lost its partner, say to a liquidation, is sold.
        paired = [coin for coin in held if perp_symbol(coin) in held]
        trading = set(markets.coins()).intersection(markets.coins(perp=True))
        kept = [coin for coin in paired if coin in trading and self._rate(markets, coin) >= self.exit_apr_pct]
        entering = []
        if len(kept) < self.markets_held and markets.time.hour % _ENTRY_EVERY_HOURS == 0:
            rates = {coin: self._rate(markets, coin) for coin in sorted(trading - held.keys())}
            high = sorted((coin for coin in rates if rates[coin] >= self.entry_apr_pct), key=lambda coin: -rates[coin])
            entering = high[: self.markets_held - len(kept)]
        drifted = [
            coin
            for coin in kept
            if not 1 / _LEVERAGE_DRIFT < held[perp_symbol(coin)].leverage / self.leverage < _LEVERAGE_DRIFT
        ]
        if not entering and not drifted and 2 * len(kept) == len(held):
            return None
        targets = [leg for coin in entering for leg in self._legs(markets, coin, 100 / self.markets_held)]
        for coin in kept:
            share = held[coin].weight_pct + held[perp_symbol(coin)].weight_pct
            resized = self._legs(markets, coin, min(share, 100 / self.markets_held))
            targets += resized if coin in drifted else [spot(coin), perp(coin, "short")]
        return targets

    def _rate(self, markets: Markets, coin: str) -> float:
        rate = markets.funding_apr_pct(coin, self.lookback_hours)
        return float("-inf") if rate is None else rate

    def _legs(self, markets: Markets, coin: str, weight_pct: float) -> list[TargetPosition]:
        """The same quantity on both sides, though their prices differ."""
        margin_per_dollar = markets.price(coin, perp=True) / markets.price(coin) / self.leverage
        bought = weight_pct / (1 + margin_per_dollar)
        return [spot(coin, bought), perp(coin, "short", weight_pct - bought, leverage=self.leverage)]
