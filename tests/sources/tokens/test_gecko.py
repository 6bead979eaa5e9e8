import json
from contextlib import closing

import pytest

from edgeproof.errors import InputError, validated
from edgeproof.market.clock import SECOND
from edgeproof.sources.tokens.gecko import GeckoSource
from edgeproof.sources.tokens.settings import RecordSettings
from tests.service_server import serve
from tests.sources.tokens.helpers import at, by_token, recorder_of
from tests.sources.tokens.services import Services, hexed, token


class World(Services):
    def poll(self, minute, **settings):
        """By a new recorder each time, so every test is also one of restarting."""
        self.clock.now = at(minute)
        terms = RecordSettings(**self.settings(self.server.url), **settings)
        with closing(GeckoSource(terms, self.folder, self.clock, self.clock.sleep)) as source:
            self.last = recorder_of(self.folder, self.clock, source).poll(at(minute))
        return by_token(self.last.rows)


@pytest.fixture
def world(tmp_path, clock):
    world = World(clock)
    world.folder = tmp_path
    with serve(world.answer) as world.server:
        yield world


def test_recorded_new_pools(world, real_data):
    reply = json.loads((real_data / "responses/geckoterminal_new_pools.json").read_text())
    world.broken["gecko"] = 200, reply
    rows = world.poll(0, gecko_chains="solana", gecko_pages=1)
    assert {row["symbol"] for row in rows.values()} == {"GREG", "WENLIST", "sidecoin", "golden", "IVY"}
    greg = rows["solana:huGbvMBsED85Z2P2S5bkiJkRbL7RSaqzd1iZ39qpump"]
    assert greg["price_usd"] == pytest.approx(5.66673284e-5)
    assert (greg["depth_usd"], greg["market_cap_usd"], greg["sellable"], greg["tax_bps"]) == (0, None, None, None)
    assert (greg["trades_1h"], greg["buyers_1h"], greg["change_1h_pct"]) == (20, 14, 93.594)
    assert max(row["depth_usd"] for row in rows.values()) == 158590.1898 / 2
    assert not world.calls["goplus"]


def test_recorded_pairs(world, real_data):
    world.pairs = json.loads((real_data / "responses/dexscreener_search.json").read_text())["pairs"]
    name = world.pairs[1]["baseToken"]["address"].lower()
    world.launch(int(name, 16) - 0xA000, reserve_in_usd="10")
    row = world.poll(0)[f"robinhood:{name}"]
    assert (row["price_usd"], row["trades_1h"], row["volume_1h_usd"], row["fdv_usd"]) == (4.829e-5, 8, 47.52, 39984)
    assert row["depth_usd"] == pytest.approx(9310, abs=1)  # half of its liquidity would be 10,936
    assert row["age_minutes"] == (at(0) - 1781878516000) / 60_000


def test_it_pages_within_every_limit_and_the_allowance(world):
    for number in range(95):
        world.launch(number)
    assert len(world.poll(0)) == 95
    assert (world.throttled, len(world.calls["gecko"]), len(world.calls["dex"])) == (0, 6, 4)
    assert world.clock() - at(0) <= 90 * SECOND


def test_paging_stops_at_old_pools_that_it_has(world):
    for number in range(60):
        world.launch(number)
        world.pair(number)
    world.poll(0)
    world.calls.clear()
    assert len(world.poll(15)) == 60
    assert len(world.calls["gecko"]) == 2


def test_a_token_is_watched_until_it_qualifies_and_followed_after_it_leaves_the_lists(world):
    world.launch(1, trades=1)
    assert world.poll(0) == {}
    world.listed = False
    world.launch(1, trades=3)
    assert world.poll(5)[token(1)]["active"]
    world.launch(1, trades=0, price="0.01")
    row = world.poll(180)[token(1)]
    assert (row["active"], row["price_usd"], row["age_minutes"]) == (False, 0.01, 181)


def test_a_dust_pool_never_prices_a_token(world):
    world.launch(1)
    world.poll(0)
    world.listed = False
    world.pair(1, price="6800", quote=1e-5, pool=7)
    world.launch(1, price="0.5")
    assert world.poll(5)[token(1)]["price_usd"] == 0.5


def test_a_finished_curve_cannot_be_traded_and_leads_to_its_pool(world):
    world.launch(1, launchpad_details={"completed": True, "migrated_destination_pool_address": hexed(7)})
    assert world.poll(0)[token(1)]["depth_usd"] == 0
    world.listed = False
    world.launch(1, price="3", pool=7)
    assert world.poll(5)[token(1)]["price_usd"] == 3


