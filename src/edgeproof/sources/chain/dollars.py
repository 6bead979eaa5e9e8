"""What a raw unit of a quote currency was worth, from the chain's own ETH/USDG pools."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field

from edgeproof.market.clock import HOUR
from edgeproof.sources.chain.events import ETH, INITIALIZE, SWAP, Log, as_address
from edgeproof.sources.chain.markets import Q96
from edgeproof.sources.chain.settings import ChainSettings

RAW_USDG_USD = 1e-6
_LEAST_VOLUME_USD = 100


@dataclass(slots=True)
class Dollars:
    eth_first: dict[str, bool] = field(default_factory=dict)  # by pool
    wei_usd: float | None = None
    time: int = 0

    def at(self, time: int) -> float | None:
        """Dollars for a wei, unless that is too old to use."""
        return self.wei_usd if time - self.time < HOUR else None

    def read(self, logs: Iterable[Log], time: int, settings: ChainSettings) -> None:
        """Takes the median price by volume, since anyone can open a pool at any price."""
        swaps = []
        for log in logs:
            if log.emitter != settings.v4_pool_manager:
                continue
            if log.topic(0) == INITIALIZE:
                self._consider(log, settings)
            elif log.topic(0) == SWAP and (eth_first := self.eth_first.get(log.topic(1))) is not None:
                amount0, amount1, sqrt_price, liquidity = log.words(4)
                if liquidity:  # A swap that empties a pool ends at a meaningless price.
                    price = (sqrt_price / Q96 if eth_first else Q96 / sqrt_price) ** 2
                    swaps.append((price * RAW_USDG_USD, abs(amount1 if eth_first else amount0) * RAW_USDG_USD))
        swaps.sort()
        totals = list(itertools.accumulate(volume for _, volume in swaps))
        if totals and totals[-1] >= _LEAST_VOLUME_USD:
            self.wei_usd = next(swap[0] for swap, total in zip(swaps, totals, strict=True) if 2 * total >= totals[-1])
            self.time = time

    def _consider(self, log: Log, settings: ChainSettings) -> None:
        pool, first, second = log.topic(1), as_address(log.topic(2)), as_address(log.topic(3))
        if {first, second} not in ({ETH, settings.usdg_address}, {settings.weth_address, settings.usdg_address}):
            return
        hooked = log.words(3)[2] != 0  # A hook can trade at prices that its pool does not show.
        if pool in settings.eth_usd_pools or not (settings.eth_usd_pools or hooked):
            self.eth_first[pool] = second == settings.usdg_address
