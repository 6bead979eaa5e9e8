"""From logs emitted in a real EVM, through snapshots, to a backtest."""

import os
import re
import subprocess

import polars as pl
import pytest

import edgeproof as ep
from edgeproof.market.clock import to_datetime
from edgeproof.sources.chain import events
from edgeproof.sources.chain.indexer import ChainIndexer
from edgeproof.sources.chain.settings import ChainSettings
from edgeproof.sources.http import HttpClient
from tests.sources.chain.contracts import ETHER, Coin, dollar_pool, dollar_swap, wallet, word
from tests.sources.chain.stand_in import at

# Emits its call data as a log: a word for the number of topics, four words for the topics, then the data.
EMITTER = "0x" + "".join(
    [
        "365f5f37",  # CALLDATACOPY all of it to memory
        "608051606051604051602051",  # MLOAD the topics, last first
        "60a0360360a0",  # the data's size and offset
        "5f51600302601f0156",  # JUMP to 31 + 3 x the number of topics
        "5ba0005ba1005ba2005ba3005ba400",  # JUMPDEST, LOGn, STOP for n from 0 to 4
    ]
)


class Anvil:
    def __init__(self, url, folder):
        self._service = HttpClient("anvil", url, attempts=1)
        settings = ChainSettings(rpc_url=url, chain_memory_hours=1)
        self.indexer = lambda name: ChainIndexer(settings, folder / name, sleep=lambda _: None)

    def call(self, method, *params):
        reply = self._service.post("", {"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        assert "error" not in reply, reply
        return reply["result"]

    def mine(self, minute, logs=(), sender=0):
        self.call("anvil_setBalance", wallet(sender), hex(ETHER))
        for emitter, topics, data in logs:
            self.call("anvil_setCode", emitter, EMITTER)
            words = "".join(map(word, [len(topics), *topics, *[0] * (4 - len(topics))]))
            call = {"from": wallet(sender), "to": emitter, "data": f"0x{words}{data[2:]}", "gas": hex(100_000)}
            self.call("eth_sendTransaction", call)
        self.call("evm_mine", at(minute) // 1000)


@pytest.fixture
def anvil(tmp_path):
    program = os.environ.get("EDGEPROOF_TEST_ANVIL")
    if not program:
        pytest.skip("EDGEPROOF_TEST_ANVIL is not the path of anvil, such as `.ci/anvil` prints")
    options = f"--host 127.0.0.1 --port 0 --chain-id 4663 --timestamp {at(-1) // 1000} --accounts 0"
    command = [program, *options.split(), "--no-mining", "--auto-impersonate", "--order", "fifo"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env={"HOME": str(tmp_path)}) as process:
        try:
            address = next(found[1] for line in process.stdout if (found := re.search(r"Listening on (\S+)", line)))
            node = Anvil(f"http://{address}", tmp_path)
            node.call("anvil_setLoggingEnabled", False)  # Nobody reads the pipe from here on.
            node.mine(0, [dollar_pool(), dollar_swap(3000)])
            yield node
        finally:
            process.kill()


def test_the_topics_are_the_hashes_of_their_signatures(anvil):
    signatures = {
        events.LAUNCHED: "TokenLaunched(address,address,address,address,uint256,uint256)",
        events.BUY: "CurveBuy(address,address,uint256,uint256,uint256,uint256)",
        events.SELL: "CurveSell(address,address,uint256,uint256,uint256,uint256)",
        events.SWEPT: "LaunchSwept(address,uint256,uint256)",
        events.REGISTERED: "PoolRegistered(bytes32,address,address,address)",
        events.HOOK_FEE: "HookFeeCollected(bytes32,address,uint256,uint256)",
        events.INITIALIZE: "Initialize(bytes32,address,address,uint24,int24,address,uint160,int24)",
        events.SWAP: "Swap(bytes32,address,int128,int128,uint160,uint128,int24,uint24)",
        events.LIQUIDITY: "ModifyLiquidity(bytes32,address,int24,int24,int256,bytes32)",
    }
    assert [anvil.call("web3_sha3", "0x" + text.encode().hex()) for text in signatures.values()] == events.TOPICS


def test_from_logs_to_snapshots_to_a_backtest(anvil):
    coin, fork, indexer = Coin(1), Coin(2), anvil.indexer("live")
    anvil.mine(1, coin.launch() + fork.launch(factory=wallet(9)))
    for sender in (1, 2):
        anvil.mine(1 + sender, coin.buy(ETHER // 2) + fork.buy(ETHER), sender)
    entry_price = 3000 * coin.price
    steps = {5: coin.sell(10**6), 10: coin.finish(), 15: coin.open_pool() + coin.sell(10**25), 20: []}
    live = []
    for minute, logs in steps.items():
        anvil.mine(minute - 0.5, logs, sender=3)
        live.append((at(minute), indexer.snapshot(at(minute), ())))
    anvil.mine(21)

    def table(snapshots):
        return pl.concat(frame.with_columns(time=to_datetime(time)) for time, frame in snapshots)

    snapshots, wallets = table(live), ["buyers_1h", "top_buyer_pct", "top5_buyers_pct"]
    assert snapshots["token"].to_list() == [coin.name] * 4
    assert snapshots["sellable"].to_list() == [True, False, True, True]
    assert snapshots["buyers_1h"].to_list() == [2, 3, 3, 3]
    assert table(anvil.indexer("past").backfill(at(5), at(25))).drop(wallets).equals(snapshots.drop(wallets))
    assert indexer.gas_usd() == pytest.approx(180_000 * int(anvil.call("eth_gasPrice"), 16) * 3000e-18)

    rules = {"kind": "token_filter", "rank_by": "buyers_1h", "max_round_trip_cost_pct": 30}
    trade = ep.backtest(rules, snapshots).trades.row(0, named=True)
    assert (trade["reason"], trade["exit_time"]) == ("take_profit", to_datetime(at(15)))
    assert (trade["quoted_entry_price"], trade["quoted_exit_price"]) == pytest.approx((entry_price, 3000 * coin.price))
    assert trade["pnl"] > 0


def test_a_real_reorg(anvil):
    coin, indexer = Coin(1), anvil.indexer("live")
    anvil.mine(1, coin.launch() + coin.buy(ETHER))
    lasting = 3000 * coin.price
    anvil.mine(4.5, coin.buy(ETHER))
    assert indexer.snapshot(at(5), ())["price_usd"].item() == pytest.approx(3000 * coin.price)

    anvil.call("anvil_reorg", 1, [])
    anvil.mine(9.5)
    assert indexer.snapshot(at(10), [coin.name]).select("price_usd", "trades_1h").row(0) == (pytest.approx(lasting), 1)
