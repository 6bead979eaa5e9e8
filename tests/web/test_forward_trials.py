"""What the pages and `proposals show` say of a forward trial."""

import re
import time

import pytest
from typer.testing import CliRunner

from edgeproof.agents.review import proposals
from edgeproof.agents.store import to_text
from edgeproof.cli import app
from tests.agents.shadows.helpers import replay, until, worker_for
from tests.agents.shadows.test_forward_trials import LATER, TURNED


def test_asking_twice_starts_one_trial_and_withholds_approval(client):
    for _ in range(2):
        page = client.post("/proposals/1/trial", data={"reason": "To be sure"})
        assert (page.status_code, ">Approve<" in page.text, ">Reject<" in page.text) == (200, False, True)
    assert page.text.count("To be sure") == 1


def test_a_page_of_another_workspace_decides_nothing(client, store):
    assert client.post("/proposals/1/approve?agent=demo-launches").status_code == 409
    assert store.agent("bot").version == 1


def test_a_running_trial_shows_how_far_it_is_and_whether_a_worker_runs(client, store):
    assert "No worker is running" in client.post("/proposals/1/trial").text
    for hour, expected in ((120, ["25%", "3 days", "2025-01-06 00:00"]), (168, ["75%", "24 h", "2025-01-08 00:00"])):
        replay(store, until(hour, LATER), trial_days=4)
        for path in ("/proposals", "/proposals/1"):
            assert re.findall(r'<dd class="value ?">(.*?)<', client.get(path).text)[:3] == expected
    with worker_for(store, LATER):
        assert "A worker is running" in client.get("/proposals/1").text


def test_a_finished_trial_comes_first_and_counts_in_the_advice_and_the_agents_story(client, store, clock):
    client.post("/proposals/1/trial")
    clock.now = int(1000 * time.time())  # the command has the real clock, and would expire an old offer
    replay(store, TURNED, trial_days=0.5)
    proposal = proposals.proposal(store, 1)
    fix, current = (proposal["trial"]["sides"][side] for side in ("fix", "current"))
    assert (proposal["status"], fix["return_pct"] < 0 < current["return_pct"], fix["trades"]) == ("pending", True, 12)
    returns = [f"{side['return_pct']:+.2f}%" for side in (fix, current)]
    parts = [returns[0], f"{fix['max_drawdown_pct']:.2f}%, 12 trades", returns[1], "replayed", "do not approve it"]
    printed = (
        CliRunner(env={"COLUMNS": "200"}).invoke(app, ["proposals", "show", "1", "--home", str(store.folder)]).stdout
    )
    for text in (client.get("/proposals").text, client.get("/proposals/1").text, " ".join(printed.split())):
        assert sorted(parts, key=text.index) == parts
        assert "+152" not in text[: text.index(parts[-1])]  # the fix's return on the data that it was chosen on
    assert ">Try it forward<" not in client.get("/proposals/1").text
    story = client.post("/proposals/1/approve").text.partition("How it improves")[2]
    assert all(part in story for part in (*returns, "forward trial was undecided", "replayed"))


@pytest.mark.parametrize(
    ("trial", "step"),
    [
        ({"verdict": "undecided", "gain_pct": -4.7, "next_step": "wait", "answer": "Wait."}, "wait"),
        ({"verdict": "undecided", "gain_pct": 4.7, "next_step": "wait", "answer": "Wait."}, "adopt"),
        ({"verdict": "undecided", "gain_pct": -4.7}, "wait"),  # as the first release stored it
        ({"verdict": "worse", "gain_pct": -40}, "keep"),
    ],
)
def test_a_trial_against_the_fix_outweighs_a_confirmation_for_it(store, trial, step):
    stored = {"start": "2025-01-05T00:00:00Z", "end": "2025-01-09T00:00:00Z", "reason": "", **trial}
    confirmed = {"next_step": "adopt", "answer": "Adopt it.", "gain_pct": 9}
    store.db.run("UPDATE proposals SET trial = ?, confirmation = ?", to_text(stored), to_text(confirmed))
    assert proposals.proposal(store, 1)["next_step"] == step


def test_advice_to_adopt_tells_of_a_later_trial_in_which_both_lost(store):
    sides = {side: {"return_pct": pct} for side, pct in (("fix", -75.7), ("current", -79.7))}
    trial = {"start": "2025-01-05T00:00:00Z", "verdict": "undecided", "next_step": "wait", "answer": "Wait."}
    confirmed = {"next_step": "adopt", "answer": "Adopt it.", "gain_pct": 9}
    store.db.run(
        "UPDATE proposals SET trial = ?, confirmation = ?", to_text(trial | {"sides": sides}), to_text(confirmed)
    )
    answer = proposals.proposal(store, 1)["answer"]
    assert all(part in answer for part in ("Adopt it.", "-75.7% against -79.7%", "not trading did best"))
