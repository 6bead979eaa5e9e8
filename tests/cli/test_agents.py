import getpass
import json
import shutil
from pathlib import Path

import pytest
from markupsafe import escape
from typer.testing import CliRunner

from edgeproof.cli import app
from edgeproof.cli.init import STARTERS
from edgeproof.reports.wording import plain
from edgeproof.strategies.loading import load_strategy
from tests.cli.test_gate import DATA, _files, in_order, launches  # noqa: F401
from tests.model_server import http_error
from tests.reports.test_untrusted_text import has_controls

HOSTILE = "<img src=x onerror=alert(1)> [/bold] {{ 7 * 7 }} \x1b[2J\u202e"
EDGE = {"field": "filters.smart_money_pct.min", "value": "37"}
TRADES = "symbol,entry_time,exit_time,pnl\nAPE,2025-01-02 10:00,2025-01-02 11:00,5\n"


@pytest.fixture(scope="module")
def with_history(tmp_path_factory, launches):  # noqa: F811
    """A workspace whose agent has the history that its first review would import."""
    home = tmp_path_factory.mktemp("home")
    line = ["agent", "add", "bot", str(STARTERS / "rules.toml"), f"--data={launches}", f"--home={home}"]
    assert CliRunner().invoke(app, line).exit_code == 0
    return home


@pytest.fixture
def reviewed(edgeproof, model_server, with_history):
    """Adds an agent, and has a model answer its review with this one change."""

    def review(change=EDGE, text="Follow smart money.", flags=""):
        fix = {"summary": text, "changes": [change], "inspired_by": [1]}
        model_server.script = lambda messages: {"diagnosis": text, "fixes": [fix]}
        shutil.copytree(with_history, ".edgeproof")
        return edgeproof(f"review bot {DATA} --model ollama/any --base-url {model_server.url('ollama')} {flags}")

    return review


def test_an_agent_keeps_its_terms_and_who_added_it(edgeproof, document):
    added = document(f"agent add bot rules.toml --cash 500 --policy strict --lock stop_loss_pct {DATA}")
    assert (added["cash"], added["policy"], added["locked"]) == (500, "strict", ["stop_loss_pct"])
    assert added["closed_trades"] > 0
    assert document("agent list") == {"agents": [added]}
    assert document("agent show bot")["how_it_improves"][0]["author"] == getpass.getuser()
    assert document("agent list --home elsewhere") == {"agents": []}
    assert "bot" in edgeproof("agent list").stdout


