"""How many calls it takes to live within a node's limits."""

import pytest

from edgeproof.errors import ServiceError
from edgeproof.sources.chain import events, lookups
from edgeproof.sources.chain.events import as_topic
from edgeproof.sources.chain.node import Node
from edgeproof.sources.chain.settings import ChainSettings
from edgeproof.sources.http import HttpClient
from tests.sources.chain.contracts import Event, wallet
from tests.sources.chain.stand_in import RefusalError, block_at

EMITTER, LOOKBACK = wallet(1), 9_000_000


@pytest.fixture
def node(chain):
    time = chain.time
    return Node(HttpClient("The node", chain.server.url, calls_per_minute=600, sleep=time.sleep, clock=time.clock))


def calls_to_find(chain, node, count):
    names = [as_topic(wallet(number)) for number in range(count)]
    if not any(log["address"] == EMITTER for log in chain.logs):
        for number in range(200):
            chain.send(-70 * number, [Event(EMITTER, [events.LAUNCHED, as_topic(wallet(number))], "0x")])
    chain.ranges.clear()
    logs = node.logs(block_at(0) - LOOKBACK + 1, block_at(0), [[events.LAUNCHED], names], [EMITTER])
    assert [log.topic(1) for log in logs] == names[::-1]
    return len(chain.ranges)


def test_a_few_names_are_asked_for_singly_and_many_in_short_ranges(chain, node):
    assert [calls_to_find(chain, node, count) for count in (5, 5, 200)] == [1 + 5, 5, 90]


def test_a_range_refused_with_http_500_is_narrowed_and_remembered(chain, node):
    def as_drpc(method, params):
        if int(params[0]["toBlock"], 16) - int(params[0]["fromBlock"], 16) >= 100_000:
            raise RefusalError(22, "eth_getLogs range over 100000 blocks is not supported on robinhood")

    chain.before, chain.refusal_status = as_drpc, 500
    assert [calls_to_find(chain, node, 5) for _ in range(2)] == [90, 90]
    assert chain.calls["eth_getLogs"] == 2 + 180


def test_a_limit_that_the_node_does_not_name_is_found_by_halving(chain, node):
    def vaguely(method, params):
        if int(params[0]["toBlock"], 16) - int(params[0]["fromBlock"], 16) >= 3_000_000:
            raise RefusalError(-32600, "block range too high")

    chain.before = vaguely
    assert [calls_to_find(chain, node, 1) for _ in range(2)] == [4, 4]
    assert chain.calls["eth_getLogs"] == 2 + 8


def test_the_dollar_pools_of_a_whole_chain_take_a_few_calls(chain, node):
    assert len(lookups.dollar_pools(node, ChainSettings(), block_at(0))) == 1
    assert len(chain.ranges) == 1 + 2 * 3


@pytest.mark.parametrize("refusal", [(429, "Too Many Requests"), (429, "Slow down"), (-32005, "request rate exceeded")])
def test_a_rate_limit_inside_http_200_is_waited_out(chain, node, refusal):
    def busy(method, params):
        if chain.calls[method] <= refusals:
            raise RefusalError(*refusal)

    chain.before, refusals = busy, 3
    assert [block.number for block in node.blocks([1, 2])] == [1, 2]
    refusals = 99
    with pytest.raises(ServiceError, match="rpc_calls_per_second"):
        node.chain_id()
    assert chain.calls["eth_chainId"] == 5
