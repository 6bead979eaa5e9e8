from pathlib import Path

import polars as pl
import pytest

import edgeproof as ep
from benchmarks.gate import starter
from edgeproof.market.clock import iso
from edgeproof.trials.ledger import TrialLedger
from tests.validation.momentum import PARAMS, SEAL, candles, rules, seal

DATA = candles(75)


def confirm(data=DATA, params=PARAMS, current=rules, **options):
    return ep.confirm(current, None, data, params=params, home="home", **options)


def test_a_real_fix_is_adopted_on_the_sealed_dates_alone():
    seal()
    for seed in range(3):
        ep.backtest(rules, DATA, params={"seed": seed}, home="home")
    result = confirm()
    assert (result.next_step, result.look, result.trials, result.warnings) == ("adopt", 1, 1, ())
    assert iso(result.start).startswith(SEAL)
    assert result.return_pct == pytest.approx(ep.backtest(rules, DATA, params=PARAMS, start=SEAL).return_pct)


def test_each_new_question_raises_the_bar_and_the_same_one_is_free():
    seal()
    first, other, again = confirm(), confirm(params={"seed": 1}), confirm()
    assert (first.look, other.look, again) == (1, 2, first)
    assert (first.effective_trials, other.effective_trials) == pytest.approx((1.25, 10))
    assert confirm(candles(80)).look == 3
    assert confirm(candles(120)[24 * 90 :]).look == 4


def test_with_no_seal_it_uses_the_dates_after_the_last_trial_and_does_not_use_them_up():
    tried = ep.backtest(rules, DATA, end="2025-02-03", home="home")
    result = confirm()
    assert (result.start, result.next_step, result.trials) == (tried.end, "adopt", 1)
    assert confirm() == result


def test_trials_that_touched_the_sealed_dates_count():
    for seed in range(1, 4):
        ep.backtest(rules, DATA, params={"seed": seed}, home="home")
    seal()
    result = confirm()
    assert (result.trials, [warning.code for warning in result.warnings]) == (4, ["unseen_dates_touched"])
    assert result.effective_trials == pytest.approx(2**3 * 1.25)


@pytest.mark.parametrize(("searched", "declared"), [(11, 0), (2, 9)])
def test_dates_that_were_searched_before_the_seal_confirm_nothing(searched, declared):
    ep.sweep(rules, DATA, {"seed": range(1, searched + 1)}, home="home", workers=1)
    seal()
    result = confirm(prior_trials=declared)
    assert (result.verdict, result.next_step, result.confirm_command) == ("better", "confirm", None)
    assert [warning.code for warning in result.warnings] == ["unseen_dates_searched"]


@pytest.mark.parametrize(
    ("search", "step"),
    [
        (lambda: ep.backtest(rules, DATA, home="home"), "adopt"),
        (lambda: ep.sweep(rules, DATA, {"seed": [0, 1]}, home="home"), "adopt"),
        (lambda: ep.backtest(rules, DATA, params=PARAMS, end=SEAL, home="home"), "adopt"),
        (lambda: ep.backtest(rules, DATA, params=PARAMS, cash=50_000, home="home"), "confirm"),
        (lambda: ep.sweep(rules, DATA, {"follow": [False, True]}, home="home"), "confirm"),
    ],
)
def test_sealing_afterwards_cannot_confirm_a_fix_on_the_dates_that_it_was_chosen_on(search, step):
    search()
    seal()
    result = confirm()
    assert (result.verdict, result.next_step) == ("better", step)
    assert ("fix_already_tried" in [warning.code for warning in result.warnings]) == (step == "confirm")


@pytest.mark.parametrize("sealed", [False, True])
def test_new_symbols_are_weaker_evidence(sealed):
    if sealed:
        seal(at="2025-03-01")
    ep.backtest(rules, DATA, params={"seed": 1}, home="home")
    other = candles(75, seed=1, symbol="BBB")
    result = confirm(pl.concat([DATA, other]), new_symbols=sealed)
    assert (result.verdict, result.next_step, result.trials) == ("better", "confirm", 2)
    assert result.warnings[0].code == "new_symbols"
    alone = ep.backtest(rules, other, params=PARAMS, end="2025-03-01" if sealed else None)
    assert result.return_pct == pytest.approx(alone.return_pct)


