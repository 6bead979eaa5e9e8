import pytest

from edgeproof.errors import ServiceError
from edgeproof.sources.chain import events
from tests.sources.chain.contracts import ETHER, KNOWN, ROUTER, USDG, Coin, dollar_pool, dollar_swap, event
from tests.sources.chain.stand_in import RefusalError

TENTH = ETHER // 10


def test_a_curve_after_buys_and_a_sale(chain):
    coin = Coin(1)
    chain.send(1, coin.launch() + coin.buy(TENTH), sender=1)
    chain.send(2, coin.buy(2 * TENTH), sender=1)
    chain.send(6, coin.buy(TENTH), sender=2)
    peak = coin.quote
    chain.send(7, coin.sell(10**25), sender=3)
    assert chain.rows(10)[coin.name] == {
        "token": coin.name,
        "price_usd": pytest.approx(3000 * coin.price),
        "depth_usd": pytest.approx(3000 * coin.quote / ETHER),
        "fee_bps": 100,
        "tax_bps": 200,
        "sellable": True,
        "age_minutes": 9,
        "graduated": False,
        "graduation_pct": pytest.approx(100 * (coin.quote / ETHER - 1.68) / 4.2),
        "market_cap_usd": pytest.approx(3000e9 * coin.price),
        "volume_1h_usd": pytest.approx(3000 * (0.388 + (peak - coin.quote) / ETHER)),
        "trades_1h": 4,
        "buys_1h": 3,
        "sells_1h": 1,
        "change_1h_pct": pytest.approx(100 * (coin.price / 1.68e-9 - 1)),
        "buyers_1h": 2,
        "top_buyer_pct": pytest.approx(75),
        "top5_buyers_pct": 100,
    }


def test_trades_leave_the_hour(chain):
    coin = Coin(1)
    chain.send(1, coin.launch() + coin.buy(TENTH))
    before = coin.price
    chain.send(7, coin.buy(TENTH))
    rows = [chain.rows(minute)[coin.name] for minute in (60, 65, 70)]
    assert [row["trades_1h"] for row in rows] == [2, 1, 0]
    assert rows[1]["change_1h_pct"] == pytest.approx(100 * (coin.price / before - 1))
    assert [rows[2][name] for name in ("change_1h_pct", "buyers_1h", "top_buyer_pct")] == [0, 0, None]


