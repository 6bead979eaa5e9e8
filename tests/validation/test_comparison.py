import json
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import edgeproof as ep
from benchmarks.comparison import curve, left_skewed
from edgeproof.validation.comparison import compare

STEPS = 1152
MARKET = 0.002 * np.random.default_rng(0).standard_normal(STEPS)
BASELINE = curve(MARKET)


def ahead(errors):
    """A candidate that gains exactly this many standard errors."""
    [noise] = left_skewed(np.random.default_rng(1), (1, STEPS))
    return curve(MARKET + 0.001 * (noise - noise.mean() + errors / STEPS**0.5))


def ending(frame, *equities):
    return frame.with_columns(equity=np.append(frame["equity"][: -len(equities)], equities))


@pytest.fixture(scope="module")
def runs():
    @ep.strategy(every="5m")
    def trend(market: ep.Market, lookback: int = 24) -> ep.Signal | None:
        if market.price > market.candles("5m", lookback).close.mean():
            return ep.long(take_profit=market.price * 1.01, stop_loss=market.price * 0.99, minutes=60)
        return None

    candles = ep.simulate_candles(days=5)
    return [ep.backtest(trend, candles, params={"lookback": lookback}) for lookback in (24, 48)]


def test_verdict_interval_and_p_value_agree():
    results = compare(BASELINE, [ahead(errors) for errors in np.linspace(-8, 8, 81)])
    assert [results[at].verdict for at in (0, 41, 80)] == ["worse", "undecided", "better"]
    for result in results:
        assert result.interval_low_pct < result.gain_pct < result.interval_high_pct
        assert (result.verdict == "better") == (result.interval_low_pct > 0) == (result.p_value < 0.05)
        assert (result.verdict == "worse") == (result.interval_high_pct < 0)
        assert result.more_days is None or result.verdict == "undecided"


def test_the_gain_is_the_difference_in_return_whatever_the_capital():
    candidate = ahead(3)
    [result] = compare(BASELINE, candidate.with_columns(pl.col("equity") * 7))
    assert result.gain_pct == pytest.approx((candidate["equity"][-1] - BASELINE["equity"][-1]) / 10)
    assert (result.steps, result.differing_trades, result.warnings) == (STEPS, None, ())
    assert (result.start, result.end) == (BASELINE["time"][0], BASELINE["time"][-1])


def test_every_trial_counts_against_a_candidate():
    [alone], [searched] = compare(BASELINE, ahead(4)), compare(BASELINE, ahead(4), prior_trials=200)
    assert (alone.verdict, searched.verdict, searched.trials) == ("better", "undecided", 201)
    assert searched.p_value == pytest.approx(201 * alone.p_value)
    assert compare(BASELINE, [ahead(4), ahead(0)], prior_trials=199)[0] == searched


def test_a_large_edge_survives_a_million_trials():
    assert compare(BASELINE, ahead(20), prior_trials=10**6)[0].verdict == "better"


def test_the_seed_alone_decides_the_resampling():
    first, other, again = (compare(BASELINE, ahead(3), seed=seed)[0].p_value for seed in (1, 2, 1))
    assert first == again != other


def test_a_smaller_gain_needs_more_data():
    small, large, none = compare(BASELINE, [ahead(0.5), ahead(1.5), ahead(0)])
    assert small.more_days > large.more_days > 0
    assert none.more_days is None


def test_identical_curves_are_undecided():
    [result] = compare(BASELINE, BASELINE.with_columns(pl.col("equity") * 3.1))
    assert (result.verdict, result.p_value, result.interval_low_pct, result.more_days) == ("undecided", 1, None, None)


@pytest.mark.parametrize(("loss", "verdict"), [(0, "better"), (1e-4, "better"), (2e-3, "undecided")])
def test_a_steady_gain_is_better_unless_a_few_more_of_its_losses_would_undo_it(loss, verdict):
    returns = MARKET + 1e-5
    returns[500] -= loss
    [result] = compare(BASELINE, curve(returns[:-1]))
    assert result.gain_pct > 0
    assert result.verdict == verdict


@pytest.mark.parametrize(("steps", "reason"), [(slice(0, None, 48), "Too few steps"), (slice(400), "only 9 of 24")])
def test_curves_that_seldom_differ_are_undecided(steps, reason):
    returns = MARKET.copy()
    returns[steps] += 0.01
    [result] = compare(BASELINE, curve(returns))
    assert (result.verdict, result.p_value, result.interval_low_pct) == ("undecided", 1, None)
    assert reason in result.reason


def test_different_clocks_meet_on_the_coarser():
    hourly = ahead(8).gather_every(12)
    assert compare(BASELINE, hourly) == compare(BASELINE.gather_every(12), hourly)
    assert compare(hourly, BASELINE)[0].steps == 96


def test_only_the_shared_period_counts():
    [result] = compare(BASELINE[:900], ahead(8)[300:])
    assert result.gain_pct == compare(BASELINE[300:900], ahead(8)[300:900])[0].gain_pct
    assert len(result.warnings) == 2