def test_another_spelling_of_a_coin_is_no_new_symbol():
    ep.backtest(rules, candles(75, symbol="AAA/USDT"), home="home")
    with pytest.raises(ep.NotEnoughDataError, match="no unseen data"):
        confirm()


def test_a_strategy_can_be_confirmed_against_cash():
    seal()
    result = ep.confirm("cash", rules, DATA, params=PARAMS, home="home")
    assert (result.next_step, result.baseline_return_pct) == ("adopt", 0)
    assert ep.confirm("hold", rules, DATA, params=PARAMS, home="home").look == 2


@pytest.mark.parametrize(
    ("name", "simulate", "params"),
    [
        ("rules.toml", lambda: ep.simulate_launches(2, edge=True), {"stop_loss_pct": 10}),
        ("trend.toml", lambda: ep.simulate_history(40), {"fast_hours": 12}),
    ],
)
def test_every_kind_can_be_confirmed(name, simulate, params):
    current, data = starter(name), simulate()
    whole = ep.backtest(current, data)
    middle = whole.start + (whole.end - whole.start) / 2
    tried = ep.backtest(current, data, end=middle, home="home")
    result = confirm(data, params, current)
    assert (result.start, result.end, result.trials, result.simulated) == (tried.end, whole.end, 1, True)
    assert result.gain_pct != 0


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"params": {}}, ep.InputError, "no fix to confirm"),
        ({"params": {"seed": 0}}, ep.InputError, "changes nothing"),
        ({"params": {"sead": 1}}, ep.InputError, "sead"),
        ({"days": 10}, ep.InputError, "days cannot be set"),
        ({"prior_trials": -1}, ep.InputError, "prior_trials"),
        ({"data": candles(31)}, ep.NotEnoughDataError, "24 of the 48 steps"),
        ({"data": candles(30)}, ep.NotEnoughDataError, "reaches past the seal"),
        ({"new_symbols": True}, ep.NotEnoughDataError, "no new symbols"),
    ],
)
def test_a_question_that_gets_no_answer_costs_no_look(options, error, message):
    seal()
    ep.backtest(rules, DATA, days=3, home="home")
    with pytest.raises(error, match=message):
        confirm(**options)
    with TrialLedger("home") as ledger:
        assert ledger.look("another", 0, 2**60, False) == 1


def test_it_refuses_where_no_date_is_known_to_be_unseen():
    with pytest.raises(ep.InputError, match="no telling which dates are unseen"):
        confirm()
    ep.backtest(rules, DATA, home="home")
    with pytest.raises(ep.NotEnoughDataError, match="Wait for more data"):
        confirm()


@pytest.mark.parametrize(
    "call",
    [
        lambda **options: ep.backtest(rules, DATA, **options),
        lambda **options: ep.sweep(rules, DATA, {"seed": [1, 2]}, workers=1, **options),
        lambda **options: ep.gate(rules, [], DATA, params=PARAMS, window_days=5, **options),
    ],
)
def test_python_without_a_home_warns_when_it_passes_the_seal_of_its_folder(call, monkeypatch):
    def warns(**options):
        return "seal_passed" in [warning.code for warning in call(**options).warnings]

    monkeypatch.setenv("EDGEPROOF_HOME", "home")
    assert not warns()
    seal()
    assert (warns(), warns(end=SEAL), warns(home="home")) == (True, False, False)


def test_a_swept_fix_is_known_though_it_shares_its_name_and_grid_with_the_current_rules():
    code = "import edgeproof as ep\n@ep.array_strategy(minutes=60)\ndef s(candles, lag: int = 1{}):\n    return {}"
    Path("old.py").write_text(code.format("", "candles.close < candles.open"))
    Path("new.py").write_text(code.format(", band: float = 1", "candles.close > band * candles.open"))
    ep.sweep("new.py", DATA, {"lag": [1, 2]}, home="home", workers=1)
    seal()
    result = ep.confirm("old.py", "new.py", DATA, home="home")
    assert result.warnings[0].code == "fix_already_tried"
