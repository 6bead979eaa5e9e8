"""Lending and LP pools: accrual, gas, bridging, aliases and the haircut."""

import pytest

import edgeproof as ep
from tests.strategies.engines.helpers import at, follow, history, points, usd, warned

ALL_IN = {0: [ep.pool("A", 100)]}
DAILY = 1.1 ** (1 / 365)


def test_ten_percent_for_a_year_is_ten_percent():
    run = follow(ALL_IN, history(pools=points("A", [10] * 365)))
    assert run.end == at(365 * 24)
    assert run.final_equity == pytest.approx(1100, abs=1e-6)


@pytest.mark.parametrize(("stamped", "known"), [(0, 24), (1, 1), (5.5, 6), (23, 23)])
def test_a_point_at_midnight_is_known_only_when_its_day_ends(stamped, known):
    pools = points("A", [0]) + points("A", [10], first_hour=stamped) + points("B", [0] * 3)
    run = follow(ALL_IN, history(pools=pools))
    assert run.equity.filter(run.equity["equity"] > 1000)["time"][0] == at(known + 1)


def test_a_point_expires_after_72_hours_and_the_pool_is_flagged():
    run = follow(ALL_IN, history(pools=points("A", [10, None, None, None, None, 10])))
    assert run.final_equity == pytest.approx(1000 * DAILY**4)
    assert warned(run, "stale APY", "A for 48 h")


@pytest.mark.parametrize(
    ("apy", "tvl", "options", "earns"),
    [
        (20, 1000, {}, 10),
        (20, 3000, {}, 15),
        (20, 0, {}, 0),
        (20, 1e15, {"apy_haircut_pct": 25}, 15),
        (900, 1e15, {"max_apy_pct": 30}, 30),
        (-20, 1000, {"apy_haircut_pct": 50}, -20),
    ],
)
def test_dilution_the_haircut_and_the_cap_only_lower_a_yield(apy, tvl, options, earns):
    run = follow({0: [ep.pool("A", 100, **options)]}, history(pools=points("A", [apy], tvl=tvl)))
    assert run.equity["equity"][0] - 1000 == pytest.approx(1000 * ((1 + earns / 100) ** (1 / 8760) - 1))


@pytest.mark.parametrize(
    ("symbol", "eth", "btc", "pooled", "kept"),
    [("WETH-USDC", 4, 1, 2000, 2500), ("USDT-WETH", 0.25, 1, 500, 625), ("WBTC-WETH", 4, 9, 6000, 6500)],
)
def test_a_full_range_pool_lags_its_tokens(symbol, eth, btc, pooled, kept):
    data = history({"ETH": [1, 1, eth], "BTC": [1, 1, btc]}, pools=points("A", [0], symbol=symbol))
    run = follow({1: [ep.pool("A", 100)]}, data)
    assert (run.final_equity, run.benchmark.equity["equity"][-1]) == pytest.approx((pooled, kept))
    assert warned(run, "full-range")


@pytest.mark.parametrize(("symbol", "swapped"), [("USDC-USDT", 0), ("WETH-USDC", 0.5), ("WETH-WBTC", 1)])
def test_only_the_part_that_is_not_dollars_pays_fees(symbol, swapped):
    data = history({"ETH": [1] * 3, "BTC": [1] * 3}, pools=points("A", [0], symbol=symbol))
    run = follow({1: [ep.pool("A", 50)]}, data, fee_bps=10)
    assert usd(run, "fees") == pytest.approx(-2 * 500 * swapped * 0.001)
    assert warned(run, "pegged") == (swapped == 0)


@pytest.mark.parametrize(
    ("chain", "recorded", "setting", "gas"),
    [
        ("Ethereum", {}, {}, 5),
        ("Elsewhere", {}, {}, 0.5),
        ("Ethereum", {"ethereum": 2}, {}, 2),
        ("Ethereum", {"ethereum": 2}, {"ETHEREUM": 1}, 1),
    ],
)
def test_gas_comes_from_the_settings_then_the_history_then_the_defaults(chain, recorded, setting, gas):
    run = follow(ALL_IN, history(pools=points("A", [0], chain=chain), gas=recorded), chain_gas_usd=setting)
    assert (run.final_equity, usd(run, "gas")) == pytest.approx((1000 - 2 * gas, -2 * gas))
    assert warned(run, "Gas is constant", f"${gas} on {chain}")


