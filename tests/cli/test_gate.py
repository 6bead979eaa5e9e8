import json
import shutil
from pathlib import Path

import polars as pl
import pytest
from markupsafe import escape
from rich.console import Console

from edgeproof.cli.init import STARTERS
from edgeproof.market.simulation.history import simulated_parquet
from edgeproof.market.simulation.launches import simulate_launches
from edgeproof.reports.render.html import html_page
from edgeproof.reports.render.terminal import terminal
from edgeproof.reports.views.gate import checks_table, gate_chart, gate_report
from edgeproof.reports.wording import plain
from tests.reports.test_untrusted_text import TEXTS, has_controls

RULES = (STARTERS / "rules.toml").read_text()
FIGURES = {"return_pct", "window_returns_pct", "max_drawdown_pct", "closed_trades"}
CHECKS = ["valid", "profitable", "still_trading", "windows", "margin", "drawdown", "return_per_drawdown"]
DATA = "--data launches.parquet"


@pytest.fixture(scope="session")
def launches(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "launches.parquet"
    # A twentieth of the usual rows is enough to show the planted edge.
    rows = simulate_launches(edge=True, launches_per_hour=20).filter(pl.col("time").dt.minute() % 30 == 0)
    path.write_bytes(simulated_parquet(rows))
    return path


@pytest.fixture(autouse=True)
def _files(_isolated, launches):
    shutil.copy(launches, ".")
    Path("rules.toml").write_text(RULES)
    Path("good.toml").write_text(RULES + "smart_money_pct = { min = 37 }\n")
    Path("poor.toml").write_text(RULES + "smart_money_pct = { max = 20 }\n")
    Path("broken.toml").write_text(RULES.replace("position_pct = 10", "position_pct = 1000"))


def in_order(text, *parts):
    places = [" ".join(text.split()).index(part) for part in parts]
    return places == sorted(places)


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("poor.toml good.toml", 0),
        ("poor.toml", 1),
        ("broken.toml", 1),
        ("rules.toml", 1),
        ("good.toml --margin-pct 999", 1),
        ("good.toml --lock filters", 1),
        ("good.toml --policy strict --prior-trials 1000000", 1),
        ("missing.toml", 2),
        ("good.toml --lock filtres", 2),
        ("good.toml --window-days -1", 2),
        ("good.toml --prior-trials -1", 2),
        ("good.toml --window-days 2", 3),
    ],
)
def test_exit_status(edgeproof, arguments, status):
    assert edgeproof(f"gate rules.toml {arguments} {DATA} --out report").exit_code == status
    assert Path("report/report.html").exists() == (status < 2)


def test_the_document_has_each_fix_in_the_order_given(document):
    gate = document(f"gate rules.toml poor.toml broken.toml good.toml {DATA} --prior-trials 5 --out report")
    assert gate == json.loads(Path("report/gate.json").read_text())
    assert gate["current"].keys() >= FIGURES
    assert ([fix["passed"] for fix in gate["fixes"]], gate["best"]) == ([False, False, True], 2)
    for fix in gate["fixes"]:
        assert fix.keys() >= FIGURES | {"passed", "evidence", "checks"}
        assert list(fix["checks"]) == CHECKS
        assert all(check.keys() == {"passed", "value", "bar"} for check in fix["checks"].values())
    assert {gate["fixes"][1][key] for key in FIGURES} == {None}
    assert gate["fixes"][2]["evidence"]["trials"] == 7


def test_a_failed_gate_still_prints_its_document(edgeproof):
    result = edgeproof(f"gate rules.toml poor.toml {DATA} --json")
    assert (result.exit_code, json.loads(result.stdout)["best"]) == (1, None)


def test_the_workspace_sets_the_gate_but_its_cash_does_not(document):
    Path(".edgeproof").mkdir()
    Path(".edgeproof/edgeproof.toml").write_text("cash = 5\nmargin_pct = 3\n")
    gate = document(f"gate rules.toml good.toml {DATA}")
    assert (gate["cash"], gate["fixes"][0]["checks"]["margin"]["bar"]) == (750, 3)
    assert document(f"gate rules.toml good.toml {DATA} --margin-pct 0")["fixes"][0]["checks"]["margin"]["bar"] == 0


