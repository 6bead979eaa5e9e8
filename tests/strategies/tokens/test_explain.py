import pytest
from rich.console import Console

from edgeproof import InputError
from edgeproof.reports.render.terminal import terminal
from edgeproof.reports.views.explanation import explanation_report
from edgeproof.strategies.tokens.explain import explain
from tests.strategies.tokens.helpers import RULES, at, backtest, frame, random_rows, random_rules, row, series

FIRST = [row(0, "a")]


def ask(rows, token, minute, rules=None, **options):
    return explain(RULES | (rules or {}), frame(rows), token, at(minute), **{"gas_usd": 0} | options)


def printed(answer):
    console = Console(width=200, color_system=None)
    with console.capture() as capture:
        console.print(terminal(explanation_report(answer)))
    return " ".join(capture.get().split())


@pytest.mark.parametrize(
    ("rows", "rules", "outcome", "words"),
    [
        (FIRST, {}, "bought", "ranks 1"),
        ([*FIRST, row(5, "a")], {}, "held", "among the first 3"),
        ([*FIRST, row(5, "a", sellable=False)], {}, "held", "cannot be sold"),
        (series("a", "price_usd", [1, 0.5]), {}, "sold", "fell 15%"),
        (series("a", "price_usd", [1, 2]), {}, "sold", "rose 30%"),
        (series("a", "sellable", [True, False, False], every=360), {}, "sold", "written_off"),
        ([*FIRST, row(5, "a"), row(5, "b", 2)], {"hold_while_in_top": 1}, "sold", "ranks 2"),
        ([*FIRST, row(5, "b")], {}, "sold", "stale fill"),
        ([row(0, "a", active=False)], {}, "not_bought", "inactive"),
        ([row(0, "a", active=False), row(5, "b")], {}, "not_bought", "no row"),
        (FIRST, {"filters": {"score": {"min": 2}}}, "not_bought", "fails the filter on score"),
        (FIRST + [row(0, token, 2) for token in "bcdefghij"], {}, "not_bought", "ranks 10, and only the first 9"),
        ([row(0, "a", sellable=False)], {}, "not_bought", "cannot be traded"),
        ([row(0, "a", tax_bps=1000.0)], {}, "not_bought", "19.00%, over the 12%"),
        (series("a", "price_usd", [1, 2, 2]), {"cooldown_minutes": 30}, "not_bought", "30 minutes ago"),
        ([*FIRST, row(0, "b", 2)], {}, "not_bought", "b ranks higher"),
        ([row(0, "b"), row(5, "b"), row(5, "a", 2)], {}, "not_bought", "kept b"),
        (FIRST, {"position_pct": 0.01}, "not_bought", "under $1"),
        ([row(0, "b"), row(5, "b", price_usd=0.0), row(5, "a")], {"position_pct": 100}, "not_bought", "kept b"),
    ],
)
def test_each_outcome_has_its_reason(rows, rules, outcome, words):
    answer = explain(RULES | rules, frame(rows), "a", max(each["time"] for each in rows))
    assert answer.outcome == outcome
    assert words in answer.reason
    assert answer.reason_code == answer.reason.code
    assert ("cannot be traded" in printed(answer)) == any(
        each["token"] == "a" and not each["sellable"] for each in rows
    )


def test_it_shows_each_value_against_its_bound_with_the_rank_and_the_cost():
    rules = {"filters": {"age": {"max": 60}, "chain": {"one_of": ["base"]}, "locked": {"equals": True}}}
    rows = [row(0, "a", age=60.0001, chain="base", locked=None, fee_bps=100.0, note="unused")]
    answer = ask(rows, "a", 0, rules)
    assert answer.row["note"] == "unused"
    for line in (
        "age 60.0001 at most 60 fail",
        "chain base one of base pass",
        "locked unknown equals true fail",
        "Rank by score not ranked",
        "Round trip of $250.00 1.99% at most 12% pass",
    ):
        assert line in printed(answer)


def test_the_held_token_is_not_shown_to_fail_a_limit_that_it_is_exempt_from():
    assert "fail" not in printed(ask([*FIRST, row(5, "a", tax_bps=5000.0)], "a", 5))


@pytest.mark.parametrize(("minute", "outage"), [(14, False), (15, True), (55, True)])
def test_a_time_between_snapshots_means_the_one_before_and_an_outage_is_named(minute, outage):
    answer = ask([row(each, "a") for each in (0, 5, 10, 60)], "a", minute)
    assert (answer.time, "outage" in answer.reason) == (at(10), outage)


@pytest.mark.parametrize("asked", ["base:0xAb", "BASE:0XAB", " 0xab ", "pepe"])
def test_a_token_is_found_by_address_or_ticker(asked):
    rows = [row(0, "base:0xAb", symbol="PEPE"), row(0, "base:0xCd", symbol="base:0xAb")]
    assert ask(rows, asked, 0).token == "base:0xAb"


@pytest.mark.parametrize(
    ("token", "minute", "words"),
    [("PEPE", 0, "any of 2"), ("base:0x13", 0, "Did you mean"), ("?", 0, "not in"), ("base:0x12", 5, "outside")],
)
def test_a_question_without_one_answer_is_refused(token, minute, words):
    with pytest.raises(InputError, match=words):
        ask([row(0, name, symbol="PEPE") for name in ("base:0x12", "bnb:0x34")], token, minute)


@pytest.mark.parametrize("seed", range(4))
def test_it_agrees_with_the_backtest(seed):
    rows, rules = random_rows(seed), random_rules(seed)
    for trade in backtest(rows, rules).trades.drop_nulls("exit_time").tail(2).iter_rows(named=True):
        entry, end = (
            explain(RULES | rules, frame(rows), trade["symbol"], trade[name], gas_usd=0)
            for name in ("entry_time", "exit_time")
        )
        assert (entry.outcome, entry.rank) == ("bought", trade["rank"])
        assert entry.round_trip_cost_pct == pytest.approx(trade["round_trip_cost_pct"])
        assert end.reason.startswith(f"Sold ({trade['reason']})")
