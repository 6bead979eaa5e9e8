"""Reviews behind a seal, and proposals that are judged on the sealed dates."""

import pytest

import edgeproof as ep
from edgeproof.agents.documents import how_it_improves
from edgeproof.agents.history import add_trades, closed_trades
from edgeproof.agents.review import proposals
from edgeproof.agents.review.confirming import confirm_proposal
from edgeproof.market.clock import parse_time
from edgeproof.trials.ledger import TrialLedger
from tests.agents.helpers import add, reviewed, unreviewed
from tests.validation.gate_cases import RULES, launches

DATA, SEAL = launches(200), parse_time("2025-01-05 01:00", "seal")


@pytest.fixture(autouse=True)
def _sealed(store):
    with TrialLedger(store.folder) as ledger:
        ledger.seal_from(SEAL)


def test_a_proposal_is_adopted_only_on_the_sealed_dates_and_still_waits_for_a_person(store):
    add(store)
    number = reviewed(store, DATA, confirm_flags={"gas_usd": 0}).proposal
    before = proposals.proposal(store, number)
    command = f"edgeproof proposals confirm 1 --gas-usd 0 --home {store.folder}"
    assert (before["next_step"], before["confirm_command"]) == ("confirm", command)

    for _ in range(2):
        confirm_proposal(store, number, DATA, by="ann", gas_usd=0)
    after = proposals.proposal(store, number)
    assert (after["next_step"], after["status"], after["confirm_command"]) == ("adopt", "pending", None)
    assert (after["confirmation"]["start"], after["confirmation"]["look"]) == ("2025-01-05T01:00:00Z", 1)

    proposals.approve(store, number, by="ann")
    promised = how_it_improves(store, "bot")[-1]["promised"]["whole_period"]
    assert promised["return_pct"] == before["gate"]["whole_period"]["return_pct"]


def test_a_bots_own_trades_after_the_seal_are_left_for_later(store):
    add(store)
    trades = closed_trades(ep.backtest(RULES, DATA, gas_usd=0))
    with store.db.transaction():
        add_trades(store, "bot", trades, "file")
    later = sum(trade["pnl"] < 0 and trade["exit_time"] > SEAL for trade in trades)
    reviewed(store, DATA)
    assert len(unreviewed(store)) == later > 0
    with TrialLedger(store.folder) as ledger:
        assert ledger.count(start=SEAL) == 0


def test_a_proposal_that_saw_the_sealed_dates_cannot_be_confirmed_on_them(store):
    add(store)
    with store.db.transaction():
        add_trades(store, "bot", closed_trades(ep.backtest(RULES, DATA, gas_usd=0)), "file")
    number = reviewed(store, DATA, sealed=False).proposal
    with pytest.raises(ep.InputError, match="proposals trial 1"):
        confirm_proposal(store, number, DATA, by="ann", gas_usd=0)
