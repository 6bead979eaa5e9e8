"""Logs that the real chain emitted, served by the stand-in."""

import json

import pytest

from edgeproof.sources.chain import events
from edgeproof.sources.chain.markets import BondingCurve
from tests.sources.chain.contracts import ETHER, FULL_RANGE, MANAGER, ROUTER, Coin, Event, event

LIQUIDITY = 29277002188455995797380


@pytest.fixture
def recorded(real_data):
    return lambda name: json.loads((real_data / "responses" / f"{name}.json").read_text())


def as_events(logs):
    return [Event(log["address"], log["topics"], log["data"]) for log in logs]


def stand_for(address, curve=None):
    coin = Coin(1)
    coin.address, coin.curve = address.lower(), curve or coin.curve
    return coin


def encoded(decoded):
    topic, indexed = {
        "PoolRegistered": (events.REGISTERED, 1),
        "PoolGraduated": (0, 1),
        "Initialize": (events.INITIALIZE, 3),
        "Swap": (events.SWAP, 2),
        "HookFeeCollected": (events.HOOK_FEE, 1),
    }[decoded["event"]]
    values = [int(str(value), 0) for value in decoded["args"].values()]
    return event(decoded["emitter"], [topic, *values[:indexed]], *values[indexed:])


def test_a_launch_and_its_first_buy(chain, recorded):
    logs = recorded("pons_launch_logs")
    chain.send(1, as_events(logs))
    row = chain.rows(5)["robinhood:0x22fd486d80b7cce7362ffed59bbf2fd266a148fa"]

    paid, out, fee, tax = events.Log(0, 0, "", [], logs[-1]["data"], "").words(4)
    assert (paid, out) == (ETHER // 20, 49 * 10**15 * 10**27 // (1729 * 10**15))
    curve = BondingCurve.launch(42 * ETHER // 10)
    curve.buy(paid, out, fee, tax)
    assert (curve.quote, curve.tokens) == (1729 * 10**15, 10**27 - out)
    assert (row["fee_bps"], row["tax_bps"], row["sellable"], row["age_minutes"]) == (100, 100, True, 4)
    assert row["depth_usd"] == pytest.approx(1.729 * 3000)
    assert row["price_usd"] == pytest.approx(1.729 * 3000 / (1e9 - out / 1e18))


@pytest.mark.parametrize("logs", [slice(None), slice(3)], ids=["swept", "not swept"])
def test_the_last_buy_alone_gives_the_reserves_and_closes_the_curve(chain, recorded, logs):
    coin = stand_for("0x63ae1e0f1a756ec4947f3f06efb09c588984ed88", "0x008089e243a611ace236fc4e2127403a3c9e347b")
    chain.send(-3000, coin.launch())
    chain.send(1, as_events(recorded("pons_final_buy_logs"))[logs])
    [row] = chain.rows(5).values()
    assert row["price_usd"] == pytest.approx(5.88 * 3000 / (2e9 / 7), rel=1e-9)
    assert (row["fee_bps"], row["tax_bps"], row["depth_usd"], row["sellable"]) == (100, 200, 0, False)


def test_a_graduated_pool(chain, recorded):
    first, second = ([encoded(each) for each in tx["events"]] for tx in recorded("uniswap_v4_pons_pool_decoded"))
    coin = stand_for("0x35B5611B773fEbBeA5CfAC119bCAdA8130d02562")
    # The recording leaves out the log of the seed liquidity.
    seed = event(MANAGER, [events.LIQUIDITY, first[0].topics[1], ROUTER], -FULL_RANGE, FULL_RANGE, LIQUIDITY, 0)
    chain.send(1, coin.launch() + coin.finish())
    chain.send(2, [*first[:3], seed])
    chain.send(6, first[3:])
    chain.send(11, second)

    [opened], [bought], [later] = (chain.rows(minute).values() for minute in (5, 10, 15))
    assert opened["depth_usd"] == pytest.approx(4.2 * 3000)
    assert opened["price_usd"] == pytest.approx(4.2 * 3000 / 204_081_632.65)
    assert bought["depth_usd"] == pytest.approx(4.41777 * 3000)
    assert bought["depth_usd"] / bought["price_usd"] == pytest.approx(204_081_632.65 - 10_060_020.585693)
    assert bought["volume_1h_usd"] - opened["volume_1h_usd"] == pytest.approx(0.21777 * 3000)
    assert (later["fee_bps"], later["tax_bps"], later["buys_1h"], later["sells_1h"]) == (100, 200, 3, 0)
    assert later["price_usd"] == pytest.approx(3000 * (2**96 / 1253851525974872779224129381075057) ** 2)