@pytest.mark.parametrize(
    "line",
    [
        "agent add bot rules.toml",
        "agent add other broken.toml",
        "agent add other rules.toml --cash -1",
        f"agent add other rules.toml {DATA} --trades trades.csv",
        "agent import bot",
        "agent show bto",
        "agent update bot rules.toml",
        "agent rollback bot",
        "agent export bot --version 2",
        f"review nobody {DATA}",
        "proposals show 1",
        "proposals approve 1",
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(edgeproof, document, line):
    added = document("agent add bot rules.toml")
    result = edgeproof(f"{line} --json")
    assert (result.exit_code, result.stdout, result.stderr.count("Error:")) == (2, "", 1)
    assert document("agent list") == {"agents": [added]}


def test_a_bad_trades_file_says_how_to_go_on(edgeproof, document):
    result = edgeproof("agent add bot rules.toml --trades trades.csv")
    assert result.exit_code == 2
    assert "edgeproof agent import bot" in result.stderr
    Path("trades.csv").write_text(TRADES)
    assert [document("agent import bot --trades trades.csv")["imported"] for _ in range(2)] == [1, 0]


def test_a_review_with_no_new_losses_is_done(edgeproof, document):
    Path("trades.csv").write_text(TRADES)
    document("agent add bot rules.toml --trades trades.csv")
    assert document(f"review bot {DATA} --out report")["losses"] == 0
    assert "no new losses" in edgeproof(f"review bot {DATA}").stdout


def test_a_review_files_a_proposal_and_changes_nothing(reviewed, edgeproof, document):
    result = reviewed()
    assert result.exit_code == 0
    assert "edgeproof proposals approve 1" in result.stdout
    assert [each["status"] for each in document("proposals list")["proposals"]] == ["pending"]
    assert document("agent show bot")["version"] == 1
    assert edgeproof(f"review bot {DATA}").exit_code == 2


@pytest.mark.parametrize("change", [{"field": "position_pct", "value": "20"}, {"field": "nothing", "value": "1"}])
def test_a_review_in_which_no_fix_passes_exits_with_1(reviewed, change):
    result = reviewed(change, flags="--out report")
    assert result.exit_code == 1
    assert in_order(Path("report/report.html").read_text(), "nothing is proposed", "Round 2", "Round 1")


def test_too_little_data_and_a_failed_model_have_their_own_status(edgeproof, model_server):
    model_server.script = lambda messages: http_error(400)
    edgeproof("agent add bot rules.toml")
    assert edgeproof(f"review bot {DATA} --window-days 2").exit_code == 3
    assert edgeproof(f"review bot {DATA} --model ollama/any --base-url {model_server.url('ollama')}").exit_code == 4


def test_local_only_asks_no_model(reviewed, model_server):
    assert reviewed(flags="--local-only").exit_code == 0
    assert not model_server.requests


def test_a_proposal_leads_with_its_answer(reviewed, edgeproof):
    reviewed()
    output = edgeproof("proposals show 1 --out report").stdout
    for text in (output, Path("report/report.html").read_text()):
        parts = "It returned", "proposals confirm 1", "Follow smart", "The change", "Checks", "h left", "Audit trail"
        assert in_order(text, *parts)


def test_an_approval_acts_once_and_can_be_rolled_back(reviewed, edgeproof, document):
    reviewed()
    assert [document("proposals approve 1 --by ann --reason sound")["acted"] for _ in range(2)] == [True, False]
    assert edgeproof("proposals reject 1").exit_code == 2
    assert in_order(edgeproof("agent show bot").stdout, "How it improves", "by ann", "sound", "-> 37", "Promised")
    assert document("proposals list") == {"proposals": []}
    assert "approved" in edgeproof("proposals list --all").stdout
    back = document("agent rollback bot")
    assert (back["version"], back["changes"]) == (3, {EDGE["field"]: {"from": 37, "to": None}})


@pytest.mark.parametrize(
    ("line", "status"), [("proposals reject 1", "Rejected"), ("agent update bot poor.toml", "Void")]
)
def test_a_closed_proposal_cannot_be_approved(reviewed, edgeproof, line, status):
    reviewed()
    assert edgeproof(line).exit_code == 0
    output = edgeproof("proposals show 1").stdout
    assert status in output
    assert "proposals approve" not in output
    assert edgeproof("proposals approve 1").exit_code == 2


def test_words_from_models_and_users_stay_text(reviewed, edgeproof, monkeypatch):
    monkeypatch.setenv("COLUMNS", "400")
    outputs = [reviewed(text=HOSTILE, flags="--out review").stdout]
    decision = ["proposals", "approve", "1", "--by", HOSTILE, "--reason", HOSTILE]
    outputs.append(CliRunner().invoke(app, decision, catch_exceptions=False).stdout)
    outputs += [edgeproof(line).stdout for line in ("proposals show 1 --out proposal", "agent show bot")]
    for output in outputs:
        assert plain(HOSTILE) in output
        assert not has_controls(output)
    for folder in ("review", "proposal"):
        page = Path(folder, "report.html").read_text()
        assert escape(plain(HOSTILE)) in page
        assert "<img src=x" not in page
    assert edgeproof("proposals show 1 --json").stdout.isascii()


@pytest.mark.parametrize("kind", ["signal", "llm_signal", "token_filter", "basket"])
def test_an_export_loads_again_without_the_original_files(edgeproof, document, kind, monkeypatch):
    original = document(f"init mine --kind {kind}")["strategy"]
    fields = load_strategy(original).fields()
    document(f"agent add bot {original}")
    shutil.rmtree("mine")
    rules = Path(document("agent export bot --out copy")["rules"])
    assert rules.read_text() == edgeproof("agent export bot").stdout
    assert load_strategy(rules).fields() == fields
    as_json = edgeproof("agent export bot --format json").stdout
    monkeypatch.chdir("copy")
    assert load_strategy(json.loads(as_json)).fields() == fields


def test_an_export_of_an_earlier_version_has_its_rules(document):
    document("agent add bot rules.toml")
    first = document("agent export bot")
    document("agent update bot good.toml")
    assert document("agent export bot --version 1") == first != document("agent export bot")


def test_an_export_spells_out_what_could_act_on_a_terminal(edgeproof, document):
    with Path("rules.toml").open("a") as file:
        file.write('symbol = { equals = "a\\u009b\\u202e" }\n')
    document("agent add bot rules.toml")
    Path("copy.toml").write_text(text := edgeproof("agent export bot").stdout)
    assert not has_controls(text)
    assert load_strategy("copy.toml").fields() == load_strategy("rules.toml").fields()


def test_an_export_does_not_overwrite_code_that_is_kept_nowhere_else(edgeproof, document):
    edgeproof("init")
    document("agent add bot strategy.py")
    assert edgeproof("agent export bot --out .").exit_code == 0
    Path("strategy.py").write_text("# work in progress")
    assert edgeproof("agent export bot --out .").exit_code == 2
    assert Path("strategy.py").read_text() == "# work in progress"
