import polars as pl
import pytest

import edgeproof as ep
from edgeproof.agents.live.recording import recorder_for
from edgeproof.agents.review import proposals
from edgeproof.agents.store import AgentStore
from edgeproof.agents.workspace import Workspace
from edgeproof.errors import InputError
from edgeproof.market.clock import DAY, HOUR, parse_time
from tests.agents.helpers import add, reviewed
from tests.service_server import serve
from tests.sources.chain.contracts import ETHER, Coin, dollar_pool, dollar_swap
from tests.sources.chain.stand_in import RefusalError, StandIn
from tests.sources.tokens.helpers import at
from tests.sources.tokens.services import Services


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "home")


@pytest.fixture
def gecko(workspace, clock):
    services = Services(clock)
    services.launch(1)
    with serve(services.answer) as server:
        yield lambda: recorder_for(
            workspace, ["gecko"], clock, sleep=clock.sleep, overrides=services.settings(server.url)
        )


def test_a_second_recorder_is_refused_until_the_first_ends(gecko):
    with gecko(), pytest.raises(InputError, match="takes one recorder"), gecko():
        pass
    with gecko() as recorder:
        assert (poll := recorder.poll(at(0))).written
        assert "gas_usd" not in poll.rows


def test_five_days_are_kept_and_whatever_a_waiting_proposal_was_judged_on(workspace, clock, gecko):
    with AgentStore(workspace.folder, clock) as store, gecko() as recorder:
        add(store)
        number = reviewed(store).proposal
        first, *_, last = (parse_time(e, "edge") for e in proposals.proposal(store, number)["gate"]["window_edges"])
        recent = at(0) - 5 * DAY + HOUR
        for time in (first - 2 * HOUR, first, last, last + 2 * HOUR, recent):
            recorder.store.add(time, pl.DataFrame({"token": ["c:a"], "price_usd": [1.0]}))
        recorder.poll(at(0))
        assert recorder.store.times() == [first, last, recent, at(0)]
        proposals.reject(store, number, by="ann")
        clock.now = at(5)
        recorder.poll(at(5))
        assert recorder.store.times() == [recent, at(0), at(5)]


def test_from_the_chains_past_and_present_to_a_backtest(workspace, clock):
    def no_gas(method, params):
        if method == "eth_gasPrice":
            raise RefusalError(-32000, "no")

    chain, coin = StandIn(), Coin(1)
    chain.send(-40_000, [dollar_pool()])
    for minute in range(-181, 100, 30):
        chain.send(minute, [dollar_swap(3000)])
    chain.send(1, coin.launch())
    for minute in range(2, 70, 2):
        chain.send(minute, coin.buy(ETHER // 100), sender=minute)
    clock.now = at(58)
    chain.run_to(58)
    with serve(chain.answer) as server:
        terms = {"rpc_url": server.url, "chain_memory_hours": 1, "rpc_calls_per_second": 1e6}
        with recorder_for(workspace, ["chain"], clock, sleep=clock.sleep, overrides=terms) as recorder:
            with pytest.raises(InputError, match="at most keep_days"):
                list(recorder.backfill(6))
            assert [poll.time for poll in recorder.backfill(1 / 24) if poll.written] == list(map(at, range(10, 60, 5)))
            clock.now = at(60)
            chain.run_to(70)
            assert recorder.poll(at(60)).rows["gas_usd"].to_list() == [pytest.approx(180_000 * 0.085e-9 * 3000)]
            clock.now, chain.before = at(65), no_gas
            poll = recorder.poll(at(65))
            assert (poll.written, poll.rows["gas_usd"].to_list()) == (True, [None])
            assert "gas price is unknown" in poll.notes[0]
    run = ep.backtest({"kind": "token_filter", "rank_by": "trades_1h"}, workspace.snapshots, cash=100)
    assert (run.trades["symbol"][0], run.coverage_pct) == (coin.name, 100)
