"""One spot, perp or pool position, and how an hour changes it."""

from dataclasses import dataclass, field
from math import prod

from edgeproof.execution.account import LONG, Trade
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
    """Worth `fixed + side * quantity * price * growth`. Only a perp has a fixed part, and only a pool grows."""

    target: StoredTarget
    trade: Trade
    kind: str  # spot, perp, lending or lp
    coins: tuple[str, ...]
    chain: str | None
    price: float
    stop: float | None
    fixed: float = 0.0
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
        return self.fixed + self.trade.side * self.exposure

    def mark(self, price: float) -> None:
        self.parts["price"] += self.trade.side * self.trade.held * self.growth * (price - self.price)
        self.price = price

    def liquidation_price(self, maintenance: float) -> float:
        """Where the margin that is left is `maintenance` of the position's value. Below zero if nowhere."""
        return self.fixed / (self.trade.held * (maintenance - self.trade.side))

    def forced_exit(self, bar: Bar, maintenance: float) -> tuple[float, str] | None:
        """The price and the reason, if this hour reaches a perp's stop or its maintenance margin."""
        side, (open_, high, low, _) = self.trade.side, bar
        worst, liquidation = low if side == LONG else high, self.liquidation_price(maintenance)
        if self.stop is not None and side * (worst - self.stop) <= 0:
            price = self.stop if side * (open_ - self.stop) > 0 else open_
            if side * (price - liquidation) > 0:
                return price, "stop_loss"
        return (liquidation, "liquidated") if side * (worst - liquidation) <= 0 else None

    def pay_funding(self, view: HourView) -> None:
        payments, rate = view.funding(self.target.name, 1)
        received = -self.trade.side * rate * self.exposure
        self.fixed += received
        self.parts["funding"] += received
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
