"""What one snapshot makes the trader do. Trading is free here unless a case says otherwise."""

import math

import pytest

from tests.strategies.tokens.helpers import backtest, row, series, story

UNTRADABLE = [
    {"sellable": False},
    *({"price_usd": value} for value in (0.0, None, -1.0, math.nan, math.inf)),
    *({"depth_usd": value} for value in (0.0, -1.0, math.nan, math.inf)),
]


def bought(rows, rules=None, **options):
    return [token for token, *_ in story(backtest(rows, rules, **options))]


@pytest.mark.parametrize(
    ("scores", "order", "first"),
    [
        ({"a": 1, "b": 2}, "desc", "b"),
        ({"a": 2, "b": 1}, "asc", "b"),
        ({"b": 1, "a": 1}, "desc", "a"),
        ({"b": 1, "a": 1}, "asc", "a"),
        (dict.fromkeys("zyxwvutsrqpo", 1), "desc", "o"),
        ({"a": None, "b": -5}, "desc", "b"),
        ({"a": None, "b": 5}, "asc", "b"),
        ({"a": math.inf, "b": math.nan, "c": 0}, "desc", "c"),
        (dict.fromkeys("zyxwvutsrqpo"), "desc", "o"),
    ],
)
def test_the_best_is_bought_with_ties_by_token_and_unknown_last(scores, order, first):
    assert bought([row(0, token, score) for token, score in scores.items()], {"rank_order": order}) == [first]


@pytest.mark.parametrize(
    ("bound", "passing", "failing"),
    [
        ({"min": 0}, 0.0, -1e-9),
        ({"max": 0.3}, 0.3, 0.30001),
        ({"min": 2, "max": 2}, 2, 3),
        ({"equals": 0}, 0, 1),
        ({"one_of": [1, 3]}, 3, 2),
        ({"min": 2, "one_of": [1, 3]}, 3, 1),
        ({"equals": False}, False, True),
        ({"equals": "base"}, "base", "Base"),
        ({"one_of": ["absent", "bnb", "zzz"]}, "bnb", "base"),
    ],
)
def test_bounds_are_inclusive_and_unknown_fails(bound, passing, failing):
    rows = [row(0, "unknown", 3, x=None), row(0, "fails", 2, x=failing), row(0, "passes", 1, x=passing)]
    run = backtest(rows, {"filters": {"x": bound}})
    assert (story(run)[0][0], run.funnel["failed_x"]) == ("passes", 2)


@pytest.mark.parametrize(
    ("top", "blocked", "reached"), [(3, 8, True), (3, 9, False), (4, 9, False), (5, 10, True), (5, 11, False)]
)
def test_the_shortlist_is_not_refilled(top, blocked, reached):
    rows = [row(0, f"trap{number}", 2, sellable=False) for number in range(blocked)] + [row(0, "good")]
    assert bought(rows, {"hold_while_in_top": top}) == ["good"] * reached


@pytest.mark.parametrize("fault", UNTRADABLE, ids=str)
def test_an_untradable_token_is_not_bought_and_a_holding_of_it_is_kept_at_nothing(fault):
    assert bought([row(0, "a", 2, **fault), row(0, "b")]) == ["b"]
    run = backtest([row(0, "a"), row(5, "a", **fault), row(5, "b", 2), row(10, "a")])
    assert story(run) == [("a", 0, None, "open")]
    assert run.equity["equity"].to_list() == pytest.approx([1000, 750, 1000])


@pytest.mark.parametrize(("most", "first"), [(19, "dear"), (18.99, "cheap")])
def test_a_round_trip_may_cost_the_maximum_and_no_more(most, first):
    rows = [row(0, "dear", 2, tax_bps=1000.0, depth_usd=1e30), row(0, "cheap")]
    assert bought(rows, {"max_round_trip_cost_pct": most}) == [first]


def test_the_round_trip_is_priced_at_the_size_of_the_purchase():
    rows = [row(0, "a", depth_usd=8000.0)]
    assert (bought(rows, cash=1000), bought(rows, cash=10_000)) == (["a"], [])


def test_the_held_token_is_exempt_from_the_cost_limit():
    assert story(backtest([row(0, "a"), row(5, "a", tax_bps=5000.0), row(5, "b", 0)])) == [("a", 0, None, "open")]


@pytest.mark.parametrize("entry", [1.0, 0.07, 3e-9])
@pytest.mark.parametrize(
    ("move", "reason"), [(0.85, "stop_loss"), (0.8501, "open"), (1.2999, "open"), (1.3, "take_profit")]
)
def test_exits_compare_quotes_and_include_equality(entry, move, reason):
    prices = [entry, float(f"{entry * move:.10g}")]
    assert story(backtest(series("a", "price_usd", prices, fee_bps=300.0)))[0][3] == reason


