"""One spot, perp or pool position, and how an hour changes it."""

from dataclasses import dataclass, field
from math import prod

from edgeproof.execution import positions
from edgeproof.execution.account import Trade
from edgeproof.market.clock import HOUR
from edgeproof.market.history.hourly import DOLLAR, YEAR_HOURS, HourView
from edgeproof.strategies.engines.targets import StoredTarget, TargetPosition

PARTS = ("price", "yield", "funding", "fees", "gas", "bridging")

Bar = tuple[float, float, float, float]  # open, high, low, close
_ONE_DOLLAR: Bar = (1.0, 1.0, 1.0, 1.0)


def bar_of(view: HourView, target: TargetPosition, coins: tuple[str, ...]) -> Bar | None:
    """The last hour's prices of one unit, if every coin in it traded."""
    if len(coins) == 1:
        return _ONE_DOLLAR if coins[0] == DOLLAR else view.candle(coins[0], target.venue == "perp")
    bars = [bar for coin in coins if (bar := _ONE_DOLLAR if coin == DOLLAR else view.candle(coin, False))]
    if len(bars) < len(coins):
        return None
    # A full-range pool is worth the geometric mean of its two prices.
    open_, high, low, close = (prod(prices) ** 0.5 for prices in zip(*bars, strict=True))
    return open_, high, low, close


def diluted(apy_pct: float, tvl_usd: float, deposit_usd: float) -> float:
    """A pool pays what it pays, and our deposit shares that with the others."""
    return apy_pct * tvl_usd / (tvl_usd + deposit_usd) if apy_pct > 0 and deposit_usd > 0 else apy_pct


@dataclass(slots=True)
class Holding:
    """A trade with its market. One unit is worth `price * growth`, and only a pool grows."""

    target: StoredTarget
    trade: Trade
    kind: str  # spot, perp, lending or lp
    coins: tuple[str, ...]
    chain: str | None
    price: float
    stop: float | None
    growth: float = 1.0
    parts: dict[str, float] = field(default_factory=lambda: dict.fromkeys(PARTS, 0.0))
    hours_unpriced: int = 0
    hours_unquoted: int = 0  # with no usable APY point, or no funding record
    widest_range: float = 0.0  # of any hour's candle, as a share of its high
    widest_at: int = 0
    accruals: list[tuple[int, float, float]] = field(default_factory=list)  # an LP's: time, value, APY before haircut

    @property
    def exposure(self) -> float:
        return self.trade.held * self.price * self.growth

    @property
    def value(self) -> float:
        return positions.value(self.trade, self.price * self.growth)

    def mark(self, price: float) -> None:
        self.parts["price"] += self.trade.side * self.trade.held * self.growth * (price - self.price)
        self.price = price

    def pay_funding(self, view: HourView) -> None:
        payments, rate = view.funding(self.target.name, 1)
        self.parts["funding"] -= positions.pay_funding(self.trade, self.price, rate)
        self.hours_unquoted += not payments and not view.funding(self.target.name, 8)[0]

    def earn(self, view: HourView) -> None:
        """Accrues the last hour at the APY that was known when it began. An APY already includes compounding."""
        target = self.target
        quote = view.pool(target.name, ago=HOUR - 1)
        if quote is None:
            self.hours_unquoted += 1
            return
        before = self.exposure
        apy_pct = diluted(min(quote.apy_pct, target.max_apy_pct), quote.tvl_usd, before)
        if apy_pct > 0:
            if self.kind == "lp":
                self.accruals.append((view.now, before, apy_pct))
            apy_pct *= 1 - target.apy_haircut_pct / 100
        self.growth *= (1 + apy_pct / 100) ** (1 / YEAR_HOURS)
        self.parts["yield"] += self.exposure - before
