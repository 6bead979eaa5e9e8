from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pytest

import edgeproof as ep
from benchmarks import skill
from benchmarks.comparison import curve
from edgeproof.validation.baselines import read_baseline
from edgeproof.validation.curves import read_curve
from edgeproof.validation.parts.split import split
from edgeproof.validation.statistics.pairing import pair
from tests.strategies.engines import helpers as engines
from tests.strategies.signals.helpers import FREE
from tests.strategies.tokens import helpers as tokens

MARKET = skill.random_walks(0, days=120, coins=3)


@cache
def flips(fee_bps=40, **params):
    return ep.backtest(skill.coin_flips, MARKET, params={"coins": 3, **params}, fee_bps=fee_bps, check_look_ahead=False)


def split_of(baseline, candidate):
    new = read_curve(candidate, "new")
    old = read_baseline(baseline, new)
    return split(old, new, pair(old, new))


def shares(baseline, candidate):
    """Each part over the whole gain."""
    [result] = ep.compare(baseline, candidate)
    return {name: None if part is None else part / result.gain_pct for name, part in result.gain_parts_pct.items()}


def only(name, within=0.03):
    return pytest.approx({part: float(part == name) for part in ("size", "costs", "market", "skill")}, abs=within)


def always(side=1, **levels):
    return ep.array_strategy(lambda candles: np.full(len(candles), side), **levels)


@pytest.mark.parametrize(
    ("old", "new", "part"),
    [
        ({}, {"share": 0.5}, "size"),
        ({"share": 0.25}, {}, "size"),
        ({"times": 3.0}, {}, "size"),
        ({"shorts": True}, {"shorts": True, "share": 0.5}, "size"),
        ({}, {"fee_bps": 2}, "costs"),
    ],
)
def test_a_change_of_one_thing_is_in_one_part(old, new, part):
    assert shares(flips(**old), flips(**new)) == only(part)
    assert ep.compare(flips(**old), flips(**new))[0].skill_verdict == "undecided"


def test_size_is_what_the_baseline_makes_at_the_candidates_exposure():
    parts = split_of(flips(), flips(kept=0.25))
    assert parts.scale == pytest.approx(len(flips(kept=0.25).trades) / len(flips().trades), rel=0.03)
    assert parts.size_pct == pytest.approx(flips(share=parts.scale).return_pct - flips().return_pct, abs=0.3)


def test_holding_a_coin_or_another_coin_is_all_market():
    first, second = (ep.backtest(always(), candles, **FREE) for candles in MARKET[:2])
    assert shares("cash", first) == only("market")
    assert shares(first, second) == only("market")
    assert ep.compare("hold", first)[0].gain_parts_pct == pytest.approx(dict.fromkeys(only("").expected, 0), abs=1)


def test_a_filter_that_drops_losers_is_skill():
    [result] = ep.compare(flips(), flips(losers_dropped=0.5))
    assert result.skill_verdict == "better"
    assert max(result.gain_parts_pct, key=result.gain_parts_pct.get) == "skill"


@pytest.mark.parametrize("share", [0.3, 1.1])
def test_another_size_of_a_real_edge_adds_no_skill(share):
    old, new = flips(losers_dropped=0.9), flips(losers_dropped=0.9, share=share)
    assert split_of(old, new).skill.sum() == pytest.approx(0, abs=1e-9)


def test_hindsight_does_not_make_buying_dips_a_skill():
    @ep.array_strategy
    def dips(candles):
        average = np.cumsum(candles.close) / np.arange(1, len(candles) + 1)
        return ep.Signals(enter_long=candles.close < average, exit_long=candles.close > average)

    walks = (skill.random_walks(seed, days=30, coins=1, yearly_drift=0) for seed in range(30))
    splits = [split_of("cash", ep.backtest(dips, walk, check_look_ahead=False, **FREE)) for walk in walks]
    assert 100 * np.mean([parts.skill.sum() for parts in splits]) < 0.6 * np.mean([parts.skill_pct for parts in splits])


