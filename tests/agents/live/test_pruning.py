"""What pruning takes out, and what it leaves exact."""

import pytest

from edgeproof.agents.documents import how_it_improves
from edgeproof.agents.live.messages import announce
from edgeproof.agents.live.paper.record import paper_run
from edgeproof.agents.live.parity import parity
from edgeproof.agents.live.pruning import prune
from edgeproof.agents.shadows.following import add_shadow
from edgeproof.agents.workspace import Workspace
from edgeproof.market.clock import DAY
from tests.agents.live.helpers import HOME, live, logged, replay, strategy_of, write_data


def test_the_record_and_parity_hold_after_pruning_and_a_shadows_steps_are_kept(store):
    for name in ("bot", "followed"):
        store.add(name, strategy_of("array"), by="ann")
    add_shadow(store, "followed", "other", strategy_of("array"), by="ann")
    replay(write_data("array"))
    before, versions = paper_run(store, "bot"), how_it_improves(store, "bot")
    for _ in range(2):
        prune(store, 1)
    after = paper_run(store, "bot")
    assert len(after.equity) < len(before.equity) / 2
    assert len(paper_run(store, "followed").equity) == len(before.equity)
    for figure in ("return_pct", "max_drawdown_pct", "coverage_pct", "time_in_position_pct"):
        assert getattr(after, figure) == pytest.approx(getattr(before, figure))
    assert (after.trades.equals(before.trades), how_it_improves(store, "bot")) == (True, versions)
    assert "journal_pruned" in [warning.code for warning in after.warnings]
    result = parity(Workspace(HOME), store, "bot")
    assert (result.differences, result.steps + result.steps_without_data) == ([], len(before.equity))
    assert result.trades


def test_only_old_messages_that_need_no_delivery_are_pruned(store, clock):
    for number, delivery in enumerate(("sent", "due", "refused with 400", "none", "sent", "sent"), 1):
        announce(store, None, 0, "error", number)
        store.db.run("UPDATE messages SET delivery = ? WHERE sequence = ?", delivery, number)
    for days, kept in ((89, [1, 2, 3, 4, 5, 6]), (2, [2, 3, 6])):
        clock.now += days * DAY
        prune(store, 90)
        assert [row[0] for row in store.db.all("SELECT sequence FROM messages ORDER BY 1")] == kept


def test_a_live_worker_prunes_by_itself_and_goes_on():
    with live() as desk:
        desk.add_signal()
        for days in (0, 0, 0, 91, 0):
            desk.time += days * DAY
            desk.candle(X=100)
            desk.run_jobs()
        desk.restart()
        desk.candle(X=(100, 90))
        assert "journal_pruned" in [warning.code for warning in paper_run(desk.store, "bot").warnings]
        assert desk.store.db.one("SELECT min(sequence) FROM messages")[0] > 1
        assert [each["sequence"] for each in logged()] == list(range(1, len(logged()) + 1))
        assert ([each["reason"] for each in logged("closed")], logged("restored")) == (["stop_loss"], [])
        assert desk.differences() == []
