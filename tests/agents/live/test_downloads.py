"""The worker keeps its own data fresh, from stand-ins for the services."""

import json

import pytest

from edgeproof.agents.live.paper.accounts import find_account
from edgeproof.market.clock import HOUR, MINUTE, SECOND
from tests.agents.live.helpers import ALWAYS, coded, live, logged
from tests.sources.market_services import OPEN, candle, running


@pytest.fixture
def services(monkeypatch):
    with running(monkeypatch) as started:
        yield started


@pytest.fixture
def desk(services):
    def toml(value):
        if isinstance(value, dict):
            return "{" + ", ".join(f"{key} = {toml(each)}" for key, each in value.items()) + "}"
        return json.dumps(value)

    with live() as opened:
        settings = services.values(history_days=5, perp_count=2, download_attempts=1)
        text = "\n".join(f"{key} = {toml(value)}" for key, value in settings.items())
        (opened.workspace.folder / "edgeproof.toml").write_text(text)
        yield opened


@pytest.fixture
def run_at(desk, services):
    def run(hours, seconds=15):
        desk.clock.now = services.now = OPEN + hours * HOUR + seconds * SECOND
        desk.worker.tick()
        desk.run_jobs()
        desk.worker.tick()

    return run


def test_candles_are_fetched_once_each_and_traded_on(desk, services, run_at):
    desk.add(coded(ALWAYS), source="binance", symbols=("BTC/USDT",), interval="1h")
    run_at(0)
    assert (logged("error"), len(logged("open"))) == ([], 1)
    services.asked()
    run_at(0, 50)
    assert services.asked() == []
    run_at(1)
    run_at(2)
    assert desk.held()["BTC/USDT"].entry_price == candle(OPEN + HOUR)[1]
    assert desk.differences() == []


def test_an_agent_never_trades_on_candles_from_another_source_nor_starves_their_own_agent(desk, run_at):
    desk.add(coded(ALWAYS), source="binance", symbols=("BTC/USDT",), interval="1h")
    run_at(0)
    desk.add(coded(ALWAYS), "another", source="kraken", symbols=("BTC/USDT",), interval="1h")
    for hour in (1, 2):
        run_at(hour)
    assert "from binance, so kraken cannot" in str(desk.worker.failures["another"])
    assert [find_account(desk.store, name).saved.time for name in ("another", "bot")] == [None, OPEN + 2 * HOUR]


def test_a_candle_that_is_published_late_or_after_an_outage_is_still_fetched(desk, services, run_at):
    desk.add(coded(ALWAYS), source="binance", symbols=("BTC/USDT",), interval="1h")
    run_at(0)
    services.missing = {OPEN}
    run_at(1, 40)
    services.missing, services.fault = set(), lambda request: (503, {})
    run_at(1, 80)
    desk.worker.tick()
    assert "candles of BTC/USDT" in logged("error")[0]["message"]
    services.fault = lambda request: None
    run_at(1, 120)
    assert find_account(desk.store, "bot").saved.time == OPEN + HOUR


def test_engines_step_each_hour_after_the_refresh_and_fill_at_a_later_open(desk, services, run_at):
    desk.add({"kind": "trend", "fast_hours": 6, "slow_hours": 24}, source=None)
    desk.add({"kind": "yield"}, "lender", source=None)
    for hour in range(4):
        run_at(hour)
    assert logged("error") == []
    decided = next(message for message in logged("open") if message["agent"] == "bot")
    filled = next(message for message in logged("opened") if message["agent"] == "bot")
    assert filled["filled_at"] > decided["time"]

    desk.clock.now = OPEN + 4 * HOUR + MINUTE
    desk.worker.tick()
    assert [find_account(desk.store, name).saved.time for name in ("bot", "lender")] == [OPEN + 3 * HOUR] * 2
    assert desk.differences() == desk.differences("lender") == []


def test_an_engine_opens_nothing_in_the_hours_that_it_missed(desk, run_at):
    desk.add({"kind": "trend", "fast_hours": 6, "slow_hours": 24}, source=None)
    run_at(0, 600)
    desk.restart()
    run_at(5, 45 * 60)
    assert find_account(desk.store, "bot").saved.time == OPEN + 5 * HOUR
    assert (logged("open", "missed_entry"), desk.held()) == ([], {})
