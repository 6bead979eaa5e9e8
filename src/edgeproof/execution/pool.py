"""What trading in a DEX pool costs. The same functions price one fill, or arrays of them."""

from typing import Any, NamedTuple

import numpy as np

UNKNOWN_FEE_BPS = 100.0
UNKNOWN_IMPACT = 0.05


class Pool(NamedTuple):
    """A constant-product pool. NaN is unknown."""

    price: Any
    depth: Any  # the quote side only
    fee_bps: Any
    tax_bps: Any

    def buy(self, spend: Any, gas: float) -> Any:
        """The quantity that `spend` buys."""
        net = np.maximum(spend - gas, 0) * self._kept()
        return net / (self.price * (1 + self._impact(net)))

    def sell(self, quantity: Any, gas: float) -> Any:
        """What `quantity` fetches."""
        value = quantity * self.price
        return np.maximum(value / (1 + self._impact(value)) * self._kept() - gas, 0)

    def round_trip_pct(self, spend: float, gas: float) -> Any:
        """The share of `spend` that is lost by buying, and selling at once."""
        return 100 * (1 - self.sell(self.buy(spend, gas), gas) / spend)

    def _kept(self) -> Any:
        fee = np.where(np.isnan(self.fee_bps), UNKNOWN_FEE_BPS, self.fee_bps)
        return np.maximum(1 - (fee + np.fmax(self.tax_bps, 0)) / 10_000, 0)

    def _impact(self, amount: Any) -> Any:
        return np.where(np.isnan(self.depth), UNKNOWN_IMPACT, amount / self.depth)
