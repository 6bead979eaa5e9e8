import errno
import json
import os
from pathlib import Path

import polars as pl
import pytest

import edgeproof as ep
from edgeproof.errors import InputError
from edgeproof.market.clock import DAY, HOUR, MINUTE, SECOND
from edgeproof.market.history.files import read_history
from edgeproof.sources.history import refresh_history
from edgeproof.sources.settings import DownloadSettings
from edgeproof.storage.locks import file_lock
from tests.sources.market_services import NOW, OPEN, candle, pool, running


@pytest.fixture
def services(monkeypatch):
    with running(monkeypatch) as services:
        yield services


def refresh(services, *parts, max_age=DAY, aliases=None, on_progress=None, **settings):
    options = {"parts": parts} if parts else {}
    options |= {"max_age": max_age, "coin_aliases": aliases, "on_progress": on_progress}
    return refresh_history("history", settings=services.settings(**settings), now=services.now, **options)


def table(name):
    return pl.read_parquet(f"history/{name}.parquet").with_columns(pl.col("^time$").cast(pl.Int64))


def test_a_downloaded_history_runs_every_engine(services):
    progress = []
    result = refresh(services, on_progress=progress.append)
    assert (result.failures, result.warnings) == ([], [])
    assert (progress, progress[-1]) == (sorted(progress), 100)
    history = read_history("history")
    assert (list(history.spot), list(history.perp)) == (["BTC", "ETH"], ["BTC", "ETH", "KPEPE"])
    assert history.perp["BTC"].time.tolist() == list(range(OPEN - 959 * HOUR, OPEN, HOUR))
    assert history.funding.filter(symbol="KPEPE")["time"].to_list() == list(range(OPEN - 960 * HOUR, NOW, HOUR))
    assert history.gas_usd == {"base": pytest.approx(2e-9 * 250_000 * candle(OPEN - HOUR)[4])}
    for kind in ("dca", "basket", "yield", "lp", "carry", "trend"):
        assert len(ep.backtest({"kind": kind}, "history", cash=10_000).trades), kind


def test_a_fresh_history_asks_nothing_until_it_is_a_day_old_or_its_settings_change(services):
    refresh(services)
    services.asked()
    services.now += 23 * HOUR
    assert all(part.fresh for part in refresh(services).parts.values())
    assert services.asked() == []
    assert [name for name, part in refresh(services, perp_count=1).parts.items() if not part.fresh] == ["perp"]
    services.now += HOUR
    assert refresh(services).parts["spot"].added == 48


def test_an_hourly_top_up_is_cheap_and_misses_no_hour(services):
    refresh(services)
    services.asked()
    services.now = OPEN + HOUR + 10 * SECOND
    result = refresh(services, max_age=HOUR)
    assert {name: part.added for name, part in result.parts.items()} == {"spot": 2, "perp": 6, "gas": 1, "pools": 0}
    assert len(services.asked()) == 2 + 7 + 1 + 1
    services.now += MINUTE
    refresh(services, max_age=HOUR)
    assert services.asked() == []


def test_markets_that_fade_stay_and_go_on_being_updated(services):
    refresh(services, "spot", "perp", perp_count=2)
    before = table("perp/ETH")
    services.now, services.perps = NOW + DAY, {"ETH": 0, "SOL": 1e10, "kPEPE": 2e6, "NEW": 1}
    result = refresh(services, "spot", "perp", perp_count=2, spot_coins=["BTC", "GONE"])
    assert sorted(read_history("history", ["perp"]).perp) == ["BTC", "ETH", "KPEPE", "SOL"]
    assert table("perp/ETH")[:-24].equals(before)
    assert table("spot/ETH")["time"][-1] == OPEN + 23 * HOUR
    assert result.warnings == [
        "spot: GONE: binance does not list GONE/USDT.",
        "perp: BTC: Hyperliquid no longer lists it.",
    ]


def test_perps_reach_back_as_far_as_the_service_does_within_its_weight_limit(services):
    assert refresh(services, "perp", perp_count=1, history_days=365).warnings == []
    assert (len(table("perp/BTC")), len(table("funding"))) == (4999, 5001)
    # The clock stands still, so the last wait is the time that all the calls before it were given.
    assert max(services.sleeps) >= 60 * (12 * 20 + 5001 / 20) / 1200


def test_a_market_with_one_candle_does_not_spoil_the_folder(services):
    refresh(services, "perp")
    services.perps["NEW"], services.listed_at = 1e9, OPEN - HOUR
    assert "NEW: the source has too few candles" in refresh(services, "perp", max_age=0).warnings[-1]
    assert "NEW" not in read_history("history", ["perp"]).perp


@pytest.mark.parametrize("reply", [(500, None), (200, None), (200, [{"time": OPEN, "fundingRate": "5"}])])
def test_a_perp_gets_no_candles_without_its_funding_and_the_others_go_on(services, reply):
    services.fault = lambda request: b'"fundingHistory","coin":"BTC"' in request.body and reply
    (failure,) = refresh(services, "perp").failures
    assert failure.startswith("perp: BTC: Hyperliquid")
    assert list(read_history("history", ["perp"]).perp) == ["ETH", "KPEPE"]


def test_one_failed_source_stops_no_other_and_is_tried_again(services):
    services.fault = lambda request: "exchangeInfo" in request.path and (451, b"")
    result = refresh(services)
    assert ["regional block" in failure for failure in result.failures] == [True]
    assert (result.parts["perp"].added > 0, result.parts["pools"].added > 0) == (True, True)
    services.fault = lambda request: None
    assert [name for name, part in refresh(services).parts.items() if part.added] == ["spot", "gas"]