def test_no_skill_is_seldom_called_skill_and_an_edge_is_found():
    cases = [case for case in skill.CASES if case != skill.EDGE]
    counts = skill.verdicts(lambda seed: (skill.random_walks(seed, days=100, coins=2), {}), 8, cases)
    assert sum(counts[case, "skill"] for case in cases) <= 0.05 * 8 * len(cases)
    assert sum(counts[case, "gain"] for case in cases) >= 4
    assert skill.verdicts(lambda seed: (skill.random_walks(seed), {}), 2, [skill.EDGE])[skill.EDGE, "skill"] == 2


def test_a_baseline_that_seldom_trades_is_not_scaled_without_end():
    parts = split_of(flips(kept=0.02), flips())
    assert parts.exposure_pct / parts.baseline_exposure_pct > 2 * parts.scale > 2
    never = split_of(flips(kept=0.0), flips())
    assert never.scale is None
    assert never.parts_pct == pytest.approx(split_of("cash", flips()).parts_pct)
    assert shares(flips(), flips(kept=0.0)) == only("size")


def test_lending_more_is_size_the_going_rate_is_market_and_a_better_pool_is_skill():
    pools = [*engines.points("large", [5] * 9), *engines.points("small", [20] * 9, tvl=1e14)]

    def lend(pool, weight_pct):
        return engines.follow({0: [ep.pool(pool, weight_pct)]}, engines.history(pools=pools))

    assert shares(lend("large", 40), lend("large", 80)) == only("size")
    assert shares("cash", lend("large", 80)) == only("market")
    assert shares(lend("large", 80), lend("small", 80)) == only("skill")


def test_a_token_filter_that_bets_less_gains_by_size():
    launches = ep.simulate_launches(2)
    rules = {"kind": "token_filter", "rank_by": "depth_usd"}
    old, new = (ep.backtest(rules, launches, params={"position_pct": pct}, gas_usd=0) for pct in (2, 1))
    assert shares(old, new) == only("size", within=0.1)


def bare(run):
    return pl.concat([pl.DataFrame({"time": [run.start], "equity": [run.cash]}, run.equity.schema), run.equity])


def check_sums(baseline, candidate):
    [result] = ep.compare(baseline, candidate)
    known = [part for part in result.gain_parts_pct.values() if part is not None]
    assert np.isfinite(known).all()
    assert sum(known) == pytest.approx(result.gain_pct, rel=1e-9, abs=1e-9)
    for shares in (result.breakdown.by_symbol, result.breakdown.by_side):
        assert not shares or sum(share.gain_pct for share in shares) == pytest.approx(result.gain_pct, abs=1e-3)
    if (series := split_of(baseline, candidate).skill) is not None:
        assert len(series) == result.steps
        assert series.sum() < 1e-9 or result.gain_parts_pct["skill"] > 0
    return result


@pytest.mark.parametrize("seed", range(12))
def test_the_parts_add_up_for_any_signals(seed):
    random = np.random.default_rng(seed)
    candles = [
        ep.simulate_candles(9, seed=seed + 50 * at, interval="1h", symbol=f"C{at}", volatility_pct=400) for at in (0, 1)
    ]

    def run():
        sides = random.choice([-1, 0, 0, 1], len(candles[0]))
        levels = {"leverage": [None, 2, 20], "stop_loss_pct": [None, 9], "scale_in_pct": [None, {2: 0.2}]}
        levels |= {"scale_out_pct": [None, {1: 0.5}], "size": [0.1, 1], "minutes": [60, 900]}
        chosen = {name: values[random.integers(len(values))] for name, values in levels.items()}
        strategy = ep.array_strategy(lambda own: sides[: len(own)], **chosen)
        return ep.backtest(
            strategy,
            candles,
            start="2025-01-01",
            days=int(random.integers(5, 9)),
            check_look_ahead=False,
        )

    old, new = run(), run()
    for baseline in (old, "cash", bare(old)):
        check_sums(baseline, new)
    check_sums(new, old)