@pytest.mark.parametrize(("price", "reason"), [(0.5, "stop_loss"), (2.0, "take_profit"), (1.0, "rotate")])
def test_a_stop_or_target_comes_before_rotation_and_fills_at_the_snapshot(price, reason):
    run = backtest([row(0, "a"), row(5, "a", price_usd=price), row(5, "b", 2)], {"hold_while_in_top": 1})
    assert story(run) == [("a", 0, 5, reason), ("b", 5, None, "open")]
    assert run.final_equity == pytest.approx(750 + 250 * price)
    assert run.trades["stake_usd"][1] == pytest.approx(run.final_equity / 4)


@pytest.mark.parametrize(
    ("rival", "reason"), [({}, "rotate"), ({"sellable": False}, "open"), ({"tax_bps": 5000.0}, "open")]
)
def test_only_tokens_that_remain_can_push_the_holding_out(rival, reason):
    rows = [row(0, "a"), row(5, "a"), row(5, "b", 3), row(5, "c", 2, **rival)]
    assert story(backtest(rows, {"hold_while_in_top": 2}))[0][3] == reason


@pytest.mark.parametrize(("cooldown", "again"), [(0, 10), (4, 10), (5, 15), (10, 20)])
def test_a_sold_token_waits_out_its_cooldown_and_at_least_one_step(cooldown, again):
    run = backtest(series("a", "price_usd", [1, 2, 2, 2, 2]), {"cooldown_minutes": cooldown})
    assert story(run) == [("a", 0, 5, "take_profit"), ("a", again, None, "open")]


@pytest.mark.parametrize(
    ("sellable_by_hour", "options", "hour"),
    [
        ("ynnnnnnnn", {}, 7),
        ("ynnnnnn", {}, None),
        ("ynnnynnnnnnn", {}, 11),
        ("ynnnnnny", {}, None),
        ("yn------", {}, 7),
        ("ynnn", {"write_off_hours": 2}, 3),
    ],
)
def test_six_unbroken_untradable_hours_write_a_token_off(sellable_by_hour, options, hour):
    rows = [
        row(60 * step, "other", active=False) if mark == "-" else row(60 * step, "a", sellable=mark == "y")
        for step, mark in enumerate(sellable_by_hour)
    ]
    run = backtest(rows, **options)
    assert story(run) == [("a", 0, 60 * hour, "written_off") if hour else ("a", 0, None, "open")]
    assert run.final_equity == pytest.approx(1000 if sellable_by_hour[-1] == "y" else 750)
    assert run.figures["stale_fills"] == 0


@pytest.mark.parametrize(("haircut", "proceeds"), [(0, 275), (40, 165), (100, 0)])
def test_a_vanished_token_is_sold_at_its_last_row_less_the_haircut(haircut, proceeds):
    run = backtest([*series("a", "price_usd", [1, 1.1]), row(10, "b")], {"stale_haircut_pct": haircut})
    assert story(run)[0] == ("a", 0, 10, "rotate")
    assert run.equity["equity"].to_list() == pytest.approx([1000, 1025, 750 + proceeds])
    assert (run.figures["stale_fills"], run.trades["stale_fill"].to_list()) == (1, [True, False])
    assert any("Stale fills: 1" in warning for warning in run.warnings)


def test_an_inactive_row_prices_a_holding_but_is_never_a_candidate():
    rows = [row(0, "a"), *(row(minute, "a", price_usd=0.9, active=False) for minute in (5, 10))]
    run = backtest(rows, {"stale_haircut_pct": 50})
    assert story(run) == [("a", 0, 5, "rotate")]
    assert (run.final_equity, run.figures["stale_fills"], run.funnel["inactive"]) == (pytest.approx(975), 0, 2)


def test_nothing_happens_in_an_outage_and_coverage_falls():
    run = backtest([row(minute, "a") for minute in (0, 5, 10, 40, 45)])
    assert story(run) == [("a", 0, None, "open")]
    assert (len(run.equity), run.coverage_pct, run.time_in_position_pct) == (5, 50, 100)


@pytest.mark.parametrize(("cash", "purchases"), [(4, 1), (3.99, 0)])
def test_nothing_under_a_dollar_is_bought(cash, purchases):
    assert len(bought([row(0, "a")], cash=cash)) == purchases


def test_a_vault_that_lost_everything_stays_at_zero():
    rows = [row(0, "a", 2), *(row(60 * hour, "a", 2, price_usd=0.0) for hour in range(1, 9)), row(480, "b")]
    run = backtest(rows, {"position_pct": 100})
    assert story(run) == [("a", 0, 420, "written_off")]
    assert (run.final_equity, run.max_drawdown_pct) == (0, 100)


def test_a_pool_of_dust_is_worth_nothing():
    assert backtest(series("a", "depth_usd", [1e15, 1e-320])).final_equity == 750