@pytest.mark.parametrize(
    ("script", "bridged"),
    [
        ({0: [ep.pool("A", 50), ep.pool("far", 50)]}, 0),
        ({**ALL_IN, 2: [ep.pool("B", 100)]}, 0),
        ({**ALL_IN, 2: [ep.pool("far", 100)]}, 1000),
        ({**ALL_IN, 2: [], 5: [ep.pool("far", 100)]}, 1000),
        ({**ALL_IN, 2: [ep.pool("A", 60), ep.pool("far", 40)]}, 400),
        ({**ALL_IN, 2: [ep.pool("far", 100)], 4: [ep.pool("A", 100)]}, 2000),
        ({0: [ep.pool("A", 70)], 2: [ep.pool("far", 100)]}, 700),
    ],
)
def test_a_move_between_chains_costs_5_bps(script, bridged):
    pools = points("A", [0]) + points("B", [0]) + points("far", [0], chain="Far")
    run = follow(script, history(pools=pools, gas={"far": 0}))
    assert (1000 - run.final_equity, -usd(run, "bridging")) == pytest.approx((bridged * 0.0005,) * 2, abs=1e-3)


@pytest.mark.parametrize(
    ("symbol", "aliases", "coins"),
    [
        ("weth-usdc", {}, ("ETH", "USD")),
        ("STEAKUSDC", {}, ("USD",)),
        ("XUSDT", {}, None),
        ("SUSDC", {}, None),
        ("XUSDT", {"xusdt": "USD"}, ("USD",)),
        ("USUALUSDC+", {"*usd[ct]*": "USDC"}, ("USD",)),
        ("SUSDS", {"*USD[CT]*": "USD"}, None),
        ("XUSDT", {"XUSDT": "XUSDT", "*USD[CT]*": "USD"}, None),
        ("WETH", {}, ("ETH",)),
        ("GHO-WETH", {}, None),
        ("GHO-WETH", {"gho": "usd"}, ("USD", "ETH")),
        ("GHO-STETH", {"GHO": "USDC", "STETH": "WETH"}, ("USD", "ETH")),
        ("DAI-USDC-USDT", {}, None),
    ],
)
def test_a_pool_is_offered_only_if_its_tokens_have_prices(symbol, aliases, coins):
    offered = set()

    @ep.engine(needs=["spot", "lp" if "-" in symbol else "lending"])
    def look(markets, portfolio):
        offered.update(quote.coins for quote in markets.pools("lp" if "-" in symbol else "lending"))

    run = ep.backtest(look, history({"ETH": [1] * 3}, pools=points("A", [5], symbol=symbol)), coin_aliases=aliases)
    assert offered == ({coins} - {None})
    assert ("unpriced_pools" in [each.code for each in run.warnings]) == (coins is None and "-" not in symbol)


@pytest.mark.parametrize(
    ("chain", "wanted", "recorded", "chosen", "gas"),
    [
        ("OP Mainnet", "Optimism", {}, {}, 0.03),
        ("OP Mainnet", "OP Mainnet", {"optimism": 0.2}, {}, 0.2),
        ("Optimism", "op-mainnet", {"optimism": 0.2}, {"OP Mainnet": 0.3}, 0.3),
        ("Binance", "BSC", {}, {}, 0.1),
    ],
)
def test_a_chain_is_known_by_any_of_its_names(chain, wanted, recorded, chosen, gas):
    data = history(pools=points("A", [20] * 3, chain=chain), gas=recorded)
    run = ep.backtest({"kind": "yield", "chains": [wanted]}, data, chain_gas_usd=chosen)
    assert warned(run, f"${gas:g} on {chain}")


def lp_run(final_price, haircut):
    data = history({"ETH": [1, 1] + [final_price] * 478}, pools=points("A", [140] * 20, symbol="WETH-USDC"))
    return follow({1: [ep.pool("A", 100, apy_haircut_pct=haircut)]}, data, fee_bps=10)


@pytest.mark.parametrize("applied", [0, 50, 90, 100])
def test_a_rerun_at_the_breakeven_haircut_makes_nothing(applied):
    breakeven = lp_run(0.93, applied).figures["apy_haircut"]["breakeven_pct"]
    assert lp_run(0.93, breakeven).return_pct == pytest.approx(0, abs=0.005)


@pytest.mark.parametrize(("price", "verdict"), [(2, "no yield at all"), (0.5, "lose even at the full")])
def test_there_may_be_no_breakeven_haircut(price, verdict):
    figures = lp_run(price, 50).figures["apy_haircut"]
    assert figures["breakeven_pct"] is None
    assert verdict in figures["verdict"]
