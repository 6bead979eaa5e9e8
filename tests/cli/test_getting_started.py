import json
import re
import shutil
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

from edgeproof.agents.workspace import Workspace
from edgeproof.cli.serve import shown_folder
from edgeproof.web.app import create_app
from tests.cli.test_gate import in_order


def saved(pattern):
    (path,) = Path(".edgeproof/demo/runs").glob(pattern)
    return json.loads(path.read_text())


def test_the_demo_leads_to_a_proposal_that_its_commands_approve_and_is_the_same_each_time(edgeproof, document):
    edgeproof("init")
    document("agent add mine strategy.py")
    before = document("agent show mine")
    output = edgeproof("demo").stdout
    story = " ".join(output.split())
    assert in_order(story, "Simulated data", "An AI filter", "A token filter loses", "tempting", "only bets less")
    assert in_order(story, "It found the planted edge", "The sealed days", "Adopt the new version", "You decide")
    assert "Simulated data" in Path(output.split()[-1]).read_text()

    assert "edgeproof serve --home" in output
    shutil.copytree(".edgeproof/demo", "unused-home/demo")
    with TestClient(create_app(Workspace(shown_folder(Path("unused-home"))), is_demo=True), "http://localhost") as web:
        assert all(part in web.get("/").text for part in ("demo workspace", "<polyline", "1 proposal to decide"))
        assert len(web.get("/api/runs").json()["runs"]) == 3

    look, approve = re.findall(r"^ +edgeproof (.*)", output, re.MULTILINE)
    assert list(document(look)["changes"]) == ["filters.smart_money_pct.min"]
    assert document(approve)["status"] == "approved"
    assert document("agent show mine") == before
    assert [agent["name"] for agent in document("agent list")["agents"]] == ["mine"]
    assert list(Path(".edgeproof/demo/data/snapshots").glob("*.parquet"))

    first = {
        "runs": [saved(f"{kind}/run.json") for kind in ("carry", "signal", "token_filter")],
        "ai_filter": saved("ai-filter/*.json"),
        "review": saved("gate/review.json"),
        "home": str(Path(".edgeproof/demo")),
        "commands": [f"edgeproof {look}", f"edgeproof {approve}"],
        "serve": re.search(r"in the web app: (.*)", output)[1],
        "reports": re.findall(r"[Rr]eport: (.*)", output),
    }
    second = document("demo")
    tempting, smaller = second.pop("tempting"), second.pop("smaller")
    assert (tempting["next_step"], smaller["next_step"], second["review"]["next_step"]) == ("wait", "keep", "adopt")
    assert (
        tempting["comparison"]["gain_pct"] > 0 > tempting["sealed_return_pct"] - tempting["sealed_baseline_return_pct"]
    )
    assert second["review"]["proposal"]["confirmation"]["start"] == second.pop("sealed_from")
    for each in (first, second):
        # The proposal is offered now, by the real clock.
        each["review"]["proposal"] = each["review"]["proposal"]["gate"]
    assert first == second


def test_the_demo_does_not_empty_a_workspace_that_the_user_has_made_their_own(edgeproof, document):
    edgeproof("init")
    document("agent add mine strategy.py --home work/demo")
    assert edgeproof("demo --home work").exit_code == 2
    assert document("agent show mine --home work/demo")["version"] == 1


@pytest.mark.parametrize("kind", ["signal", "token_filter", "dca", "basket", "yield", "lp", "carry", "trend"])
def test_the_starter_trades_on_data_that_stays_labelled(document, kind):
    run = document(document(f"init mine --kind {kind}")["command"].removeprefix("edgeproof "))
    assert run["trades"]
    assert run["simulated"]


def test_init_overwrites_nothing(edgeproof):
    Path("strategy.py").write_text("mine")
    assert edgeproof("init").exit_code == 2
    assert Path("strategy.py").read_text() == "mine"


def test_init_keeps_data_that_is_there(edgeproof):
    Path("simulated.parquet").write_text("mine")
    assert edgeproof("init").exit_code == 0
    assert Path("simulated.parquet").read_text() == "mine"
