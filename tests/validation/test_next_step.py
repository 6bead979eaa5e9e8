"""What to do about a change, and how the answer says so."""

import re
from dataclasses import replace
from datetime import timedelta
from functools import cache

import polars as pl
import pytest

import edgeproof as ep
from edgeproof.notices import Notice
from edgeproof.reports.render.markdown import markdown
from edgeproof.reports.views.comparison import comparison_report
from edgeproof.validation.comparison import decide
from edgeproof.validation.curves import read_curve
from tests.validation.momentum import candles, rules

MARKETS = {"momentum": {}, "flat": {"momentum": 0}, "rising": {"momentum": 0, "drift": 0.003}}


@cache
def run(market="momentum", fee_bps=10, **params):
    return ep.backtest(rules, candles(60, **MARKETS[market]), params=params, fee_bps=fee_bps)


@pytest.mark.parametrize(
    ("current", "fix", "verdict", "steps", "words"),
    [
        ({}, {"follow": True}, "better", "confirm adopt", "chose its trades better"),
        ({"size": 1, "each": 1}, {"follow": True, "size": 0.05}, "better", "confirm adopt", "chose its trades better"),
        ({"follow": True}, {}, "worse", "keep keep", "it did worse"),
        ({}, {"seed": 1}, "undecided", "wait wait", "both lost money"),
        ({}, {}, "undecided", "wait wait", "no difference"),
        ({"fee_bps": 40}, {"fee_bps": 40, "size": 0.05}, "better", "keep keep", "only bets less"),
        (
            {"fee_bps": 0, "seed": 3},
            {"fee_bps": 0, "seed": 3, "size": 0.05},
            "undecided",
            "keep keep",
            "only bets less",
        ),
        ({"follow": True}, {"follow": True, "size": 0.2}, "better", "keep keep", "only bets more"),
        ({"fee_bps": 40}, {"fee_bps": 40, "each": 12}, "better", "keep keep", "trades less often"),
        ({"market": "rising"}, {"market": "rising", "longs": 1}, "better", "keep keep", "worse than buy-and-hold"),
        (
            {"market": "flat", "fee_bps": 40, "each": 2},
            {"market": "flat", "fee_bps": 40, "each": 8, "minutes": 240},
            "better",
            "keep keep",
            "saving is real, but trading nothing would save more",
        ),
        ({"follow": True}, {"follow": True, "fee_bps": 0}, "better", "keep keep", "(fee_bps 0 against 10)"),
    ],
)
def test_the_next_step_in_sample_and_on_unseen_data(current, fix, verdict, steps, words):
    for look, step in zip((None, 1), steps.split(), strict=True):
        [result] = decide(run(**current), [run(**fix)], look=look)
        assert (result.verdict, result.next_step) == (verdict, step)
        assert words in result.answer
        assert len(re.findall(r"\.(?: |$)", result.answer)) == 3
        assert (result.confirm_command is not None) == (step == "confirm")
        assert (result.skill_verdict == "better") == (words == "chose its trades better")
        assert sum(result.gain_parts_pct.values()) == pytest.approx(result.gain_pct)


def test_rules_that_pay_less_on_the_same_terms_are_a_real_gain():
    current = run(follow=True)
    as_if_by_limit_orders = replace(run(follow=True, fee_bps=0), recipe=current.recipe)
    for look, step in ((None, "confirm"), (1, "adopt")):
        [result] = decide(current, [as_if_by_limit_orders], look=look)
        assert (result.verdict, result.skill_verdict, result.next_step) == ("better", "undecided", step)
        assert "keeps a real edge and pays less" in result.answer


@pytest.mark.parametrize(
    ("part", "change"),
    [
        ("settings", {"slippage_bps": 0}),
        ("settings", {"maker_fee_bps": 0}),
        ("params", {"apy_haircut_pct": 0}),
        ("data_hashes", {"AAA funding": "0"}),
    ],
)
def test_a_run_at_other_costs_is_no_step_forward(part, change):
    fix = run(follow=True)
    recipe = replace(fix.recipe, **{part: {**getattr(fix.recipe, part), **change}})
    [result] = ep.compare(run(), replace(fix, recipe=recipe))
    assert (result.verdict, result.next_step, result.warnings[0].code) == ("better", "keep", "costs_differ")