def test_a_service_that_is_down_is_not_asked_for_every_pool(services):
    services.pools = [pool(number, "USDC") for number in range(50)]
    services.fault = lambda request: "/chart/" in request.path and (503, b"")
    assert "45 to go" in refresh(services, "pools").failures[-1]


def test_pools_are_chosen_by_what_can_be_priced_not_by_todays_figures(services):
    singles = [pool(3, "STEAKUSDC", tvlUsd=1e4), pool(4, "USDT", apy=1e6), pool(5, "GHO"), pool(6, "WETH", apy=None)]
    pairs = [pool(7, "WBTC-WETH", None), pool(8, "PEPE-WETH", "multi"), pool(9, "DAI-USDC-USDT", "multi")]
    services.pools = [*singles, *pairs, pool(10, "USDC", chain=None)]
    refresh(services, "lending")
    kinds = {"STEAKUSDC": "lending", "USDT": "lending", "WETH": "lending", "WBTC-WETH": "lp"}
    assert dict(table("pools").select("symbol", "kind").rows()) == kinds
    refresh(services, "lending", aliases={"GHO": "USD"})
    assert sorted(read_history("history", ["lending"]).pools["symbol"]) == ["GHO", "STEAKUSDC", "USDT", "WBTC-WETH"]


def test_points_keep_their_true_times_and_old_figures_are_not_repeated(services):
    refresh(services, "pools")
    first = table("pools")
    assert set(first["time"] % DAY) == {23 * HOUR + MINUTE, 12 * HOUR + 10 * MINUTE}
    services.asked()
    services.now += DAY
    services.pools[0]["apy"] = 21.0
    assert (refresh(services, "pools").parts["pools"].added, len(services.asked())) == (1, 1)
    (new,) = table("pools").join(first, on=["pool", "time"], how="anti").to_dicts()
    assert new["apy_pct"] == 21
    assert services.now < new["time"] < services.now + MINUTE


def test_missed_days_and_pools_that_left_the_list_come_from_their_charts(services):
    refresh(services, "pools")
    services.now += 5 * DAY
    services.pools.pop()["tvlUsd"] = 900.0
    assert refresh(services, "pools").parts["pools"].added == 12
    assert table("pools").filter(kind="lp")["tvl_usd"].tail(7).to_list() == [5e7, *[900] * 6]


def test_gas_is_the_median_of_its_samples_and_one_dead_node_stops_no_other(services):
    nodes = {"Ethereum": f"{services.server.url}/dead", "Base": f"{services.server.url}/rpc"}
    services.fault = lambda request: request.path == "/dead" and (200, {"error": {"code": -32601}})
    for services.gwei in (2, 900, 3):
        services.now += MINUTE
        (failure,) = refresh(services, "spot", "gas", gas_nodes=nodes).failures
    assert "ethereum node" in failure
    assert table("gas").rows() == [("base", pytest.approx(3e-9 * 250_000 * candle(OPEN - HOUR)[4]))]


def test_a_full_disk_is_named_and_loses_nothing(services, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    refresh(services)
    before = read_history("history").fingerprints()
    services.now += DAY
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match="disk is full"):
        refresh(services)
    assert read_history("history").fingerprints() == before


def test_an_interrupted_download_resumes_to_the_same_history(services):
    def interrupt(done_pct):
        if done_pct > 30:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        refresh(services, on_progress=interrupt)
    assert refresh(services).parts["spot"].fresh
    refresh_history("whole", settings=services.settings(), now=NOW)
    assert read_history("history").fingerprints() == read_history("whole").fingerprints()


@pytest.mark.parametrize("name", ["BTC.parquet", "BTCUSDT.parquet"])
def test_a_users_own_file_is_left_alone(services, name):
    Path("history/spot").mkdir(parents=True)
    pl.DataFrame({"time": [1]}).write_parquet(f"history/spot/{name}")
    (failure,) = refresh(services, "spot").failures
    assert f"{name} was not downloaded" in failure


def test_a_newer_format_and_a_second_writer_are_refused(services):
    with file_lock(Path("history/.lock")), pytest.raises(InputError, match="another edgeproof process"):
        refresh(services)
    Path("history/history.json").write_text('{"format_version": 2, "parts": []}')
    with pytest.raises(InputError, match="Upgrade"):
        refresh(services)


def test_recorded_hyperliquid_replies(services, real_data):
    candles, funding, meta = (
        json.loads((real_data / f"responses/hyperliquid_{name}.json").read_text())
        for name in ("candle_snapshot", "funding_history", "meta")
    )

    def recorded(request):
        body = request.json
        if body["type"] == "fundingHistory":
            return 200, [row for row in funding if body["startTime"] <= row["time"] <= body["endTime"]][:100]
        volumes = [{"dayNtlVlm": str(int(market["name"] == "BTC"))} for market in meta["universe"]]
        return 200, candles if body["type"] == "candleSnapshot" else [meta, volumes]

    services.fault, services.now = recorded, candles[-1]["T"]
    refresh(services, "perp", perp_count=1)
    assert table("perp/BTC")["close"].to_list() == [float(row["c"]) for row in candles[:-1]]
    services.now = funding[-1]["time"]
    assert refresh(services, "perp", perp_count=1).failures == []
    assert read_history("history", ["perp"]).funding["rate"].to_list() == [float(row["fundingRate"]) for row in funding]


def test_every_setting_and_default_coin_is_documented():
    text = (Path(__file__).parents[2] / "docs/downloads.md").read_text()
    assert [name for name in DownloadSettings.model_fields if f"`{name}`" not in text] == []
    assert len(coins := DownloadSettings().spot_coins) == 14
    assert ", ".join(coins) in text
