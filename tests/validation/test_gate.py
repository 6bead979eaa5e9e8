"""Which fixes are valid, which pass, and which is the best."""

import json

import pytest

import edgeproof as ep
from edgeproof.reports.documents.gate import gate_document
from edgeproof.validation.gate.checks import CHECKS
from tests.validation.gate_cases import (
    DIP,
    GOOD_FIX,
    RULES,
    failed,
    gate,
    holding,
    launches,
    paths,
    with_params,
    written,
)

DATA = launches()
STEADY = {10: 1.01, 30: 1.02, 60: 1.03, 90: 1.04}


def fault(fix):
    assert not fix.passed
    assert (fix.figures, fix.evidence, failed(fix)) == (None, None, list(CHECKS))
    return fix.checks["valid"].value


INVALID = [
    ({}, "`kind` is missing"),
    (17, "is not a strategy"),
    (RULES | {"stop_los_pct": 5}, "Did you mean 'stop_loss_pct'"),
    (RULES | {"stop_loss_pct": "tight"}, "'tight' is not allowed"),
    (RULES | {"stop_loss_pct": 100.1}, "less than or equal to 100"),
    (RULES | {"stop_loss_pct": float("nan")}, "finite"),
    (RULES | {"filters": {"quality": {"min": 9, "max": 1}}}, "above max"),
    ({"kind": "dca"}, "kind dca"),
    (RULES | {"cooldown_minutes": 5}, "cooldown_minutes, which is locked"),
    (RULES | {"filters": {"noise": {"max": 0.5}}}, "filters.noise.max, which is locked"),
    (RULES | {"stale_haircut_pct": 1}, "stale_haircut_pct, which is locked"),
    (RULES | {"gas_usd": 0}, "unknown field 'gas_usd'"),
    (RULES, "changes nothing"),
    (RULES | {"stop_loss_pct": 15.0, "rank_by": "Score"}, "changes nothing"),
    (RULES | {"rank_by": "qualty"}, "Did you mean 'quality'"),
    (RULES | {"filters": {"quality": {"equals": "high"}}}, "holds numbers"),
]


@pytest.fixture(scope="module")
def all_invalid_and_one_good():
    fixes = [*(rules for rules, _ in INVALID), GOOD_FIX]
    return gate(RULES, fixes, DATA, locked=["cooldown_minutes", "filters.noise"])


@pytest.mark.parametrize(("at", "reason"), list(enumerate(reason for _, reason in INVALID)))
def test_an_invalid_fix_fails_alone_with_its_reason(at, reason, all_invalid_and_one_good):
    assert reason in fault(all_invalid_and_one_good.fixes[at])
    assert all_invalid_and_one_good.best == len(INVALID)


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [
        ("fix.toml", "kind = ", "cannot be read as TOML"),
        ("fix.py", "def (", "SyntaxError"),
        ("fix.py", "1 / 0", "ZeroDivisionError"),
        ("fix.py", "", "no strategy here"),
        ("fix.py", DIP.replace("fails: bool = False", "fails: bool = True"), "broken on purpose"),
        ("fix.py", DIP.replace("target_pct: float = 1.0", "target_pct: float"), "needs a value"),
        ("fix.py", DIP.replace("if fails:", "if market.candles('1d', 99) is None:"), "never finished warming up"),
        ("fix.py", DIP, "changes nothing"),
    ],
    ids=lambda text: text[:20],
)
def test_a_broken_file_is_a_failed_fix(name, text, reason, tmp_path):
    current, fix = written(tmp_path, "dip.py", DIP), written(tmp_path, name, text)
    assert reason in fault(gate(current, [fix], ep.simulate_candles(4, interval="1h"), window_days=1).fixes[0])


def test_a_fix_cannot_earn_more_by_trusting_the_quoted_yield():
    result = gate({"kind": "lp"}, [{"kind": "lp", "apy_haircut_pct": 0}], ep.simulate_history(45), window_days=1)
    assert "apy_haircut_pct, which is locked" in fault(result.fixes[0])


