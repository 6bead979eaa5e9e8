"""A proposal's life, and the versions that it leaves."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import edgeproof as ep
from edgeproof.agents.documents import agent_document
from edgeproof.agents.review import proposals
from edgeproof.agents.store import AgentStore
from edgeproof.market.clock import DAY, HOUR
from edgeproof.strategies.loading import load_strategy
from tests.agents.helpers import GOOD, add, add_loser, advice, filed, reviewed
from tests.strategies.signals.helpers import from_closes
from tests.validation.gate_cases import RULES, written

OTHER_RULES = load_strategy(RULES | {"position_pct": 5}).definition()


@pytest.fixture
def waiting(store):
    return filed(store)["id"]


def state(store, number=1):
    return proposals.proposal(store, number)["status"], store.agent("bot").version


def at_once(*jobs):
    barrier = threading.Barrier(len(jobs))
    with ThreadPoolExecutor(len(jobs)) as pool:
        return list(pool.map(lambda job: job(barrier), jobs))


def test_an_approval_makes_a_version_with_who_why_and_what_was_promised(store, clock):
    add_loser(store)
    waiting = reviewed(store).proposal
    clock.now += DAY - 1
    assert proposals.approve(store, waiting, by="bob", reason="Convincing")
    assert not proposals.approve(store, waiting, by="eve")
    proposal, change = proposals.proposal(store, waiting), agent_document(store, "bot")["how_it_improves"][-1]
    assert (change["version"], change["author"], change["reason"]) == (2, "bob", "Convincing")
    assert change["promised"]["return_pct"] == proposal["gate"]["fixes"][0]["return_pct"]
    assert store.agent("bot").definition.rules == proposal["rules"]
    assert [event["action"] for event in proposal["audit"]] == ["proposed", "approved", "version 2"]


def test_it_expires_at_exactly_24_hours(store, clock, waiting):
    clock.now += DAY
    with pytest.raises(ep.InputError, match="expired"):
        proposals.approve(store, waiting, by="bob")
    clock.now -= HOUR
    assert state(store) == ("expired", 1)


def test_a_rejection_is_final(store, waiting):
    assert proposals.reject(store, waiting, by="bob")
    with pytest.raises(ep.InputError, match="rejected"):
        proposals.approve(store, waiting, by="bob")
    assert state(store) == ("rejected", 1)


def test_a_change_of_rules_voids_it_even_if_that_is_rolled_back(store, waiting):
    store.change_rules("bot", OTHER_RULES, by="bob", reason="")
    store.rollback("bot", None, by="bob")
    with pytest.raises(ep.InputError, match="void"):
        proposals.approve(store, waiting, by="bob")
    assert state(store) == ("void", 3)


def test_so_does_a_change_during_the_review(store, clock, model, model_server):
    def meanwhile(messages):
        with AgentStore(store.folder, clock) as other:
            other.change_rules("bot", OTHER_RULES, by="bob", reason="")
        return advice(GOOD)

    model_server.script = meanwhile
    add_loser(store)
    assert state(store, reviewed(store, model=model).proposal) == ("void", 2)


def test_approvals_at_once_act_once(store, clock, waiting):
    def approve(barrier):
        with AgentStore(store.folder, clock) as own:
            barrier.wait(30)
            return proposals.approve(own, waiting, by="bob")

    assert sorted(at_once(*[approve] * 4)) == [False, False, False, True]
    assert state(store) == ("approved", 2)


def test_a_new_workspace_can_be_opened_from_several_places_at_once(tmp_path):
    for attempt in range(10):

        def names(barrier, folder=tmp_path / str(attempt)):
            barrier.wait(30)
            with AgentStore(folder) as own:
                return own.names()

        assert at_once(*[names] * 4) == [[]] * 4


@pytest.mark.parametrize(("agent", "run"), [("strict", "standard"), ("standard", "strict")])
def test_a_strict_proposal_waits_for_its_trial_without_expiring(store, clock, agent, run):
    add_loser(store, policy=agent)
    number = reviewed(store, policy=run).proposal
    clock.now += 2 * DAY
    with pytest.raises(ep.InputError, match="forward trial"):
        proposals.approve(store, number, by="bob")
    assert (state(store), proposals.proposal(store, number)["expires_at"]) == (("trial", 1), None)
    assert proposals.reject(store, number, by="bob")


def test_a_rollback_is_a_new_version_with_the_old_rules(store, waiting):
    with pytest.raises(ep.InputError, match="no earlier version"):
        store.rollback("bot", None, by="bob")
    proposals.approve(store, waiting, by="bob")
    assert store.rollback("bot", None, by="bob").definition == store.version("bot", 1) != store.version("bot", 2)
    assert not proposals.approve(store, waiting, by="bob")
    assert store.rollback("bot", 2, by="bob").definition == store.version("bot", 2)
    assert state(store) == ("approved", 4)


def test_a_helper_that_is_imported_late_cannot_be_stored(store, tmp_path):
    written(tmp_path, "choice.py", "SIDE = 'long'")
    code = "import edgeproof as ep\n@ep.strategy\ndef mine(market):\n    from choice import SIDE\n"
    with pytest.raises(ep.InputError, match="imports choice inside a function"):
        add(store, written(tmp_path, "mine.py", code))
    assert store.names() == []


@pytest.mark.parametrize(
    ("helper", "at_top"),
    [("choice.py", "from choice import SIDE"), ("choices/__init__.py", "from choices import SIDE")],
    ids=["a file", "a package"],
)
def test_each_version_keeps_its_code_and_its_helpers(store, tmp_path, monkeypatch, helper, at_top):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    code = (
        f"import edgeproof as ep\n{at_top}\n@ep.strategy\ndef mine(market):\n"
        "    return getattr(ep, SIDE)(take_profit_pct=1, stop_loss_pct=1)\n"
    )
    path = written(tmp_path, "user/mine.py", code)
    try:
        written(path.parent, helper, "SIDE = 'long'")
        add(store, path)
        written(path.parent, helper, "SIDE = 'short'")
        store.change_rules("bot", load_strategy(path).definition(), by="bob", reason="")
        path.unlink()
        written(path.parent, helper, "SIDE = 'gone'")
        versions = [store.strategy("bot", store.version("bot", number)) for number in (1, 2)]
        assert [ep.backtest(each, from_closes([100] * 5)).trades["side"][0] for each in versions] == ["long", "short"]
    finally:
        for name in ("choice", "choices"):
            sys.modules.pop(name, None)


def test_a_version_keeps_its_prompt_even_if_the_stored_copy_is_edited(store, tmp_path):
    prompt = written(tmp_path, "mine.md", "Be bold.")
    agent = add(store, {"kind": "llm_signal", "system_prompt": str(prompt)})
    for path in (prompt, *store.folder.glob("code/*/prompt.md")):
        path.write_text("Be shy.")
    assert store.strategy("bot", agent.definition).prompt == "Be bold."
