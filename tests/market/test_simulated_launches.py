import math
import tomllib
from datetime import UTC, datetime, timedelta
from importlib.resources import files
from pathlib import Path

import polars as pl
import pytest
from polars import col

import edgeproof as ep
from edgeproof.errors import InputError
from edgeproof.market.simulation.launches import simulate_launches

STARTER = tomllib.loads(files("edgeproof.cli").joinpath("starters/rules.toml").read_text())
EXAMPLES = sorted((Path(__file__).parents[2] / "examples" / "tokens").glob("*.toml"))
SMART = {"smart_money_pct": {"min": 40}}


@pytest.fixture(scope="module")
def plain():
    return simulate_launches(4)


@pytest.fixture(scope="module")
def planted():
    return simulate_launches(4, edge=True)


def beside_earlier(launches, minutes):
    """Each row, with the same token's row from that long before."""
    earlier = launches.with_columns(col("time") + timedelta(minutes=minutes))
    return launches.join(earlier, on=["time", "token"], suffix="_before")


def holds(frame, condition):
    return len(frame) > 0 and frame.select(condition.all()).item()


def test_the_seed_decides_everything():
    assert simulate_launches(0.1, seed=1).equals(simulate_launches(0.1, seed=1))
    assert not simulate_launches(0.1, seed=1).equals(simulate_launches(0.1, seed=2))


def test_snapshots_are_in_order_full_from_the_start_and_rarely_missing(plain):
    counts = plain.group_by("time", maintain_order=True).len()
    assert plain["time"].is_sorted()
    assert counts["time"][0] == datetime(2025, 1, 1, tzinfo=UTC)
    assert counts["time"][-1] == datetime(2025, 1, 4, 23, 55, tzinfo=UTC)
    assert 0.99 * 4 * 288 < len(counts) < 4 * 288
    assert holds(counts, col("len").is_between(110, 220))
    assert not plain.select("time", "token").is_duplicated().any()
    assert holds(plain, col("simulated") & col("token").str.contains("^simulated:0x[0-9a-f]{40}$"))
    assert plain["symbol"].n_unique() < plain["token"].n_unique()


@pytest.mark.parametrize(
    "event",
    [
        pytest.param(col("graduated") & ~col("graduated_before"), id="graduation"),
        pytest.param((col("depth_usd_before") == 0) & col("sellable"), id="pool opens after a gap"),
        pytest.param(col("price_usd") < 0.25 * col("price_usd_before"), id="rug"),
        pytest.param(col("sellable_before") & ~col("sellable") & (col("depth_usd") > 0), id="hidden honeypot"),
        pytest.param(~col("sellable_before") & (col("age_minutes_before") < 5), id="plain honeypot"),
        pytest.param(col("tax_bps") == 1000, id="tax"),
        pytest.param(col("active_before") & ~col("active"), id="going quiet"),
        pytest.param(col("holders") < col("holders_before"), id="holders leave"),
        pytest.param(col("smart_money_pct").is_null(), id="unknown value"),
    ],
)
def test_it_happens(plain, event):
    assert len(beside_earlier(plain, 5).filter(event)) >= 5


def test_most_tokens_are_followed_until_they_are_quiet_and_a_few_vanish(plain):
    gone = plain.group_by("token").last().filter(col("time") < plain["time"].max())
    assert 0 < gone["active"].mean() < 0.05
    quiet = beside_earlier(plain, 5).filter(~col("active_before"))
    assert holds(quiet, ~col("active") & (col("price_usd") == col("price_usd_before")))


def test_depth_follows_price_and_is_lower_after_graduation(plain):
    curve_depth = 5_000 * (col("market_cap_usd") / 5_000).sqrt()
    expected = curve_depth * pl.when("graduated").then(5 / 7).otherwise(1)
    assert holds(plain.filter(col("depth_usd") > 0), (col("depth_usd") / expected - 1).abs() < 1e-9)
    assert holds(plain.filter(~col("graduated")), col("depth_usd").is_between(4_999.99, 17_500))


def test_derived_fields_agree_with_the_history(plain):
    hours = beside_earlier(plain, 60)
    change_pct = 100 * (col("price_usd") / col("price_usd_before") - 1)
    assert holds(hours, (col("change_1h_pct") - change_pct).abs() < 1e-9)
    assert holds(hours, (col("age_minutes") - col("age_minutes_before") - 60).abs() < 1e-9)
    assert holds(hours, col("holders") - col("holders_before") <= col("buyers_1h"))
    assert holds(hours.filter(~col("active_before")), col("trades_1h") == 0)
    on_curve = hours.filter(~col("graduated"))
    assert holds(on_curve, col("volume_1h_usd") + 0.01 >= (col("depth_usd") - col("depth_usd_before")).abs())
    assert holds(plain, (col("buyers_1h") <= col("trades_1h")) & ((col("volume_1h_usd") > 0) == (col("trades_1h") > 0)))
    assert holds(plain.filter(col("buyers_1h") > 0), col("top_buyer_pct") + 0.1 >= 100 / col("buyers_1h"))


@pytest.mark.parametrize(
    "chosen",
    [
        pytest.param(col("depth_usd_before") < 5_200, id="near the floor"),
        pytest.param(col("change_1h_pct_before") > 50, id="rising"),
        pytest.param(col("change_1h_pct_before") < -30, id="falling"),
        pytest.param(col("graduated_before"), id="graduated"),
        pytest.param(col("smart_money_pct_before") >= 40, id="smart money"),
    ],
)
def test_with_no_edge_prices_do_not_rise_even_before_costs(plain, chosen):
    steps = beside_earlier(plain, 5).filter(chosen, "active_before", "sellable")
    returns = steps["price_usd"] / steps["price_usd_before"] - 1
    assert returns.mean() < 2 * returns.std() / math.sqrt(len(returns))


def test_signal_quality_finds_the_edge_only_where_it_was_planted(plain, planted):
    without, found = (
        ep.backtest({**STARTER, "filters": SMART}, launches).figures["signal_quality"] for launches in (plain, planted)
    )
    assert without["interval_low_pct"] < 0 < without["interval_high_pct"]
    assert found["interval_low_pct"] > 0


def test_the_starter_loses_until_it_filters_for_the_planted_edge(plain, planted):
    fix = {**STARTER, "filters": STARTER["filters"] | SMART}
    starter, fixed = ep.backtest(STARTER, planted), ep.backtest(fix, planted)
    assert starter.return_pct < -20
    assert 10 < fixed.return_pct < 500
    assert fixed.max_drawdown_pct < starter.max_drawdown_pct
    assert ep.backtest(fix, plain).return_pct < -20


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_the_example_rules_trade_and_lose(plain, path):
    run = ep.backtest(tomllib.loads(path.read_text()), plain)
    assert len(run.trades) >= 10
    assert run.return_pct < 0


def test_the_smallest_simulation_works():
    assert simulate_launches(10 / 1440, launches_per_hour=1)["time"].n_unique() <= 2


@pytest.mark.parametrize(
    ("days", "rate"), [(0, 60), (-1, 60), (math.nan, 60), (math.inf, 60), (1e6, 60), (5, 0), (5, math.nan), (0.01, 1e9)]
)
def test_absurd_sizes_are_refused(days, rate):
    with pytest.raises(InputError, match="a simulation has"):
        simulate_launches(days, launches_per_hour=rate)