def test_locked_code_leaves_the_parameters_free(tmp_path):
    current, edited = written(tmp_path, "dip.py", DIP), written(tmp_path, "new.py", DIP.replace("long", "short"))
    fixes, candles = [edited, with_params(current, stop_pct=1)], ep.simulate_candles(4, interval="1h")
    new_code, new_stop = gate(current, fixes, candles, window_days=1, locked=["code"]).fixes
    assert "code, which is locked" in fault(new_code)
    assert new_stop.changes == {"stop_pct": (0.5, 1)}


@pytest.mark.parametrize("lock", ["filters", "filters.quality", "filters.Quality", "filters.quality.min"])
def test_a_lock_holds_what_is_under_it_even_against_removal(lock):
    assert "locked" in fault(gate(GOOD_FIX, [RULES], DATA, locked=[lock], window_days=0.25).fixes[0])


@pytest.mark.parametrize("lock", ["stop_los_pct", "stop_loss_pct.min", "filters.", "filters.quality.minimum"])
def test_a_lock_that_would_hold_nothing_is_refused(lock):
    with pytest.raises(ep.InputError, match="lock: "):
        gate(RULES, [GOOD_FIX], DATA, locked=[lock])


@pytest.mark.parametrize("option", [{"policy": "strcit"}, {"window_days": 0}, {"margin_pct": -1}, {"entry_gate": 1}])
def test_a_bad_setting_is_refused(option):
    with pytest.raises(ep.InputError, match=next(iter(option))):
        gate(RULES, [GOOD_FIX], DATA, **option)


@pytest.mark.parametrize(
    ("fixes", "best"),
    [
        ([holding("steady"), holding("higher")], 1),
        ([holding("dips"), holding("steady")], 1),
        ([holding("steady", cooldown_minutes=1), holding("steady")], 1),
        ([holding("lucky"), holding("dips")], 1),
        ([holding("steady"), holding("steady")], 0),
        ([holding("lucky")], None),
    ],
)
def test_the_best_passes_then_earns_most_then_falls_least_then_changes_least(fixes, best):
    dips, higher = STEADY | {40: 1.015}, STEADY | {40: 1.012, 90: 1.05}
    data = paths(flat={}, steady=STEADY, dips=dips, higher=higher, lucky={50: 3.0})
    assert gate(holding("flat"), fixes, data, must_trade=False).best == best


@pytest.mark.parametrize(("policy", "passed"), [("standard", True), ("strict", False)])
def test_only_the_strict_policy_refuses_weak_evidence(policy, passed):
    result = gate(holding("flat"), [holding("steady")], paths(flat={}, steady=STEADY), must_trade=False, policy=policy)
    (fix,) = result.fixes
    assert (fix.passed_checks, fix.evidence.verdict, fix.passed) == (True, "undecided", passed)


def test_the_strict_policy_needs_the_checks_as_well_as_the_verdict():
    assert gate(RULES, [GOOD_FIX], DATA, policy="strict").best == 0
    (fix,) = gate(RULES, [GOOD_FIX], DATA, policy="strict", margin_pct=1000).fixes
    assert (fix.evidence.verdict, failed(fix), fix.passed) == ("better", ["margin"], False)


def test_a_fix_that_is_wiped_out_fails_with_figures():
    data = paths(flat={}, rug={30: 0.0})
    (fix,) = gate(holding("flat"), [holding("rug")], data).fixes
    assert (fix.passed, fix.figures.return_pct, fix.figures.max_drawdown_pct) == (False, -100, 100)
    assert fix.evidence.gain_at_doubled_costs_pct == pytest.approx(-100)


def test_the_document_is_plain_json_with_null_figures_for_an_invalid_fix():
    document = json.loads(json.dumps(gate_document(gate(RULES, [RULES, GOOD_FIX], DATA)), allow_nan=False))
    invalid, good = document["fixes"]
    assert (document["best"], invalid["passed"], good["passed"], invalid["evidence"]) == (1, False, True, None)
    for key in ("return_pct", "window_returns_pct", "max_drawdown_pct", "closed_trades"):
        assert invalid[key] is None
        assert None not in (good[key], document["current"][key])
    for fix in (invalid, good):
        assert {name: list(check) for name, check in fix["checks"].items()} == {
            name: ["passed", "value", "bar"] for name in CHECKS
        }
