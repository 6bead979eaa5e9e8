import pytest

from edgeproof.sources.chain.indexer import ChainIndexer
from edgeproof.sources.chain.settings import ChainSettings
from tests.service_server import FakeTime, serve
from tests.sources.chain.contracts import dollar_pool, dollar_swap
from tests.sources.chain.stand_in import StandIn, at, block_at


class Chain(StandIn):
    """A stand-in on which ETH costs $3,000, and indexers for it. Times are minutes from `START`."""

    def __init__(self, folder):
        self.time = FakeTime()
        super().__init__(self.time.clock)
        self.folder = folder
        self.send(-40_000, [dollar_pool()])
        for minute in range(-181, 300, 30):
            self.send(minute, [dollar_swap(3000)])

    def indexer(self, folder="state", **settings):
        self.time.now += 1
        settings = ChainSettings(**{"rpc_url": self.server.url, "chain_memory_hours": 2, **settings})
        return ChainIndexer(settings, self.folder / folder, sleep=self.time.sleep, clock=self.time.clock)

    def rows(self, minute, followed=(), **settings):
        """By a new indexer each time, so every test is also one of resuming."""
        self.head = max(self.head, block_at(minute))
        frame = self.indexer(**settings).snapshot(at(minute), followed)
        return {row["token"]: row for row in frame.iter_rows(named=True)}


@pytest.fixture
def chain(tmp_path):
    chain = Chain(tmp_path)
    with serve(chain.answer) as chain.server:
        yield chain
