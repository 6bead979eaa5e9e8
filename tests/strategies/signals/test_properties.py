"""What holds for any market and any signals."""

from collections import Counter
from functools import cache
from random import Random

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.strategies.signals.helpers import at
from tests.strategies.signals.mixed import RUINED, MixedWithRules
from tests.strategies.signals.scenarios import LAST, Scenario, random_rows

PLAIN = [Scenario(form, seed) for form in ("call", "array") for seed in range(18)]
MIXED = [MixedWithRules(form, seed) for form in ("call", "array") for seed in range(18)]
SCENARIOS = PLAIN + MIXED + [MixedWithRules("call", seed) for seed in RUINED]
OUTCOMES = (
    "warming_up", "waited", "invalid", "rejected", "no_slot", "cancelled", "failed", "traded", "added", "pending",
)  # fmt: skip
for_any_scenario = pytest.mark.parametrize("scenario", SCENARIOS, ids=str)


def listen(scenario, markets=None, **options):
    events = []
    run = scenario.run(markets, on_event=events.append, **options)
    assert [event.time for event in events] == sorted(event.time for event in events)
    return run, [event for event in events if event.type != "progress"]


usual = cache(listen)


def assert_same_run(run, other):
    for name in ("trades", "equity", "decisions"):
        assert_frame_equal(getattr(run, name), getattr(other, name), check_exact=True)
    for name, table in run.tables.items():
        assert_frame_equal(table.rows, other.tables[name].rows, check_exact=True)
    for name in ("funnel", "figures", "warnings", "time_in_position_pct", "coverage_pct"):
        assert getattr(run, name) == getattr(other, name)


def test_the_scenarios_reach_every_outcome():
    runs = [usual(scenario)[0] for scenario in SCENARIOS]
    reasons = {reason for run in runs for reason in run.trades["reason"]}
    assert reasons == {
        "stop_loss",
        "take_profit",
        "time_expired",
        "exit",
        "tired",
        "scale_out",
        "liquidated",
        "wiped_out",
        "open",
    }
    assert all(any(run.funnel.get(outcome) for run in runs) for outcome in OUTCOMES)
    assert {"market", "limit", "breakout", "add"} <= {reason for run in runs for reason in run.decisions["reason"]}


@for_any_scenario
def test_changing_the_future_changes_nothing_in_the_past(scenario):
    random = Random(scenario.seed)
    cut = random.randint(-20, 100)
    markets = {
        symbol: [row for row in rows if row[0] < cut] + random_rows(random, cut + random.randint(0, 6), LAST)
        for symbol, rows in scenario.markets().items()
    }

    def past(run, events):
        # A fill stamped at the cut belongs to the first changed candle. A signal stamped there does not.
        asked = ("signal", "scheduled", "rejected", "error")
        return (
            run.equity.filter(pl.col("time") <= at(cut)).rows(),
            run.trades.filter(pl.col("exit_time") < at(cut)).rows(),
            run.decisions.filter(pl.col("time") < at(cut)).rows(),
            [e for e in events if e.time < at(cut) or (e.time == at(cut) and e.type in asked)],
        )

    assert past(*listen(scenario, markets)) == past(*usual(scenario))


@for_any_scenario
def test_neither_skipping_nor_listening_changes_the_run(scenario):
    run, events = usual(scenario)
    stepped, stepped_events = listen(scenario, skip=False)
    assert events == stepped_events
    for other in (stepped, scenario.run(), scenario.run(skip=False)):
        assert_same_run(run, other)


@for_any_scenario
def test_skipping_changes_nothing_in_a_chosen_period(scenario):
    period = {"start": at(-33 + scenario.seed % 18), "end": at(90 + scenario.seed % 18)}
    assert_same_run(scenario.run(**period), scenario.run(**period, skip=False))


@for_any_scenario
def test_pnl_adds_up_to_the_change_in_equity(scenario):
    run, events = usual(scenario)
    assert run.trades["pnl"].sum() == pytest.approx(run.final_equity - 1000, abs=1e-8)
    closed = run.trades.filter(pl.col("reason") != "open")["pnl"]
    assert sorted(event.pnl for event in events if event.type == "closed") == pytest.approx(sorted(closed))


@for_any_scenario
def test_the_funnel_accounts_for_every_call_and_agrees_with_the_events(scenario):
    run, events = usual(scenario)
    funnel, told = Counter(run.funnel), Counter(event.type for event in events)
    assert funnel["asked"] == sum(funnel[outcome] for outcome in OUTCOMES)
    assert funnel["traded"] == len(run.trades) == told["opened"]
    assert funnel["invalid"] + funnel["rejected"] == told["rejected"]
    assert funnel["added"] + funnel["scaled_in"] == run.trades["entries"].sum() - len(run.trades) == told["added"]
    # The orders of a ladder were never asked for, so they are not among the funnel's outcomes.
    ladder_orders = run.decisions["detail"].str.starts_with("scale-in order").sum()
    assert (funnel["cancelled"] + ladder_orders, funnel["failed"]) == (told["cancelled"], told["error"])


@for_any_scenario
def test_scaling_prices_changes_no_percentage(scenario):
    # Without a price step, since a level halfway between two steps may round either way.
    run, tiny = scenario.run(price_step=None), scenario.run(scale=1e-9, price_step=None)
    columns = ["entry_time", "exit_time", "reason", "return_pct", "best_pct", "worst_pct", "ambiguous"]
    assert_frame_equal(run.trades[columns], tiny.trades[columns], rel_tol=1e-9, abs_tol=1e-9)
    assert_frame_equal(run.equity, tiny.equity, rel_tol=1e-9)
    assert_frame_equal(run.tables["partial_levels"].rows, tiny.tables["partial_levels"].rows)
    assert run.funnel == tiny.funnel
    assert run.benchmark_return_pct == pytest.approx(tiny.benchmark_return_pct)


@pytest.mark.parametrize("scenario", [scenario for scenario in SCENARIOS if scenario.seed % 3], ids=str)
def test_the_order_of_the_symbols_changes_nothing(scenario):
    markets = dict(reversed(scenario.markets().items()))
    assert_same_run(scenario.run(markets), usual(scenario)[0])
