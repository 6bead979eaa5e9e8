"""Which trials count against a verdict, and what they cost."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import edgeproof as ep
from benchmarks.comparison import curves, student
from benchmarks.verdicts import drawn, drawn_searches
from edgeproof.market.clock import DAY
from edgeproof.trials.ledger import TrialLedger
from edgeproof.validation.comparison import decide
from edgeproof.validation.statistics.multiplicity import effective_trials
from edgeproof.validation.statistics.pairing import pair
from edgeproof.validation.statistics.significance import share_of_look, student_tail
from edgeproof.validation.verdict.family import Family, trial_of
from tests.validation.momentum import candles, rules

NOISE = 0.001 * np.random.default_rng(0).standard_normal((103, 1152))
BASE, GAIN, OTHERS = NOISE[0], NOISE[1], NOISE[3:]
COPIES = [drawn(BASE + GAIN + 0.1 * own) for own in OTHERS]


def judged(trials, candidate=COPIES[0], **options):
    with TrialLedger(None) as ledger:
        ledger.record_all(trials)
        return decide(drawn(BASE), [candidate], home=ledger, **options)[0]


@pytest.mark.parametrize(("distinct", "copies"), [(1, 200), (5, 40), (30, 1), (400, 2)])
def test_exact_copies_cost_as_much_as_the_distinct_trials(distinct, copies):
    gains = np.tile(np.random.default_rng(1).standard_normal((distinct, 24)), (copies, 1))
    assert 0.85 * distinct <= effective_trials(gains, seed=0) <= 1.25 * distinct


def test_the_effective_number_keeps_the_best_of_related_trials_to_five_percent():
    rng, hits = np.random.default_rng(2), 0
    for _ in range(500):
        gains = rng.standard_normal((20, 24)) + 2 * rng.standard_normal(24)
        best = (24**0.5 * gains.mean(axis=1) / gains.std(axis=1, ddof=1)).max()
        hits += student_tail(best, 23) * effective_trials(gains, seed=0) < 0.05
    assert 15 <= hits <= 32


def test_near_copies_cost_little_and_declared_trials_one_each():
    near = judged([trial_of(curve) for curve in COPIES])
    assert (near.trials, near.effective_trials <= 3) == (100, True)
    assert judged([trial_of(curve) for curve in COPIES], prior_trials=7).effective_trials == near.effective_trials + 7
    assert judged([trial_of(drawn(BASE + own)) for own in OTHERS]).effective_trials > 90


@pytest.mark.parametrize(
    "changed",
    [
        lambda trial: replace(trial, step=None, growth=None),
        lambda trial: trial.with_equity(COPIES[0].times, COPIES[0].equity, 1.0, finest=4 * DAY),
    ],
    ids=["no returns", "too coarse"],
)
def test_trials_whose_likeness_is_unknown_cost_one_each(changed):
    assert judged([changed(trial_of(curve)) for curve in COPIES[1:]]).effective_trials == 100


def test_trials_on_part_of_the_period_do_not_seem_alike_for_being_absent():
    assert judged([trial_of(drawn((BASE + own)[:200])) for own in OTHERS]).effective_trials > 90


def test_trials_that_share_a_size_are_still_many_for_the_test_of_skill():
    baseline, halved = drawn(BASE), [drawn(0.5 * BASE + 0.05 * own) for own in OTHERS]
    with TrialLedger(None) as ledger:
        cost = Family(ledger, halved, 0, None, 0).cost(baseline, halved[0], pair(baseline, halved[0]))
    assert (cost.whole <= 3, cost.skill > 90) == (True, True)


def test_an_edge_among_near_copies_is_found_more_often_than_by_bonferroni():
    counted, _, declared = zip(*drawn_searches(200, 20, likeness=0.95, edge=3), strict=True)
    found, by_bonferroni = (sum(each.verdict == "better" for each in results) for results in (counted, declared))
    assert found >= by_bonferroni + 5


def test_the_shares_of_all_looks_add_up_to_one():
    assert 0.9999 < sum(map(share_of_look, range(1, 10_000))) <= 1


def test_curves_that_are_compared_one_at_a_time_add_up():
    baseline, *others = curves(student, np.random.default_rng(0), 3)
    assert [ep.compare(baseline, other, home="home")[0].trials for other in (*others, others[0])] == [1, 2, 3, 3]


def test_without_a_home_nothing_is_written_and_the_answer_says_so():
    [result] = ep.compare(*curves(student, np.random.default_rng(0), 1, edge=6))
    assert (result.trials_counted, list(Path().iterdir())) == (False, [])
    assert "trials were not counted" in result.answer


def test_a_backtest_counts_once_however_it_is_given():
    runs = [ep.backtest(rules, candles(10), params={"seed": seed}, home="home") for seed in range(4)]
    ep.backtest(rules, candles(20), start="2025-01-12", home="home")
    ep.save(runs[1], "run")
    for candidate in (runs[1], "run", "run/equity.parquet", runs[2]):
        [result] = ep.compare(runs[0], candidate, home="home")
        assert (result.trials, result.trials_counted) == (3, True)