def test_weak_evidence_is_said_before_the_pass(edgeproof):
    output = edgeproof(f"gate rules.toml good.toml {DATA} --prior-trials 1000000 --out report").stdout
    for text in (output, Path("report/report.html").read_text()):
        assert in_order(text, "Simulated data", "is not proven", "luck can make", "It passes the gate", "at least 3")


def test_the_chart_has_both_curves_over_four_windows(document):
    chart = gate_chart(document(f"gate rules.toml good.toml broken.toml {DATA}"))
    assert [series.name for series in chart.series] == ["Current", "Fix 1"]
    assert len(chart.layout["shapes"]) == 4


def test_a_near_miss_is_not_rounded_onto_its_bar(document):
    gate = document(f"gate rules.toml good.toml {DATA}")
    gate["fixes"][0]["checks"]["drawdown"] = {"passed": False, "value": 4.001, "bar": 4.0}
    row = checks_table(gate["fixes"][0]).rows[CHECKS.index("drawdown")]
    assert [cell.text for cell in row] == ["Drawdown", "FAIL", "4.001%", "at most 4%"]


def test_names_changes_faults_and_warnings_stay_text(document):
    gate = document(f"gate rules.toml good.toml broken.toml {DATA}")
    good, broken = gate["fixes"]
    for text in TEXTS:
        gate["current"] |= {"name": text, "warnings": [text]}
        good |= {"name": text, "changes": {text: {"from": None, "to": text}}}
        broken["checks"]["valid"]["value"] = text
        console = Console(width=300)
        with console.capture() as captured:
            console.print(terminal(gate_report(gate)))
        page = html_page(gate_report(gate)).partition("</main>")[0]
        assert captured.get().count(plain(text)) >= 5
        assert page.count(escape(plain(text))) >= 5
        assert not has_controls(captured.get())
        assert not has_controls(page)
        assert "<" not in text or plain(text) not in page


def test_calibration_gives_a_rate_for_each_policy(edgeproof, document):
    line = f"gate-calibrate rules.toml {DATA} --trials 2 --fixes 2"
    result = document(line)
    assert (result["trials"], result["fixes_per_trial"]) == (2, 2)
    assert 0 <= result["strict_pass_pct"] <= result["standard_pass_pct"] <= 100
    assert in_order(edgeproof(line).stdout, "Simulated data", "Standard policy", "Strict policy")
    assert edgeproof(f"{line} --window-days 2").exit_code == 3
    assert edgeproof(f"{line} --trials 0").exit_code == 2


def test_a_sweeps_trials_count_when_one_of_its_combinations_is_gated(edgeproof):
    edgeproof("init swept --kind trend")
    Path("fix.toml").write_text('kind = "trend"\nfast_hours = 12')

    def trials():
        result = edgeproof("gate swept/trend.toml fix.toml --data swept/history --window-days 10 --json")
        return json.loads(result.stdout)["fixes"][0]["evidence"]["trials"]

    alone = trials()
    assert edgeproof("sweep swept/trend.toml --data swept/history --grid fast_hours=6,12,24 --workers 1").exit_code == 0
    assert (alone, trials()) == (1, 4)


def test_the_printed_confirm_command_runs_as_it_is(edgeproof, document):
    document("holdout seal --from 2025-01-04 --home ws")
    line = f"gate rules.toml --set filters.smart_money_pct.min=37 {DATA} --window-days 0.5 --gas-usd 0 --home ws"
    gate = json.loads(edgeproof(f"{line} --json").stdout)
    assert gate["whole_period"]["end"] < "2025-01-04"
    confirmed = document(gate["confirm_command"].removeprefix("edgeproof "))
    assert (confirmed["start"], confirmed["look"]) == ("2025-01-04T00:00:00Z", 1)
    assert edgeproof(f"gate rules.toml {DATA}").exit_code == 2
