import json
import os

import pytest
from polars.testing import assert_frame_equal

from edgeproof.errors import InputError, ServiceError, validated
from edgeproof.sources.chain import events
from edgeproof.sources.chain.settings import ChainSettings
from tests.sources.chain.contracts import ETHER, Coin, dollar_swap, event
from tests.sources.chain.stand_in import RefusalError, at, block_at

TENTH = ETHER // 10


@pytest.fixture
def coin(chain):
    """Bought in minutes 1, 6 and 11."""
    coin = Coin(1)
    chain.send(1, coin.launch())
    for minute in (1, 6, 11):
        chain.send(minute, coin.buy(TENTH), sender=minute)
    return coin


def state_of(chain):
    return chain.folder / "state" / "chain-4663.json"


def test_a_snapshot_ends_with_the_last_block_before_its_time(chain, coin):
    chain.send(5 - 1 / 600, Coin(2).launch() + Coin(2).buy(TENTH))
    chain.send(5, Coin(3).launch() + Coin(3).buy(TENTH))
    chain.run_to(30)
    rows = chain.rows(5)
    assert list(rows) == [coin.name, Coin(2).name]
    assert chain.rows(15)[coin.name]["trades_1h"] == 3
    assert chain.rows(5) == rows  # although the state has moved on


def test_it_resumes_from_its_last_block(chain, coin):
    chain.rows(5)
    chain.ranges.clear()
    assert chain.rows(15) == chain.rows(15)
    assert chain.ranges == [(block_at(5), block_at(10) - 1, None), (block_at(10), block_at(15) - 1, None)]
    assert chain.rows(15) == chain.rows(15, folder="new")


def test_a_backfill_equals_what_was_recorded_live_and_is_resumed_from(chain, coin):
    other = Coin(2)
    chain.send(-100, other.launch() + other.finish())
    chain.send(-99, other.open_pool())
    chain.send(-20, other.buy(ETHER))
    chain.send(12, [*other.sell(10**25), dollar_swap(2500)])
    live = {}
    for minute in (5, 10, 15):
        chain.run_to(minute)
        live[at(minute)] = chain.indexer("live").snapshot(at(minute), ())
    chain.run_to(17)
    past = dict(chain.indexer(backfill_wallets=True).backfill(at(1), at(60)))
    assert list(past) == list(live)
    for time, frame in past.items():
        assert_frame_equal(frame, live[time])
    chain.ranges.clear()
    chain.rows(20, [coin.name])
    assert len(chain.ranges) == 1


def test_a_backfill_skips_wallets_and_leaves_newer_state_alone(chain, coin):
    chain.rows(15)
    state = state_of(chain).read_bytes()
    [(_, frame)] = chain.indexer().backfill(at(5), at(10))
    assert frame["buyers_1h"].to_list() == [None]
    assert state_of(chain).read_bytes() == state


def test_a_chain_that_stood_still_leaves_a_gap(chain, coin):
    usual = chain.time_of
    chain.time_of = lambda number: usual(number) + 300 * (number >= block_at(7))
    chain.run_to(15)
    assert [time for time, _ in chain.indexer().backfill(at(5), at(20))] == [at(5), at(15)]
    with pytest.raises(ServiceError, match="the chain has stopped"):
        chain.rows(10)


def test_tokens_older_than_the_state_are_found_when_they_trade(chain):
    curve, pool, ancient = Coin(1), Coin(2, tax_bps=500), Coin(3)
    chain.send(-20_000, ancient.launch())
    chain.send(-5000, curve.launch() + curve.buy(ETHER) + pool.launch() + pool.finish())
    chain.send(-4000, pool.open_pool() + pool.buy(ETHER))
    before = {curve.name: curve.price, pool.name: pool.price}
    chain.send(1, curve.sell(10**26) + pool.sell(10**26) + ancient.buy(TENTH))
    rows = chain.rows(5)
    assert list(rows) == list(before)
    for coin in (curve, pool):
        assert [
            rows[coin.name][name] for name in ("depth_usd", "change_1h_pct", "age_minutes", "tax_bps")
        ] == pytest.approx([3000 * coin.quote / ETHER, 100 * (coin.price / before[coin.name] - 1), 5005, coin.tax_bps])


def test_dead_tokens_are_forgotten_unless_followed_and_can_come_back(chain, coin):
    dead = Coin(2)
    chain.send(1, dead.launch() + dead.finish() + dead.open_pool())
    chain.send(141, dead.buy(TENTH))
    assert len(chain.rows(100, [coin.name])) == 2
    assert list(chain.rows(140, [coin.name, "base:0x12"])) == [coin.name]
    assert dead.address not in state_of(chain).read_text()
    [row] = chain.rows(145).values()
    assert (row["token"], row["depth_usd"]) == (dead.name, pytest.approx(4.3 * 3000))


def test_followed_tokens_are_priced_after_the_state_is_lost(chain, coin):
    assert chain.rows(100) == {}
    assert chain.rows(105, [coin.name])[coin.name]["price_usd"] == pytest.approx(3000 * coin.price)


