"""Everything known as of one block, and how logs change it. Plain data, which is saved as it is."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from edgeproof.market.clock import HOUR
from edgeproof.sources.chain import events
from edgeproof.sources.chain.dollars import Dollars
from edgeproof.sources.chain.events import Log, as_address
from edgeproof.sources.chain.markets import BondingCurve, Swap, UniswapPool
from edgeproof.sources.chain.node import Block
from edgeproof.sources.chain.settings import ChainSettings


@dataclass(slots=True)
class Activity:
    """A token's trades in the step that ended at `time`. Amounts are in raw quote."""

    time: int
    price_before: float | None
    buys: int = 0
    sells: int = 0
    volume: float = 0
    bought_by_wallet: dict[str, float] = field(default_factory=dict)
    bought_by_transaction: dict[str, float] = field(default_factory=dict)  # until its sender is looked up


@dataclass(slots=True)
class Token:
    quote: str
    launch_block: int
    seen: int  # the end of the step with its last log
    curve: BondingCurve
    pool: UniswapPool | None = None
    launch_time: int | None = None
    traded: bool = False
    last_hour: list[Activity] = field(default_factory=list)

    def count(self, trade: Swap, transaction: str, time: int) -> None:
        if not self.last_hour or self.last_hour[-1].time != time:
            self.last_hour.append(Activity(time, trade.price_before))
        step = self.last_hour[-1]
        self.seen, self.traded = time, True
        step.volume += abs(trade.quote)
        if trade.quote > 0:
            step.buys += 1
            step.bought_by_transaction[transaction] = step.bought_by_transaction.get(transaction, 0.0) + trade.quote
        else:
            step.sells += 1


@dataclass(slots=True)
class Ledger:
    """Holds the logs from the time `since` up to `time`, whose last block is `block`."""

    since: int
    time: int
    block: Block
    dollars: Dollars = field(default_factory=Dollars)
    tokens: dict[str, Token] = field(default_factory=dict)
    curves: dict[str, str] = field(default_factory=dict)  # to their tokens
    pools: dict[str, str] = field(default_factory=dict)
    strangers: dict[str, int] = field(default_factory=dict)  # curves and pools that we asked about in vain, and when
    orphans: dict[str, int] = field(default_factory=dict)  # tokens that a reorg took away, and when

    def apply(self, logs: Sequence[Log], time: int, block: Block, settings: ChainSettings) -> None:
        """Moves on by one step. Anyone can emit any log, so each is believed from one emitter only."""
        self.time, self.block = time, block
        self.dollars.read(logs, time, settings)
        # Names come first, since a transaction may use a curve or pool before it announces it.
        for log in logs:
            if (log.emitter, log.topic(0)) == (settings.pons_factory, events.LAUNCHED):
                self._launch(log, settings)
        for log in logs:
            if (log.emitter, log.topic(0)) == (settings.pons_hook, events.REGISTERED):
                self._register(log)
        for log in logs:
            if log.emitter in self.curves:
                self._on_curve(log, self.tokens[self.curves[log.emitter]])
            elif log.emitter in (settings.v4_pool_manager, settings.pons_hook) and log.topic(1) in self.pools:
                self._in_pool(log, self.tokens[self.pools[log.topic(1)]])
            elif (log.emitter, log.topic(0)) == (settings.pons_factory, events.SWEPT) and (
                token := self.tokens.get(as_address(log.topic(1)))
            ):
                token.curve.swept = True

    def forget(self, before: int, keep: Collection[str]) -> None:
        """Drops trades past their hour, and tokens not seen since `before`. One that trades again is found again."""
        hour_ago = self.time - HOUR
        self.tokens = {name: token for name, token in self.tokens.items() if token.seen > before or name in keep}
        self.curves = {curve: name for curve, name in self.curves.items() if name in self.tokens}
        self.pools = {pool: name for pool, name in self.pools.items() if name in self.tokens}
        self.strangers = {name: time for name, time in self.strangers.items() if time > hour_ago}
        traded = {name for name, token in self.tokens.items() if token.traded}
        self.orphans = {name: time for name, time in self.orphans.items() if time > before and name not in traded}
        for token in self.tokens.values():
            token.last_hour = [step for step in token.last_hour if step.time > hour_ago]

    def _launch(self, log: Log, settings: ChainSettings) -> None:
        name, (pair, _, threshold) = as_address(log.topic(1)), log.words(3)
        if (quote := as_address(pair)) in (events.ETH, settings.weth_address, settings.usdg_address):
            self.tokens.setdefault(name, Token(quote, log.block, self.time, BondingCurve.launch(threshold)))
            self.curves[as_address(log.topic(2))] = name

    def _register(self, log: Log) -> None:
        name, quote = map(as_address, log.words(2))
        if (token := self.tokens.get(name)) and token.pool is None and quote == token.quote:
            token.pool, token.curve.swept = UniswapPool(log.topic(1), quote_first=quote < name), True
            self.pools[token.pool.id] = name

    def _on_curve(self, log: Log, token: Token) -> None:
        if log.topic(0) in (events.BUY, events.SELL):
            trade = token.curve.buy if log.topic(0) == events.BUY else token.curve.sell
            token.count(trade(*log.words(4)), log.transaction, self.time)

    def _in_pool(self, log: Log, token: Token) -> None:
        assert token.pool is not None
        token.seen = self.time
        match log.topic(0):
            case events.SWAP:
                amount0, amount1, sqrt_price, liquidity, _, fee = log.words(6)
                token.count(token.pool.swap(amount0, amount1, sqrt_price, liquidity, fee), log.transaction, self.time)
            case events.HOOK_FEE:
                currency, fee, tax = log.words(3)
                token.pool.charge(fee, tax, in_quote=as_address(currency) == token.quote)
            case events.LIQUIDITY:
                token.pool.change_liquidity(*log.words(3))
            case events.INITIALIZE:
                token.pool.sqrt_price = log.words(4)[3]
