"""The JSON API."""

import pytest

from edgeproof.agents.documents import agent_document
from edgeproof.market.clock import DAY


def test_an_agent_is_the_command_lines_document(replayed, client, store):
    assert client.get("/api/agents/bot").json() == agent_document(store, "bot")
    assert [agent["waiting_proposal"] for agent in client.get("/api/agents").json()["agents"]] == [1]


def test_an_approval_counts_once_and_says_who_and_why(client):
    signature = {"by": "ann", "reason": "Convincing"}
    assert [client.post("/api/proposals/1/approve", json=signature).json()["acted"] for _ in "12"] == [True, False]
    _, latest = client.get("/api/agents/bot").json()["how_it_improves"]
    assert (latest["author"], latest["reason"]) == ("ann", "Convincing")
    assert client.post("/api/proposals/1/reject").status_code == 409
    assert client.get("/api/proposals").json()["proposals"] == []
    assert len(client.get("/api/proposals?all=true").json()["proposals"]) == 1


def test_neither_an_expired_proposal_nor_one_on_trial_can_be_approved(client, clock, store):
    assert client.post("/api/proposals/1/trial").json()["status"] == "trial"
    assert client.post("/api/proposals/1/approve").status_code == 409
    store.db.run("UPDATE proposals SET status = 'pending', offered_at = ?", clock.now - DAY)
    assert client.post("/api/proposals/1/approve").status_code == 409
    assert store.agent("bot").version == 1


def test_an_agent_is_paused_and_resumed(client):
    assert [client.post(f"/api/agents/bot/{verb}").json()["paused"] for verb in ("pause", "resume")] == [True, False]


@pytest.mark.parametrize("path", ["agents/nobody", "proposals/2", f"proposals/{10**30}", "runs/none", "runs/%2e%2e"])
def test_what_does_not_exist_is_not_found(client, path):
    assert client.get(f"/api/{path}").status_code == 404


def test_the_docs_list_every_call_and_load_nothing_from_elsewhere(client):
    page = client.get("/docs").text
    assert all(f"<code>{path}</code>" in page for path in client.get("/openapi.json").json()["paths"])
    assert 'src="http' not in page


def test_a_proposal_has_the_code_of_each_warning_and_reason(client):
    proposal = client.get("/api/proposals/1").json()
    assert proposal["evidence"]["reason_code"] != "uncoded"
    for side in (proposal["gate"]["current"], *proposal["gate"]["fixes"]):
        assert len(side["warning_codes"]) == len(side["warnings"])
        assert "uncoded" not in side["warning_codes"]


@pytest.mark.parametrize(
    ("path", "body", "message"),
    [
        ("proposals/abc/approve", "{}", "'abc' in the address is not allowed: it should be a whole number."),
        (
            "proposals/1/undo",
            "{}",
            "'undo' in the address is not allowed: it should be 'approve'",
        ),
        ("proposals/1/approve", '{"by": ann}', "The body is not valid JSON, from character 8 on."),
        ("proposals/1/approve", '{"who": "ann"}', "who is not a field of this request."),
        ("agents/bot/fills", '{"fills": [{}]}', "fills[0].id needs a value."),
        ("backtests", '{"agent": "bot", "days": "x"}', "days: it should be a number."),
    ],
)
def test_a_malformed_request_is_refused_in_plain_words(client, path, body, message):
    answer = client.post(f"/api/{path}", content=body, headers={"Content-Type": "application/json"})
    assert (answer.status_code, answer.json()["detail"][: len(message)]) == (422, message)
