"""What an engine's moves cost. One object both prices its choices and charges its fills."""

from collections.abc import Mapping

from edgeproof.execution.settings import Settings
from edgeproof.market.history.chains import chain_name
from edgeproof.market.history.hourly import DOLLAR

# Dollars for one deposit or withdrawal.
USUAL_GAS_USD = {
    "ethereum": 5.0,
    "arbitrum": 0.05,
    "avalanche": 0.05,
    "base": 0.03,
    "bsc": 0.1,
    "optimism": 0.03,
    "polygon": 0.02,
    "solana": 0.01,
}
OTHER_CHAINS_GAS_USD = 0.5


class Costs:
    def __init__(self, settings: Settings, recorded_gas: Mapping[str, float]) -> None:
        self.slippage = settings.slippage_bps / 10_000
        self.bridge = settings.bridge_bps / 10_000
        self._fee = settings.fee_bps / 10_000
        sources = USUAL_GAS_USD, recorded_gas, settings.chain_gas_usd
        self._gas = {chain_name(chain): price for source in sources for chain, price in source.items()}

    def gas(self, chain: str | None) -> float:
        return 0.0 if chain is None else self._gas.get(chain_name(chain), OTHER_CHAINS_GAS_USD)

    def swap(self, coins: tuple[str, ...], direction: int) -> float:
        """Fee and slippage, as a share of the value bought (1) or sold (-1). Dollars need no swap."""
        swapped = 1 - coins.count(DOLLAR) / len(coins)
        return swapped * (self.slippage + self._fee * (1 + direction * self.slippage))