def test_tokens_that_it_has_no_time_for_are_missed_and_those_trading_come_first(world):
    for poll in range(6):
        for number in range(100 * poll, 100 * poll + 100):
            world.launch(number)
        world.poll(5 * poll)
    before = by_token(world.last.rows)
    rows = world.poll(30)
    missed = [name for name, row in rows.items() if row["missed"]]
    assert (len(rows), world.throttled) == (600, 0)
    assert 0 < len(missed) < 300
    assert all(rows[name]["price_usd"] is None for name in missed)
    assert sum(before[name]["active"] for name in missed) < 30
    assert any("could not ask about" in note for note in world.last.notes)


@pytest.mark.parametrize("reply", [(500, b""), (429, b""), (200, b"<html>"), (200, {"pairs": None}), (None, b"")])
def test_either_price_service_can_stand_in_for_the_other(world, reply):
    world.launch(1)
    world.pair(1)
    assert world.poll(0)[token(1)]["price_usd"] == 2
    world.broken = {"gecko": reply}
    assert world.poll(5)[token(1)]["price_usd"] == 2
    assert "GeckoTerminal" in world.last.notes[0]
    world.broken = {"dex": reply}
    assert world.poll(10)[token(1)]["price_usd"] == 1
    world.broken = {"gecko": reply, "dex": reply}
    assert world.poll(15) == {}
    assert "DexScreener" in world.last.failures["gecko"]


def test_a_refused_call_is_tried_again(world):
    replies = [(429, b"", {"Retry-After": "7"}), (503, b"")]
    world.launch(1)
    world.server.answer = lambda request: replies.pop() if replies else world.answer(request)
    assert list(world.poll(0)) == [token(1)]


@pytest.mark.parametrize(
    ("facts", "sellable", "tax_bps"),
    [
        ({"is_honeypot": "0", "buy_tax": "0.02", "sell_tax": "0.1"}, True, 1000),
        ({"is_honeypot": "0", "buy_tax": "0", "sell_tax": "0"}, True, 0),
        ({"is_honeypot": "", "buy_tax": "0", "sell_tax": ""}, None, None),
        ({"is_honeypot": "1"}, False, None),
        ({"is_honeypot": "0", "cannot_sell_all": "1"}, False, None),
        ({"sell_tax": "1"}, False, 10_000),
    ],
)
def test_unknown_is_neither_safe_nor_zero(world, facts, sellable, tax_bps):
    world.launch(1)
    world.security[hexed(1)] = facts
    row = world.poll(0)[token(1)]
    assert (row["sellable"], row["tax_bps"]) == (sellable, tax_bps)


def test_a_launchpad_token_does_not_get_its_contracts_zero_tax(world):
    world.launch(1, dex="pons-v2")
    world.security[hexed(1)] = {"buy_tax": "0", "sell_tax": "0", "holder_count": "12"}
    row = world.poll(0)[token(1)]
    assert (row["tax_bps"], row["holders"]) == (None, 12)


def test_while_goplus_fails_good_news_lapses_and_bad_news_stays(world):
    for number in (0, 1):
        world.launch(number)
        world.security[hexed(number)] = {"is_honeypot": str(number)}
    world.poll(0)
    world.broken["goplus"] = 200, {"code": 4029}
    assert [(row["sellable"], row["security_age_minutes"]) for row in world.poll(30).values()] == [
        (True, 30),
        (False, 30),
    ]
    assert "too many requests" in world.last.notes[0]
    assert [row["sellable"] for row in world.poll(65).values()] == [None, False]


def test_malformed_pools_leave_the_rest(world):
    world.launch(1, price="NaN", reserve_in_usd=None, pool_created_at=None, volume_usd="?")
    world.pools |= {"a": None, "b": {"attributes": []}}
    row = world.poll(0)[token(1)]
    assert (row["price_usd"], row["depth_usd"]) == (None, None)


def test_chains_are_named_once_for_all_three_services():
    chains = RecordSettings(gecko_chains="ethereum, solana,linea:linea:59144").chains
    assert chains == [("ethereum", "eth", "1"), ("solana", "solana", None), ("linea", "linea", "59144")]
    with pytest.raises(InputError, match="name:gecko_id:chain_id"):
        validated(RecordSettings, {"gecko_chains": "../x"}, where="record", what="setting")
