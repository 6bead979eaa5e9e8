"""What the pages say."""

import re
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

from edgeproof.agents.agent import FilterTerms
from edgeproof.agents.live.paper.accounts import find_account
from edgeproof.agents.shadows.following import add_shadow
from edgeproof.agents.store import AgentStore
from edgeproof.agents.workspace import Workspace
from edgeproof.cli.serve import shown_folder, until_in_use
from edgeproof.market.clock import DAY
from edgeproof.strategies.loading import load_strategy
from edgeproof.web.app import create_app
from edgeproof.web.backtests.request import DATA_KINDS
from tests.agents.helpers import add
from tests.validation.gate_cases import GOOD_FIX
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
    parts = (
        "Whole gain",
        "s analysis",
        "The change",
        "Backtests",
        "gate_cash",
        "Checks",
        "24 h left",
        ">Approve<",
        ">Reject<",
    )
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


def test_a_rejected_proposal_moves_out_of_the_queue(client):
    assert "Too few trades" in client.post("/proposals/1/reject", data={"reason": "Too few trades"}).text
    assert all(part in client.get("/proposals").text for part in ("Nothing to decide", "Rejected"))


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


def test_a_server_that_began_on_the_demo_shows_an_agent_that_is_added_later():
    home = Path("mine")
    with AgentStore(home / "demo") as store:
        add(store, name="shown")
    client = TestClient(until_in_use(home, lambda folder: create_app(Workspace(folder))), base_url="http://localhost")
    assert "/agents/shown" in client.get("/").text
    with AgentStore(home) as store:
        add(store, name="own")
    assert re.findall(r'href="/agents/(.*?)"', client.get("/").text) == ["own"]


@pytest.mark.parametrize("path", ["/agents/bot", "/proposals/1", "/proposals/2"])
def test_every_command_on_a_page_names_its_workspace(client, workspace, path):
    commands = re.findall(r"(?:`|<code>|<pre>|run: )(edgeproof [^`<]*)", client.get(path).text)
    assert commands
    assert all(f"--home {workspace.folder}" in command for command in commands)


@pytest.mark.parametrize("path", ["/proposals/abc", "/proposals/1.5", "/nothing"])
def test_an_address_that_names_nothing_is_not_found(client, path):
    answer = client.get(path)
    assert (answer.status_code, "There is no page at this address." in answer.text) == (404, True)


def test_a_replayed_record_is_marked_whether_the_agent_is_running_or_paused(replayed, client, store, clock):
    clock.now = find_account(store, "bot").saved.time + 1000
    assert all(part in client.get("/").text for part in (">Running<", "includes a replay"))
    clock.now += DAY
    assert ">Replayed<" in client.get("/").text
    client.post("/agents/bot/pause")
    assert all(part in client.get("/").text for part in (">Paused<", "includes a replay"))