@pytest.mark.parametrize(
    ("symbol", "cash", "codes"), [("AAA", 1000, []), ("BBB", 1000, ["markets_differ"]), ("AAA", 100, ["cash_differs"])]
)
def test_a_run_on_another_market_or_with_other_cash_gets_a_warning(symbol, cash, codes):
    current = ep.backtest(rules, candles(40, symbol="AAA"))
    fix = ep.backtest(rules, candles(40, symbol=symbol), params={"follow": True}, cash=cash)
    for baseline, expected in ((current, codes), ("hold", [])):
        assert [each.code for each in ep.compare(baseline, fix)[0].warnings if "differ" in each.code] == expected


@pytest.mark.parametrize("side", [0, 1])
def test_an_unreliable_run_is_never_adopted(side):
    runs = [run(), run(follow=True)]
    runs[side] = replace(runs[side], warnings=(Notice("model_unreliable", "All 178 calls failed."),))
    [result] = decide(runs[0], runs[1:], look=1)
    assert (result.verdict, result.next_step, result.warnings[0].code) == ("better", "keep", "model_unreliable")
    assert "All 178 calls failed." in result.answer
    assert result.warnings[0].startswith(("The current version", "The new version")[side])


@pytest.mark.parametrize(
    ("code", "fix", "step"),
    [
        ("unchecked_signals", {"seed": 1}, "wait"),
        ("unchecked_signals", {"follow": True}, "keep"),
        ("model_unreliable", {"seed": 1}, "keep"),
    ],
)
def test_unchecked_signals_rule_out_only_a_step_forward(code, fix, step):
    [result] = ep.compare(run(), replace(run(**fix), warnings=(Notice(code, "Beware."),)))
    assert (result.next_step, result.warnings[0].code) == (step, code)


def test_the_answer_says_when_one_side_trades_much_less():
    [result] = ep.compare(run(), run(each=12))
    assert f"with {len(run(each=12).trades)} trades against {len(run().trades)}" in result.answer


def test_a_version_that_still_loses_is_said_to_lose_before_it_is_advised():
    for look, step in ((None, "confirm"), (1, "adopt")):
        [result] = decide(run(fee_bps=80), [run(fee_bps=80, follow=True)], look=look)
        assert (result.next_step, result.return_pct < 0) == (step, True)
        assert result.answer.startswith(f"Both lost money, so not trading did best; if you still trade, {step} the")


def test_the_answer_says_when_a_gain_comes_with_a_much_deeper_fall():
    [result] = ep.compare(run(follow=True), run(follow=True, size=1))
    assert f"its worst fall was {run(follow=True, size=1).max_drawdown_pct:.0f}% against" in result.answer
    assert "worst fall" not in ep.compare(run(), run(follow=True))[0].answer


def test_a_bare_curve_is_never_adopted():
    [result] = decide(run().equity, [run(follow=True).equity], look=1)
    assert (result.verdict, result.next_step, result.gain_parts_pct["market"]) == ("better", "wait", None)


def test_equity_that_moves_only_at_exits_shows_no_skill_and_may_hide_a_loser():
    at_exits = replace(read_curve(run(follow=True), ""), doubts=(Notice("equity_at_exits", "It hides losses."),))
    [result] = decide(run(), [at_exits], look=1)
    assert (result.verdict, result.skill_verdict, result.next_step) == ("better", None, "wait")

    never_closed = at_exits.trades.with_columns(exit_time=pl.when(pl.int_range(pl.len()) != 5).then("exit_time"))
    [result] = decide(run(), [replace(at_exits, trades=never_closed)])
    assert (result.verdict, result.reason.code) == ("undecided", "open_trade_hidden")


def test_a_gain_that_only_the_count_holds_back_is_worth_confirming():
    [result] = ep.compare(run(), run(follow=True), prior_trials=10**9)
    assert (result.next_step, result.confirm_command) == ("confirm", "edgeproof confirm CURRENT FIX --data PATH")
    assert (result.verdict, "luck can make one of" in result.answer) == ("undecided", True)

    [result] = decide(run(), [run(follow=True)], look=10**5)
    assert (result.next_step, result.confirm_command) == ("wait", None)
    assert f"about {result.more_days:,.0f} more days" in result.answer