def test_refused_ranges_are_split_within_the_rate_limit(chain, coin):
    for number in range(2, 30):
        chain.send(2 + number / 600, Coin(number).launch() + Coin(number).buy(TENTH))
    whole = chain.rows(15, folder="whole")
    chain.most_logs, chain.most_blocks = 7, 2000
    assert chain.rows(15) == whole
    assert (len(whole), chain.throttled) == (29, 0)


def test_a_block_that_is_refused_is_not_skipped(chain, coin):
    chain.most_logs = 1
    with pytest.raises(ServiceError, match="even for one block"):
        chain.rows(5)


def test_429s_are_waited_out(chain, coin):
    assert chain.rows(15, rpc_calls_per_second=1000)[coin.name]["buyers_1h"] == 3
    assert chain.throttled


def test_a_reorg_undoes_trades_and_makes_a_lost_launch_worthless(chain, coin):
    lost = Coin(2)
    chain.send(8, lost.launch() + lost.buy(TENTH))
    chain.rows(15)
    chain.reorg(7)
    rows = chain.rows(20)
    assert rows[coin.name] == chain.rows(20, folder="new")[coin.name]
    assert rows[coin.name]["trades_1h"] == 2
    assert (rows[lost.name]["price_usd"], rows[lost.name]["sellable"]) == (None, False)


def test_a_reorg_between_two_calls_is_noticed(chain, coin):
    def reorg_once(method, _):
        if method == "eth_getLogs" and not chain.forks:
            chain.reorg(4)

    chain.rows(10)
    chain.before = reorg_once
    assert chain.rows(15)[coin.name]["trades_1h"] == 1


def test_a_failure_at_any_call_loses_and_doubles_nothing(chain, coin):
    def fail(*_):
        if chain.calls.total() == failing:
            raise RefusalError(-32603, "internal error")

    chain.rows(5)
    state = state_of(chain).read_bytes()
    chain.calls.clear()
    expected, chain.before = chain.rows(10, wallet_lookups=0), fail
    for failing in range(1, chain.calls.total() + 1):  # noqa: B007
        state_of(chain).write_bytes(state)
        chain.calls.clear()
        with pytest.raises(ServiceError, match="refused"):
            chain.rows(10, wallet_lookups=0)
        assert chain.rows(10, wallet_lookups=0) == expected


def test_a_kill_while_saving_leaves_the_old_state(chain, coin, monkeypatch):
    def kill(_):
        raise KeyboardInterrupt

    chain.rows(5)
    state = state_of(chain).read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", kill)
        with pytest.raises(KeyboardInterrupt):
            chain.rows(10)
    assert state_of(chain).read_bytes() == state
    assert chain.rows(15)[coin.name]["trades_1h"] == 3


@pytest.mark.parametrize(
    "spoil", [lambda text: text[:99], lambda text: json.dumps(json.loads(text) | {"version": 2})], ids=["cut", "newer"]
)
def test_state_that_does_not_fit_is_rebuilt(chain, coin, spoil):
    chain.rows(5)
    state_of(chain).write_text(spoil(state_of(chain).read_text().replace('"buys":1', '"buys":50')))
    assert chain.rows(15)[coin.name]["trades_1h"] == 3


def test_a_node_that_is_behind_gives_no_old_values(chain, coin):
    chain.rows(5)
    with pytest.raises(ServiceError, match="It is behind"):
        chain.indexer().snapshot(at(10), ())
    chain.run_to(4.5)
    with pytest.raises(ServiceError, match="behind the last block"):
        chain.indexer().snapshot(at(5), ())


def test_blocks_that_come_a_little_late_count_in_the_next_snapshot(chain):
    coin = Coin(1)
    chain.send(4.9, coin.launch() + coin.buy(TENTH))
    chain.run_to(4.8)
    assert chain.indexer().snapshot(at(5), ()).is_empty()
    assert chain.rows(10)[coin.name]["trades_1h"] == 1


def test_another_chain_is_refused(chain):
    with pytest.raises(ServiceError, match="serves chain 4663, not 46630"):
        chain.rows(5, chain_id=46630)


@pytest.mark.parametrize(
    "reply", [b"<html>", None, [], {"id": 0, "result": 5}, {"error": "no"}, {"error": {"code": 1, "message": "secret"}}]
)
def test_a_senseless_reply_is_a_service_error_that_keeps_the_key(chain, reply):
    chain.server.answer = lambda _: (200, reply)
    with pytest.raises(ServiceError) as error:
        chain.rows(5, rpc_url=f"{chain.server.url}/secret")
    assert "secret" not in str(error.value)


def test_an_unreadable_trade_is_not_skipped(chain, coin):
    chain.send(2, [event(coin.curve, [events.BUY], 1)])
    with pytest.raises(ServiceError, match="Cannot read log 0 of block"):
        chain.rows(5)


def test_a_bad_address_is_named():
    with pytest.raises(InputError, match="pons_factory"):
        validated(ChainSettings, {"pons_factory": "0x12"}, where="edgeproof.toml", what="setting")