@pytest.mark.parametrize("last", [0, 0.005, -50])
@pytest.mark.parametrize("rows", [5, 600])
def test_ruin_does_not_shorten_the_period(rows, last):
    ruined = ending(ahead(30)[:rows], last)
    [result] = compare(BASELINE, ruined)
    assert (result.verdict, result.end, result.interval_low_pct) == ("worse", BASELINE["time"][-1], None)
    assert result.return_pct == pytest.approx(last / 10 - 100)
    assert compare(ruined, BASELINE)[0].verdict == compare(ruined, ruined)[0].verdict == "undecided"


def test_ruin_between_the_steps_of_a_coarser_curve_counts():
    assert compare(BASELINE.gather_every(12), ending(ahead(30)[:606], 0))[0].verdict == "worse"


def test_ruin_after_the_shared_period_is_told():
    [result] = compare(BASELINE[:600], ending(ahead(30), 0))
    assert result.warnings == ("candidate 1 was wiped out after the period compared.",)


def test_runs_start_from_their_cash(runs):
    baseline, candidate = runs
    paid_at_once = replace(candidate, start=candidate.equity["time"][0], cash=1100)
    for run in (candidate, replace(candidate, cash=1100)):
        assert compare(baseline, run)[0].gain_pct == pytest.approx(run.return_pct - baseline.return_pct)
    [result] = compare(replace(baseline, start=paid_at_once.start), paid_at_once)
    assert (result.return_pct, result.start) == (pytest.approx(paid_at_once.return_pct), paid_at_once.start)


@pytest.mark.parametrize(("dropped", "verdict"), [(29, "undecided"), (30, "better")])
def test_a_verdict_needs_thirty_differing_trades(runs, dropped, verdict):
    run = runs[0]
    equity = run.equity.with_columns(pl.col("equity") * 1.0001 ** pl.int_range(pl.len()))
    [result] = compare(run, replace(run, equity=equity, trades=run.trades[dropped:]))
    assert (result.differing_trades, result.verdict) == (dropped, verdict)


@pytest.mark.parametrize(
    ("change", "differs"),
    [
        (pl.col("stake_usd") * 1.03, False),
        (pl.col("stake_usd") * 0.5, True),
        (pl.col("return_pct") + 0.01, False),
        (pl.col("return_pct") + 0.2, True),
        (pl.col("exit_time").fill_null(pl.col("entry_time")) + timedelta(minutes=1), True),
    ],
)
def test_a_changed_trade_counts_once_and_compounding_is_no_change(runs, change, differs):
    run = runs[0]
    [result] = compare(run, replace(run, trades=run.trades.with_columns(change)))
    assert result.differing_trades == differs * len(run.trades)


def test_a_saved_run_compares_as_it_did_in_memory(runs):
    ep.save(runs[1], "run")
    live, folder, document, bare = compare(runs[0], [runs[1], "run", Path("run/run.json"), "run/equity.parquet"])
    assert live == replace(folder, name="trend") == replace(document, name="trend")
    assert (live.simulated, bare.differing_trades) == (True, None)
    assert compare("run/equity.parquet", runs[0].equity)[0].simulated

    Path("run/run.json").write_text(json.dumps(json.loads(Path("run/run.json").read_text()) | {"format_version": 2}))
    with pytest.raises(ep.InputError, match="format_version is 2"):
        compare(runs[0], "run")
    Path("run/run.json").write_text("{")
    with pytest.raises(ep.InputError, match="not a saved run"):
        compare(runs[0], "run")


def test_files_and_pandas_frames_read_alike():
    candidate = ahead(3)
    candidate.reverse().write_csv("curve.csv")
    pl.concat([candidate, candidate[:3]]).write_parquet("curve.parquet")
    indexed = pd.DataFrame({"Equity": candidate["equity"].to_numpy()}, index=candidate["time"].to_numpy())
    results = compare(BASELINE, [candidate, "curve.csv", "curve.parquet", indexed])
    assert len({replace(result, name="") for result in results}) == 1


@pytest.mark.parametrize(
    ("candidate", "message"),
    [
        (BASELINE.with_columns(pl.col("time") + timedelta(days=4)), "do not overlap"),
        (BASELINE.drop("equity"), "(?s)candidate 1: this is not a result.*time and equity"),
        (BASELINE.with_columns(pl.col("equity") - 1000), "add the starting cash"),
        (ending(BASELINE, float("nan")), "row 1153: equity"),
        (ending(BASELINE, 0, 1000), "row 1152: equity falls to 0 and later recovers"),
        (pl.concat([BASELINE, ending(BASELINE.tail(1), 5)]), "row 1154: .* has two equities"),
        ("missing.csv", "no such file"),
        (".", "run.json: cannot open it"),
        ([], "no candidate"),
        (3, "Cannot read data from"),
    ],
)
def test_bad_curves_are_refused(candidate, message):
    with pytest.raises(ep.InputError, match=message):
        compare(BASELINE, candidate)


@pytest.mark.parametrize("setting", [{"prior_trials": -1}, {"prior_trials": 1.5}, {"seed": -1}, {"seed": None}])
def test_bad_settings_are_refused(setting):
    with pytest.raises(ep.InputError, match=next(iter(setting))):
        compare(BASELINE, BASELINE, **setting)


@pytest.mark.parametrize("rows", [0, 1, 48])
def test_under_48_steps_is_not_enough(rows):
    assert compare(BASELINE, ahead(0)[:49])[0].steps == 48
    with pytest.raises(ep.NotEnoughDataError):
        compare(BASELINE, ahead(0)[:rows])