def test_the_needed_gain_is_where_the_verdict_turns():
    for trials in (0, 10**9):
        [result] = ep.compare(run(), run(follow=True), prior_trials=trials)
        assert (result.gain_pct > result.needed_gain_pct) == (result.verdict == "better") == (trials == 0)


def test_hold_and_cash_are_baselines():
    [result] = ep.compare("cash", run(follow=True))
    assert (result.next_step, result.baseline_return_pct) == ("confirm", 0)
    [result] = ep.compare("hold", run("rising"))
    assert (result.next_step, result.baseline_return_pct) == ("keep", pytest.approx(result.hold_return_pct, rel=0.01))


def test_a_report_shows_a_p_value_only_for_a_gain():
    better, worse = (ep.compare(run(follow=not follow), run(follow=follow)) for follow in (True, False))
    assert "p = " in markdown(comparison_report(better))
    assert "p = " not in markdown(comparison_report(worse))


@pytest.mark.parametrize(("baseline", "other", "step"), [(5, 6, "confirm"), (5, 4, "keep"), ("cash", -1, "keep")])
def test_a_gain_must_hold_under_both_of_a_freqtrade_strategys_fills(baseline, other, step):
    def with_other(made, pct):
        return replace(made, figures={"freqtrade_fills_return_pct": pct})

    current = baseline if baseline == "cash" else with_other(run(), baseline)
    [result] = ep.compare(current, with_other(run(follow=True), other))
    assert (result.next_step, "With freqtrade's fills" in result.answer) == (step, step == "keep")


def imported(made, reason="roi", warnings=(), **params):
    trades = made.trades.with_columns(reason=pl.lit(reason))
    return replace(made, kind="imported", trades=trades, warnings=warnings, recipe=replace(made.recipe, params=params))


@pytest.mark.parametrize(
    ("before", "after", "code"),
    [
        ({"reason": "trailing_stop_loss"}, {"reason": "trailing_stop_loss"}, None),
        (
            {"reason": "trailing_stop_loss"},
            {"reason": "trailing_stop_loss", "trailing_stop_positive": 0.001},
            "trails_differ",
        ),
        ({}, {"reason": "trailing_stop_loss"}, "trails_differ"),
        ({}, {"reason": "trailing_stop_loss", "timeframe_detail": "1m"}, None),
        ({}, {"warnings": (Notice("no_costs", "It paid none."),)}, "costs_differ"),
    ],
)
def test_another_tools_tighter_trail_or_forgotten_fees_are_no_gain(before, after, code):
    [result] = ep.compare(imported(run(), **before), imported(run(follow=True), **after))
    assert [each.code for each in result.warnings if "differ" in each.code] == ([code] if code else [])
    assert (result.next_step, "not a fair comparison" in result.answer) == (
        ("keep", True) if code else ("confirm", False)
    )


def test_the_command_to_confirm_keeps_the_costs_and_the_yardstick():
    fix = run(fee_bps=12.5, follow=True)
    commands = [ep.compare(current, fix)[0].confirm_command for current in (run(fee_bps=12.5), "cash")]
    assert commands == [f"edgeproof confirm {name} FIX --data PATH --fee-bps 12.5" for name in ("CURRENT", "cash")]


@pytest.mark.parametrize(("late_pnl", "step"), [(-100, "keep"), (-1, "confirm")])
def test_losses_after_the_other_lists_last_trade_are_not_passed_over(late_pnl, step):
    def listed(source):
        return source.trades.drop_nulls("exit_time").select("symbol", "entry_time", "exit_time", "pnl")

    old, new = listed(run()), listed(run(follow=True))
    late = new.tail(5).with_columns(pl.col(pl.Datetime) + timedelta(days=9), pnl=float(late_pnl))
    [result] = ep.compare(old, pl.concat([new, late]), cash=1000)
    assert (result.verdict, result.next_step) == ("better", step)
    assert ("With all their trades" in result.answer) == (step == "keep")
