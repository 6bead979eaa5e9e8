"""Walks the chain in 5-minute steps. Live snapshots and past ones come from the same walk."""

import time as system
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

import polars as pl

from edgeproof.errors import ServiceError
from edgeproof.market.clock import HOUR, MINUTE, SECOND, floor_time, iso
from edgeproof.sources.chain import lookups
from edgeproof.sources.chain.events import TOPICS
from edgeproof.sources.chain.ledger import Ledger
from edgeproof.sources.chain.node import Block, Node
from edgeproof.sources.chain.rows import snapshot_of
from edgeproof.sources.chain.settings import ChainSettings
from edgeproof.sources.chain.state import StateFile
from edgeproof.sources.http import HttpClient

STEP = 5 * MINUTE
SWAP_GAS = 180_000

_NO_DOLLARS = (
    "ETH has no dollar price: no Uniswap V4 pool of ETH and USDG traded within the hour. "
    "Check v4_pool_manager, usdg_address and eth_usd_pools."
)


class _ReorgError(ServiceError):
    """Blocks changed while they were being read."""


class ChainIndexer:
    """A token source, for one thread. All that it keeps between calls is one file in `state_folder`."""

    name = "chain"

    def __init__(
        self,
        settings: ChainSettings,
        state_folder: Path,
        *,
        sleep: Callable[[float], object] = system.sleep,
        clock: Callable[[], float] = system.monotonic,
    ) -> None:
        rate = 60 * settings.rpc_calls_per_second
        self._node = Node(
            HttpClient("The chain's node", settings.rpc_url, calls_per_minute=rate, sleep=sleep, clock=clock)
        )
        self._settings = settings
        self._state = StateFile(Path(state_folder), settings)
        self._memory = settings.chain_memory_hours * HOUR

    def snapshot(self, time: int, followed: Collection[str]) -> pl.DataFrame:
        """Every token that traded within the memory or is `followed`, from the blocks before `time`."""
        prefix = f"{self._settings.chain_name}:"
        keep = {token.lower().removeprefix(prefix) for token in followed if token.startswith(prefix)}
        head = self._head()
        self._require_blocks(time, head)
        ledger = self._reach(time, head, keep, self._memory if keep else HOUR)
        self._require_blocks(time, ledger.block)
        if (wei_usd := ledger.dollars.at(time)) is None:
            self._save(ledger)
            raise ServiceError(_NO_DOLLARS)
        rows = self._rows(ledger, wei_usd, self._settings.wallet_lookups)
        self._save(ledger)
        return rows

    def backfill(self, start: int, end: int) -> Iterator[tuple[int, pl.DataFrame]]:
        """Snapshots from `start` to before `end`. A time with no recent block or dollar price is left out."""
        head = self._head()
        times = range(floor_time(start + STEP - 1, STEP), min(end, head.time + 1), STEP)
        if not times:
            return
        budget = self._settings.wallet_lookups if self._settings.backfill_wallets else 0
        ledger, priced = self._reach(times[0], head, (), self._memory), False
        for time in times:
            self._walk(ledger, time, head, ())
            wei_usd = ledger.dollars.at(time)
            priced = priced or wei_usd is not None
            if wei_usd is not None and not self._is_behind(ledger.block, time):
                yield time, self._rows(ledger, wei_usd, budget)
        self._save(ledger)
        if not priced:
            raise ServiceError(_NO_DOLLARS)

    def gas_usd(self) -> float:
        """What a swap's gas costs now."""
        head, ledger = self._head(), self._state.load()
        if ledger is None or ledger.dollars.at(head.time) is None:
            self._save(ledger := self._reach(floor_time(head.time, STEP), head, (), HOUR))
        if (wei_usd := ledger.dollars.at(head.time)) is None:
            raise ServiceError(_NO_DOLLARS)
        return SWAP_GAS * self._node.gas_price_wei() * wei_usd

    def _head(self) -> Block:
        if (served := self._node.chain_id()) != self._settings.chain_id:
            raise ServiceError(f"The node serves chain {served}, not {self._settings.chain_id}. Check rpc_url.")
        return self._node.head()

    def _is_behind(self, block: Block, time: int) -> bool:
        return time - block.time > self._settings.rpc_max_lag_seconds * SECOND

    def _require_blocks(self, time: int, last: Block) -> None:
        if self._is_behind(last, time):
            raise ServiceError(
                f"The node's last block before {iso(time)} is from {iso(last.time)}. "
                "It is behind, the chain has stopped, or this computer's clock is fast."
            )

    def _reach(self, time: int, head: Block, keep: Collection[str], warm_up: int) -> Ledger:
        """The ledger at `time`, with at least `warm_up` of logs behind it."""
        try:
            return self._walk(self._resume(time, head, keep, warm_up), time, head, keep)
        except _ReorgError:
            head = self._head()
            return self._walk(self._resume(time, head, keep, warm_up), time, head, keep)

    def _resume(self, time: int, head: Block, keep: Collection[str], warm_up: int) -> Ledger:
        saved = self._state.load()
        if saved is None or saved.time > time:
            return self._begin(time - warm_up, head)
        knows_enough = saved.since <= time - warm_up or (keep and all(name in saved.tokens for name in keep))
        if not knows_enough or saved.time < time - self._memory:
            return self._begin(time - warm_up, head)
        if saved.block.number > head.number and saved.block.time >= head.time:
            raise ServiceError("The node is behind the last block that was read from it.")
        if self._node.block(min(saved.block.number, head.number)) == saved.block:
            return saved
        # A reorg. They are rare enough that starting again beats keeping a way back.
        ledger = self._begin(time - self._memory, head)
        ledger.orphans = saved.orphans | {name: time for name, token in saved.tokens.items() if token.traded}
        return ledger

    def _begin(self, time: int, head: Block) -> Ledger:
        time = floor_time(time, STEP)
        ledger = Ledger(time, time, self._node.last_before(time, self._node.block(0), head))
        ledger.dollars.read(lookups.dollar_pools(self._node, self._settings, ledger.block.number), time, self._settings)
        return ledger

    def _walk(self, ledger: Ledger, until: int, head: Block, keep: Collection[str]) -> Ledger:
        while ledger.time < until:
            self._step(ledger, min(floor_time(ledger.time, STEP) + STEP, until), head)
            ledger.forget(ledger.time - self._memory, keep)
            if ledger.time % HOUR == 0:
                self._save(ledger)
        return ledger

    def _step(self, ledger: Ledger, time: int, head: Block) -> None:
        block = self._node.last_before(time, ledger.block, head)
        logs = self._node.logs(ledger.block.number + 1, block.number, [TOPICS])
        earlier, asked = lookups.origins(self._node, self._settings, ledger, logs)
        # A hash vouches for every block before it.
        if self._node.blocks([ledger.block.number, block.number]) != [ledger.block, block]:
            raise _ReorgError("The chain was reorganised while it was being read. Try again.")
        ledger.apply(earlier + logs, time, block, self._settings)
        ledger.strangers |= dict.fromkeys(asked - {*ledger.curves, *ledger.pools}, time)

    def _rows(self, ledger: Ledger, wei_usd: float, wallet_lookups: int) -> pl.DataFrame:
        lookups.find_launch_times(self._node, ledger.tokens.values())
        lookups.find_buyers(self._node, ledger.tokens.values(), wallet_lookups)
        return snapshot_of(ledger, wei_usd, self._settings)

    def _save(self, ledger: Ledger) -> None:
        """A walk through the past must not set the live ledger back."""
        saved = self._state.load()
        if saved is None or saved.time <= ledger.time:
            self._state.save(ledger)
