"""What holds for any rules on any snapshots, however odd."""

from functools import cache
from random import Random

import numpy as np
import pytest

from tests.strategies.tokens import reference
from tests.strategies.tokens.helpers import at, backtest, random_rows, random_rules

each_seed = pytest.mark.parametrize("seed", range(12))


def run_on(rows, seed, **options):
    return backtest(rows, random_rules(seed), gas_usd=reference.GAS, **options)


@cache
def case(seed):
    rows = random_rows(seed)
    return rows, run_on(rows, seed)


def assert_same(run, other):
    for name in ("trades", "equity", "decisions"):
        assert getattr(run, name).equals(getattr(other, name))
    assert (run.funnel, run.warnings, run.recipe) == (other.funnel, other.warnings, other.recipe)
    assert run.figures["signal_quality"] == pytest.approx(other.figures["signal_quality"])


@pytest.mark.parametrize("seed", range(40))
def test_the_run_agrees_with_a_row_by_row_reference(seed):
    rows, run = case(seed)
    trades, equity = reference.backtest(random_rules(seed), rows)
    assert run.trades.select("symbol", "entry_time", "exit_time", "reason").rows() == [trade[:4] for trade in trades]
    assert run.trades["pnl"].to_list() == pytest.approx([trade[4] for trade in trades])
    assert run.equity["equity"].to_list() == pytest.approx(equity)
    views = run.figures["capped_return_pct"], run.figures["carried_return_pct"]
    assert views == pytest.approx(reference.vault_views(equity))
    quality = run.figures["signal_quality"]
    means = quality["passing_pct"], quality["all_pct"], quality["samples"]
    assert means == pytest.approx(reference.signal_quality(random_rules(seed), rows))


def test_the_random_cases_reach_every_outcome():
    runs = [case(seed)[1] for seed in range(40)]
    reasons = {reason for run in runs for reason in run.trades["reason"]}
    assert reasons == {"rotate", "stop_loss", "take_profit", "written_off", "open"}
    assert all(any(run.funnel.get(name) for run in runs) for name in runs[0].funnel)


@each_seed
def test_changing_the_future_changes_nothing_in_the_past(seed):
    rows, run = case(seed)
    now = run.equity["time"][len(run.equity) // 2]
    future = [row | {"token": "a" + row["token"]} for row in random_rows(seed + 100) if row["time"] > now]
    other = run_on([row for row in rows if row["time"] <= now] + future, seed)
    for name in ("equity", "decisions"):
        ours, theirs = getattr(run, name), getattr(other, name)
        assert ours.filter(ours["time"] <= now).equals(theirs.filter(theirs["time"] <= now))


@each_seed
def test_skipping_changes_nothing(seed):
    rows, run = case(seed)
    assert_same(run, run_on(rows, seed, skip=False))


@each_seed
def test_the_order_of_rows_changes_nothing(seed):
    rows, run = case(seed)
    assert_same(run, run_on(Random(seed).sample(rows, len(rows)), seed))


@each_seed
def test_a_period_gives_the_run_of_its_rows_alone(seed):
    rows, _ = case(seed)
    run = run_on(rows, seed, start=at(120), end=at(480))
    alone = run_on([row for row in rows if at(120) <= row["time"] < at(480)], seed)
    assert run.trades.equals(alone.trades)
    assert (run.funnel, run.figures) == (alone.funnel, alone.figures)


@each_seed
def test_equity_stays_finite_and_the_trades_add_up_to_it(seed):
    _, run = case(seed)
    equity = run.equity["equity"].to_numpy()
    assert (np.isfinite(equity) & (equity >= 0)).all()
    assert run.cash + run.trades["pnl"].sum() == pytest.approx(run.final_equity, abs=1e-6)


@each_seed
def test_the_funnel_counts_each_row_once(seed):
    rows, run = case(seed)
    funnel = dict(run.funnel)
    assert funnel.pop("bought") == len(run.trades) <= funnel["eligible"]
    assert funnel.pop("rows_seen") == len(rows) == sum(funnel.values())
    assert min(funnel.values()) >= 0