@pytest.mark.parametrize("seed", range(8))
def test_the_parts_add_up_for_tokens_with_impossible_values(seed):
    runs = (tokens.backtest(tokens.random_rows(seed), {"position_pct": pct}) for pct in (100, 30))
    old, new = (read_curve(run, "") for run in runs)
    shared = pair(old, new)
    gain_pct = 100 * (shared.candidate[-1] - shared.baseline[-1])
    assert sum(split(old, new, shared).parts_pct.values()) == pytest.approx(gain_pct)


def test_a_ruin_leaves_nothing_to_test():
    rising = skill.random_walks(0, days=20, coins=1, yearly_drift=40)
    ruined, safe = (ep.backtest(always(-1, size=size), rising) for size in (1, 0.05))
    assert ruined.final_equity == 0
    assert check_sums(ruined, safe).skill_verdict is check_sums(safe, ruined).skill_verdict is None


@pytest.mark.parametrize("in_logs", [False, True])
@pytest.mark.parametrize(("scale", "drift"), [(0.5, -0.003), (2, 0.003)])
def test_a_bare_curve_at_another_size_has_no_skill(scale, drift, in_logs):
    returns = np.random.default_rng(0).normal(drift, 0.02, 1000)
    scaled = scale * np.log1p(returns) if in_logs else np.log1p(scale * returns)
    [result] = ep.compare(curve(np.log1p(returns)), curve(scaled))
    assert (result.verdict, result.skill_verdict) == ("better", "undecided")
    assert result.gain_parts_pct["costs"] is result.gain_parts_pct["market"] is None
    assert result.gain_parts_pct["size"] > 0.9 * result.gain_pct


def test_a_bare_curve_that_pays_less_by_trading_less_has_no_skill():
    [result] = ep.compare(flips(fee_bps=80).equity, flips(fee_bps=80, kept=0.25).equity)
    assert (result.verdict, result.skill_verdict) == ("better", "undecided")


def test_a_bare_curve_is_regressed_on_the_other_sides_benchmark():
    held = ep.backtest(always(), MARKET, **FREE)
    flat = held.equity.with_columns(equity=pl.lit(1000.0))
    assert shares(flat, held)["market"] == pytest.approx(1, abs=0.05)


def test_saved_runs_give_the_same_parts_and_older_ones_give_estimates(tmp_path):
    old, new = flips(), flips(fee_bps=2, share=0.5)
    for name, run in {"old": old, "new": new}.items():
        ep.save(run, name)
    for baseline, saved in ((old, "old"), ("hold", "hold")):
        assert split_of(saved, "new").parts_pct == pytest.approx(split_of(baseline, new).parts_pct)
    measured = split_of(old, new)

    for name, run in {"old": old, "new": new}.items():
        ep.save(replace(run, measure_exposure=lambda: None, benchmark=None), name)
    estimated = split_of("old", "new")
    assert (estimated.market_pct, estimated.exposure_pct) == (None, None)
    assert (estimated.size_pct, estimated.costs_pct) == pytest.approx((measured.size_pct, measured.costs_pct), rel=0.05)
    assert [warning.code for warning in estimated.warnings] == ["parts_estimated"]
    with pytest.raises(ep.InputError, match="no benchmark"):
        ep.compare("hold", "new")


@pytest.mark.parametrize(
    "change", [pl.col("net_usd").cast(pl.String), pl.col("move_pct") / 0, pl.col("end").alias("start")]
)
def test_a_changed_exposure_file_is_refused(change):
    ep.save(flips(), "run")
    flips().exposure.with_columns(change).write_parquet("run/exposure.parquet")
    with pytest.raises(ep.InputError, match=r"exposure\.parquet"):
        ep.compare("cash", "run")


def test_a_folder_called_hold_is_still_a_folder():
    ep.save(flips(), "hold")
    assert ep.compare("hold", flips())[0].gain_pct == 0
    assert ep.compare("HOLD", flips())[0].baseline_return_pct == pytest.approx(flips().benchmark_return_pct)
