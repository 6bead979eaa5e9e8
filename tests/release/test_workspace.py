"""A workspace that the release left in mid-trade goes on as it would have there."""

import pytest

from tests.release import cases
from tests.release.entry_points import LOG, clock_at, document, messages
from tests.release.expectations import as_released, load

pytestmark = pytest.mark.usefixtures("files")


@pytest.mark.parametrize("data", cases.AGENTS, ids=["signals", "tokens", "engines"])
def test_agents_trade_on_from_their_saved_states(data):
    earlier = LOG.read_text()
    result, logged, posted = cases.trade_on(data)
    assert not (found := as_released(load("trading_on")[data], result)), found
    assert posted == logged
    assert LOG.read_text().startswith(earlier)
    assert [each["sequence"] for each in messages()] == list(range(1, len(messages()) + 1))
    for name in cases.AGENTS[data]:
        assert document(f"parity {name} --data {data}")["differences"] == []


def test_the_log_is_written_again_from_the_database():
    logged = messages()
    LOG.unlink()
    document(f"worker --replay {cases.LAUNCHES}")
    # An order that was announced live has gone stale since.
    then = [each | {"action": "missed_entry"} if "stale_at" in each else each for each in logged]
    assert not (found := as_released(then, messages()[: len(then)])), found


def test_the_pending_proposal_can_be_approved():
    rules = document("proposals show 1")["rules"]
    assert document("agent export proposed --format json") != rules
    document("proposals approve 1")
    assert not (found := as_released(rules, document("agent export proposed --format json"))), found


def test_the_pending_proposal_expires_after_a_day():
    with clock_at("2025-03-05T12:31"):
        assert document("proposals show 1")["status"] == "expired"


def test_an_earlier_version_can_be_brought_back_and_run():
    document("agent rollback array")
    document("agent export array --out back")
    original, brought_back = (
        document(f"backtest {rules} --data {cases.AAA}")["trades"] for rules in ("rules/cross.py", "back/array.toml")
    )
    assert brought_back == original