@pytest.mark.parametrize(
    ("pair", "threshold", "raw_usd"),
    [(events.ETH, 42 * TENTH, 3000e-18), (USDG, 8090 * 10**6, 1e-6)],
    ids=["ETH", "USDG, as the second currency"],
)
def test_a_token_is_followed_through_graduation_and_the_gap(chain, pair, threshold, raw_usd):
    coin = Coin(1, pair=pair, threshold=threshold)
    chain.send(1, coin.launch() + coin.finish())
    chain.send(6, coin.open_pool())
    chain.send(11, coin.buy(threshold // 7))
    chain.send(12, coin.sell(10**26))
    gap, opened, traded = (chain.rows(minute)[coin.name] for minute in (5, 10, 15))
    assert (gap["sellable"], gap["depth_usd"], gap["graduated"]) == (False, 0, True)
    assert (opened["sellable"], opened["depth_usd"]) == (True, pytest.approx(threshold * raw_usd))
    assert opened["price_usd"] == pytest.approx(gap["price_usd"])
    assert traded["price_usd"] == pytest.approx(coin.price * ETHER * raw_usd)
    assert traded["depth_usd"] == pytest.approx(coin.quote * raw_usd)
    assert [traded[name] for name in ("fee_bps", "tax_bps", "buys_1h", "sells_1h")] == [100, 200, 2, 1]


def test_narrow_liquidity_is_not_depth_and_a_withdrawal_needs_no_swap(chain):
    coin = Coin(1)
    chain.send(1, coin.launch() + coin.finish() + coin.open_pool())
    half = coin.liquidity // 2
    rest = coin.liquidity - half
    chain.send(2, coin.change_liquidity(100 * half, ticks=(176_800, 177_200)) + coin.buy(10**6))
    chain.send(6, coin.change_liquidity(-half))
    chain.send(11, coin.change_liquidity(-rest))
    rows = [chain.rows(minute)[coin.name] for minute in (5, 10, 15)]
    assert [row["depth_usd"] for row in rows] == pytest.approx([12_600, 6_300, 0])
    assert [row["sellable"] for row in rows] == [True, True, False]


def test_logs_from_other_contracts_are_not_believed(chain):
    real, fork, stock = Coin(1), Coin(2), Coin(3, pair=ROUTER)
    chain.send(1, real.launch() + real.finish() + real.open_pool())
    price = real.price
    chain.send(2, fork.launch(factory=ROUTER) + fork.buy(TENTH) + stock.launch() + stock.buy(TENTH))
    chain.send(3, [log._replace(emitter=ROUTER) for log in [*real.buy(ETHER), dollar_swap(1, usd=10**9)]])
    chain.send(4, [event(ROUTER, [topic]) for topic in events.TOPICS])
    [row] = chain.rows(5).values()
    assert (row["token"], row["price_usd"]) == (real.name, pytest.approx(3000 * price))

    chain.ranges.clear()
    chain.send(6, fork.buy(TENTH))
    assert list(chain.rows(10)) == [real.name]
    assert len(chain.ranges) == 1  # It is not asked about again.


def test_the_snipe_tax_is_neither_dodged_nor_kept(chain):
    coin = Coin(1, tax_bps=0)
    chain.send(4.97, coin.launch() + coin.buy(TENTH) + coin.buy(TENTH, fee_bps=9000))
    assert not chain.rows(5)[coin.name]["sellable"]
    assert [chain.rows(10)[coin.name][name] for name in ("sellable", "fee_bps")] == [True, 100]


def test_dust_does_not_pass_for_a_tax_of_nothing(chain):
    new, known = Coin(1, tax_bps=1000), Coin(2, tax_bps=1000)
    chain.send(1, new.launch() + new.buy(9) + known.launch() + known.buy(TENTH) + known.buy(9))
    rows = chain.rows(5)
    assert [rows[new.name][name] for name in ("price_usd", "tax_bps", "sellable")] == [None, None, False]
    assert (rows[known.name]["fee_bps"], rows[known.name]["tax_bps"]) == (100, 1000)


@pytest.mark.parametrize("trade", [lambda coin: coin.buy(TENTH), lambda coin: coin.sell(10**24)], ids=["buy", "sale"])
def test_the_next_trade_mends_reserves_that_a_buyback_moved(chain, trade):
    coin = Coin(1)
    chain.send(1, coin.launch() + coin.buy(TENTH))
    coin.buy(TENTH)
    chain.send(2, trade(coin))
    assert chain.rows(5)[coin.name]["depth_usd"] == pytest.approx(3000 * coin.quote / ETHER, rel=1e-9)


def test_buyers_are_unknown_until_all_are_known(chain):
    small, large = Coin(1), Coin(2)
    chain.send(1, small.launch() + large.launch())
    for sender, coin in enumerate([large] * 5 + [small] * 2):
        chain.send(2, coin.buy(TENTH), sender)
    first, second = (chain.rows(minute, wallet_lookups=4) for minute in (5, 10))
    assert [rows[coin.name]["buyers_1h"] for rows in (first, second) for coin in (small, large)] == [2, None, 2, 5]
    assert first[large.name]["top_buyer_pct"] is None
    assert chain.calls["eth_getTransactionByHash"] == 7


def test_a_node_without_transactions_still_gives_prices(chain):
    def refuse(method, _):
        if method == "eth_getTransactionByHash":
            raise RefusalError(-32000, "transaction indexing is in progress")

    coin, chain.before = Coin(1), refuse
    chain.send(1, coin.launch() + coin.buy(TENTH))
    assert [chain.rows(5)[coin.name][name] for name in ("sellable", "buyers_1h")] == [True, None]


def test_eth_is_priced_as_it_was_then_and_by_the_bulk_of_volume(chain):
    coin = Coin(1)
    chain.send(1, [*coin.launch(), *coin.buy(TENTH), dollar_pool(2), dollar_pool(3, hook=ROUTER)])
    chain.send(2, [dollar_swap(10**6, usd=1, pool=2)])
    chain.send(6, [dollar_swap(2000), dollar_swap(10**6, usd=200, pool=2), dollar_swap(5, usd=10**6, pool=3)])
    chain.send(11, [dollar_pool(4, currencies=(USDG, KNOWN.weth_address)), dollar_swap(2500, pool=4, eth_first=False)])
    chain.run_to(20)
    assert [chain.rows(minute)[coin.name]["price_usd"] / coin.price for minute in (5, 10, 15)] == pytest.approx(
        [3000, 2000, 2500]
    )
    assert chain.rows(15, eth_usd_pools=[f"0x{3:064x}"])[coin.name]["price_usd"] / coin.price == pytest.approx(5)


def test_an_old_price_of_eth_is_not_used(chain):
    chain.reorg(-70)
    with pytest.raises(ServiceError, match="ETH has no dollar price"):
        chain.rows(5)


def test_gas_is_priced_in_dollars(chain):
    assert chain.indexer().gas_usd() == pytest.approx(180_000 * 0.085e-9 * 3000)
