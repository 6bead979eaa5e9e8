"""What the pages say."""

import re
from dataclasses import replace
from pathlib import Path

import pytest
import tomli_w
from fastapi.testclient import TestClient

import edgeproof as ep
from edgeproof.agents.agent import FilterTerms
from edgeproof.agents.live.paper.accounts import find_account, open_account
from edgeproof.agents.shadows.following import add_shadow
from edgeproof.agents.store import AgentStore
from edgeproof.agents.workspace import Workspace
from edgeproof.cli.serve import shown_folder
from edgeproof.market.clock import DAY
from edgeproof.reports.saving import save
from edgeproof.strategies.loading import load_strategy
from edgeproof.web.app import create_app
from edgeproof.web.backtests import DATA_KINDS
from tests.agents.helpers import LATER_DATA, add
from tests.validation.gate_cases import GOOD_FIX, RULES
from tests.web.helpers import replay


@pytest.mark.parametrize(
    ("path", "advice"),
    [
        ("/", "edgeproof agent add"),
        ("/proposals", "edgeproof review"),
        ("/runs", "No runs yet"),
        *((f"/backtest?kind={kind}", "This workspace has no") for kind in DATA_KINDS),
    ],
)
def test_an_empty_workspace_says_what_to_do(tmp_path, path, advice):
    assert advice in TestClient(create_app(Workspace(tmp_path / "new")), base_url="http://localhost").get(path).text


def test_a_proposal_shows_its_evidence_first_and_its_buttons_last(client):
    page = client.get("/proposals/1").text
    parts = ("Evidence", "s analysis", "The change", "Backtests", "Checks", "24 h left", ">Approve<", ">Reject<")
    assert sorted(parts, key=page.index) == list(parts)


def test_an_agent_shows_its_imported_trades_then_its_paper_record_and_shadows(client, workspace, store, clock):
    assert "from a backtest" in client.get("/agents/bot").text
    add_shadow(store, "bot", "local", FilterTerms(), by="ann")
    add_shadow(store, "bot", "picky", load_strategy(GOOD_FIX), by="ann")
    replay(workspace, clock)
    page = client.get("/agents/bot").text
    assert all(part in page for part in ("Chart: Equity", "bot / local", "bot / picky", "replayed data"))
    assert f"${client.get('/api/agents/bot').json()['final_equity']:,.2f}" in client.get("/").text
    assert "It is paused" in client.post("/agents/bot/pause").text
    assert "It is paused" not in client.post("/agents/bot/resume").text


def test_a_forward_trial_withholds_approval_and_then_shows_its_result(client, workspace, clock):
    page = client.post("/proposals/1/trial").text
    assert (">Approve<" in page, ">Reject<" in page) == (False, True)
    LATER_DATA.write_parquet(workspace.snapshots / "launches.parquet")
    replay(workspace, clock, trial_days=0.5)
    for path in ("/proposals", "/proposals/1"):
        page = client.get(path).text
        assert page.index("On data that came after the fix") < page.index("in-sample evidence")
    assert (">Approve<" in page, ">Try it forward<" in page) == (True, False)


def test_a_rejected_proposal_moves_out_of_the_queue(client):
    assert "Too few trades" in client.post("/proposals/1/reject", data={"reason": "Too few trades"}).text
    assert all(part in client.get("/proposals").text for part in ("Nothing to decide", "Rejected"))


@pytest.mark.parametrize(
    ("text", "days", "problem"),
    [("rank_by = ", "", "as TOML"), ('kind = "signal"', "", "cannot name code"), ('kind = "dca"', "x", "not a number")],
)
def test_the_form_keeps_what_was_typed_and_says_what_is_wrong(client, text, days, problem):
    answer = client.post("/backtest", data={"text": f"# mine\n{text}", "days": days})
    assert answer.status_code == 422
    assert all(part in answer.text for part in ("# mine", problem))


def test_the_demos_runs_are_listed_and_a_broken_one_is_passed_over(client, workspace):
    run = ep.backtest(RULES, workspace.snapshots, days=1)
    save(run, workspace.folder / "demo/runs/tokens")
    save(run, workspace.folder / "runs/broken").with_name("run.json").write_text("{")
    assert re.findall(r'href="/runs/(.*?)"', client.get("/runs").text) == ["demo-tokens"]
    assert "attachment" in client.get("/runs/demo-tokens/report.html").headers["content-disposition"]


def test_plotly_is_one_file_that_a_browser_keeps(client):
    (address,) = re.findall(r'src="(/static/plotly.*?)"', client.get("/proposals/1").text)
    assert "immutable" in client.get(address).headers["cache-control"]


def test_the_demo_stands_in_until_there_is_an_agent():
    home = Path("mine")
    assert shown_folder(home) == home
    for folder in (home / "demo", home):
        with AgentStore(folder) as store:
            add(store)
        assert shown_folder(home) == folder


def test_an_agents_edited_rules_keep_its_cash_and_costs_and_can_be_edited_again(in_process, client, store):
    open_account(store, store.add("rich", load_strategy(RULES), by="ann", cash=2500), {"gas_usd": 3.0}, None)
    assert 'value="2500"' in client.get("/backtest?agent=rich").text
    form = {"agent": "rich", "text": f"# mine\n{tomli_w.dumps(RULES)}", "cash": "2500"}
    page = client.post("/backtest", data=form)
    assert client.get(f"/api{page.url.path}").json()["recipe"]["settings"]["gas_usd"] == 3
    (again,) = re.findall(r'href="(/backtest\?run=.*?)"', page.text)
    assert all(part in client.get(again).text for part in ("# mine", 'name="agent" value="rich"', 'value="2500"'))


@pytest.mark.parametrize("is_demo", [False, True])
def test_an_unfinished_run_says_so_in_the_list_and_on_its_page(connect, workspace, is_demo):
    run = ep.backtest(RULES, workspace.snapshots, days=1)
    save(replace(run, complete=False, warnings=("Mind this.",)), workspace.folder / "runs/cut")
    client = connect(is_demo=is_demo)
    assert all(part in client.get("/runs").text for part in ("Unfinished", "1 warning"))
    assert "Unfinished run" in client.get("/runs/cut").text


def test_a_run_that_cannot_be_read_is_refused_in_words(client, workspace):
    run = ep.backtest(RULES, workspace.snapshots, days=1)
    save(run, workspace.folder / "runs/broken").with_name("run.json").write_text("{")
    for path in ("/runs/broken", "/api/runs/broken"):
        assert "cannot be read" in client.get(path).text


def test_a_replayed_record_is_marked_whether_the_agent_is_running_or_paused(replayed, client, store, clock):
    clock.now = find_account(store, "bot").saved.time + 1000
    assert all(part in client.get("/").text for part in (">Running<", "includes a replay"))
    clock.now += DAY
    assert ">Replayed<" in client.get("/").text
    client.post("/agents/bot/pause")
    assert all(part in client.get("/").text for part in (">Paused<", "includes a replay"))
