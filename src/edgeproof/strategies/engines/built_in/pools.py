"""Holds the best lending pools, or the best full-range LP pools."""

from abc import abstractmethod
from typing import Any

import numpy as np
from pydantic import Field

from edgeproof.market.history.chains import chain_name
from edgeproof.market.history.hourly import DOLLAR, YEAR_HOURS, PoolQuote
from edgeproof.strategies.engines.engine import EngineRules, Names, Targets
from edgeproof.strategies.engines.holding import diluted
from edgeproof.strategies.engines.markets import Markets
from edgeproof.strategies.engines.portfolio import Portfolio
from edgeproof.strategies.engines.targets import TargetPosition, pool

_VOLATILITY_HOURS, _FEWEST_VOLATILITY_HOURS = 30 * 24, 3 * 24


class _PoolPicker(EngineRules):
    min_tvl_usd: float = Field(default=5e6, ge=1e4, le=1e11)
    max_apy_pct: float
    chains: Names = ()
    pools_held: int = Field(default=3, ge=1, le=20)
    payback_days: float = Field(default=30, ge=1, le=365)

    def named_chains(self) -> list[str]:
        return [chain.strip() for chain in self.chains if chain.strip()]

    @abstractmethod
    def _outlook(self, markets: Markets, quotes: list[PoolQuote]) -> dict[str, tuple[float, float]]:
        """For each pool that is fit to hold: the share of its APY that we keep, and its yearly drag in points."""

    def _deposit(self, name: str, weight_pct: float | None) -> TargetPosition:
        return pool(name, weight_pct, max_apy_pct=self.max_apy_pct)

    def targets(self, markets: Markets, portfolio: Portfolio) -> Targets:
        # Points are daily, so looking more often would find nothing new.
        if markets.state.get("day") == (today := markets.time.toordinal()):
            return None
        markets.state["day"] = today
        held, chains = portfolio.holdings, set(map(chain_name, self.named_chains()))
        everything = markets.pools("lp" if "lp" in self.needs else "lending")
        quotes = [
            quote
            for quote in everything
            if (quote.tvl_usd >= self.min_tvl_usd and quote.apy_pct <= self.max_apy_pct)
            # A held pool gets some slack, so that a figure near its bound does not cause a move every day.
            or (quote.pool in held and quote.tvl_usd >= self.min_tvl_usd / 2)
            if not chains or chain_name(quote.chain) in chains
        ]
        outlook = self._outlook(markets, quotes)
        fit = {quote.pool: quote for quote in quotes if quote.pool in outlook}
        slots = max(min(self.pools_held, len(fit)), 1)
        size = portfolio.equity / slots

        def earnings(quote: PoolQuote) -> float:
            kept, drag = outlook[quote.pool]
            # One good day does not win a place, and one bad day does not lose it.
            expected = quote.week_apy_pct if quote.pool in held else min(quote.apy_pct, quote.week_apy_pct)
            apy_pct = diluted(min(expected, self.max_apy_pct), quote.tvl_usd, size)
            return size * (kept * apy_pct - drag) / 100 * self.payback_days / 365

        gains = {name: earnings(quote) for name, quote in fit.items()}
        chosen = sorted((name for name in held if name in fit), key=gains.__getitem__, reverse=True)[:slots]
        # Each free slot, then each held pool from the worst up, goes to what gains most after the cost of moving.
        for source in [*[None] * (slots - len(chosen)), *reversed(chosen)]:
            now = gains[source] if source else 0.0
            moves: dict[str | None, float] = {None: -now - portfolio.move_cost_usd(size, source, None)}
            for name, gain in gains.items():
                if gain > now and name not in chosen and name not in held:
                    moves[name] = gain - now - portfolio.move_cost_usd(size, source, fit[name])
            if moves[best := max(moves, key=moves.__getitem__)] > 0:
                chosen = [name for name in (*chosen, best) if name and name != source]
        if set(chosen) == held.keys():
            return None
        share = 100 / slots
        settled = {name for name in chosen if name in held and share / 1.25 < held[name].weight_pct < share * 1.25}
        return [self._deposit(name, None if name in settled else share) for name in chosen]


class Yield(_PoolPicker):
    needs = ("lending",)
    benchmark_kind = "largest_lender"

    max_apy_pct: float = Field(default=30, gt=0, le=1000)

    def _outlook(self, markets: Markets, quotes: list[PoolQuote]) -> dict[str, tuple[float, float]]:
        return {quote.pool: (1.0, 0.0) for quote in quotes if quote.coins == (DOLLAR,)}


class Lp(_PoolPicker):
    needs = ("lp", "spot")
    benchmark_kind = "first_pair"

    max_apy_pct: float = Field(default=150, gt=0, le=1000)
    max_volatility_pct: float = Field(default=100, gt=0, le=1000)
    apy_haircut_pct: float = Field(default=50, ge=0, le=100)

    def _deposit(self, name: str, weight_pct: float | None) -> TargetPosition:
        return pool(name, weight_pct, max_apy_pct=self.max_apy_pct, apy_haircut_pct=self.apy_haircut_pct)

    def _outlook(self, markets: Markets, quotes: list[PoolQuote]) -> dict[str, tuple[float, float]]:
        moves: dict[str, Any] = {DOLLAR: np.zeros(_VOLATILITY_HOURS - 1)}
        for coin in markets.coins(_FEWEST_VOLATILITY_HOURS):
            moves[coin] = np.diff(np.log(markets.closes(coin, _VOLATILITY_HOURS, least=2)))
        variances = {}
        for pair in {quote.coins for quote in quotes if moves.keys() >= set(quote.coins)}:
            first, second = (moves[coin] for coin in pair)
            apart = first[-len(second) :] - second[-len(first) :]
            variances[pair] = YEAR_HOURS * float(apart @ apart) / len(apart)
        # A full-range pool lags its two tokens by an eighth of the variance of their ratio.
        return {
            quote.pool: (1 - self.apy_haircut_pct / 100, 100 * variance / 8)
            for quote in quotes
            if (variance := variances.get(quote.coins, np.inf)) <= (self.max_volatility_pct / 100) ** 2
        }
