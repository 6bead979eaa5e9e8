"""A review of imported trades says when the agent's rules would not have made them."""

import pytest

import edgeproof as ep
from edgeproof.agents.documents import review_document
from edgeproof.agents.history import add_trades, closed_trades
from edgeproof.market.clock import HOUR, MINUTE
from tests.agents.helpers import DATA, add, reviewed
from tests.validation.gate_cases import RULES


@pytest.mark.parametrize(("delay", "is_warned"), [(MINUTE, False), (5 * HOUR, True)], ids=["its own", "another's"])
@pytest.mark.parametrize("lacking", [{}, {"entry_time": None}], ids=["entries", "exits alone"])
def test_trades_that_the_rules_do_not_make_are_warned_of(store, delay, is_warned, lacking):
    add(store)
    trades = closed_trades(ep.backtest(RULES, DATA, gas_usd=0))
    moved = [each | {key: each[key] + delay for key in ("entry_time", "exit_time")} | lacking for each in trades]
    add_trades(store, "bot", moved, "file")
    document = review_document(store, reviewed(store))
    for each in (document, *document["rounds"], *([document["proposal"]["gate"]] if document["proposal"] else [])):
        assert ("trades_not_reproduced" in each["warning_codes"]) == is_warned
