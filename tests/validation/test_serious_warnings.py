import json
import re
from dataclasses import replace
from pathlib import Path

import pytest

import edgeproof as ep
from edgeproof.notices import Notice
from edgeproof.validation.curves import read_curve
from edgeproof.validation.doubts import SERIOUS

CANDLES = ep.simulate_candles(10, interval="1h")
RISES = ep.array_strategy(lambda candles: candles.close > candles.open, minutes=60)


@pytest.fixture(scope="module")
def run():
    return ep.backtest(RISES, CANDLES)


def codes(notices):
    return [notice.code for notice in notices]


def test_every_serious_code_is_a_documented_one():
    assert set(re.findall(r"`(\w+)`", Path(__file__).parents[2].joinpath("docs/warnings.md").read_text())) > SERIOUS


@pytest.mark.parametrize(
    ("changes", "serious", "unreliable"),
    [
        ({"warnings": (Notice("few_trades", "Few."),)}, [], []),
        ({"warnings": (Notice("low_coverage", "Gaps."),), "coverage_pct": 90}, ["low_coverage"], []),
        ({"warnings": (), "coverage_pct": 40}, ["mostly_no_data"], ["mostly_no_data"]),
        ({"warnings": (), "funnel": {"asked": 100, "failed": 5}}, [], []),
        ({"warnings": (), "funnel": {"asked": 100, "failed": 6}}, ["often_failed"], ["often_failed"]),
        ({"warnings": (Notice("model_unreliable", "Failed."),)}, ["model_unreliable"], ["model_unreliable"]),
    ],
)
def test_doubts_are_the_same_in_memory_and_from_a_folder(run, changes, serious, unreliable):
    ep.save(doubted := replace(run, **changes), "run")
    for source in (doubted, "run", "run/equity.parquet"):
        curve = read_curve(source, "")
        assert (codes(curve.doubts), codes(curve.unreliable)) == (serious, unreliable)


def test_a_filter_whose_checks_all_failed_is_not_adopted(run):
    blocked = ep.backtest(RISES, CANDLES, entry_gate=ep.AiFilter(gate=lambda payload: 1 / 0))
    [result] = ep.compare(run, blocked)
    assert (result.verdict, result.next_step) == ("better", "keep")
    assert "filter_unreliable" in codes(result.warnings)


def test_a_folder_without_warning_codes_is_doubted_by_its_figures(run):
    ep.save(run, "run")
    document = json.loads(Path("run/run.json").read_text()) | {"coverage_pct": 80, "model": {"reliable": False}}
    del document["warning_codes"]
    Path("run/run.json").write_text(json.dumps(document))
    assert codes(read_curve("run", "").doubts) == ["model_unreliable", "low_coverage"]


def test_a_verdict_on_lending_says_once_which_risks_the_backtest_left_out():
    history = ep.simulate_history(20)
    runs = [ep.backtest({"kind": "yield", "pools_held": count}, history) for count in (1, 3)]
    for baseline in ("cash", runs[0]):
        [result] = ep.compare(baseline, runs[1])
        assert codes(result.warnings).count("pools_never_fail") == 1
