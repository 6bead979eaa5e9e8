"""Where an agent's trades come from, and which of them are losses."""

import pytest

import edgeproof as ep
from edgeproof.agents.history import import_backtest, import_file
from edgeproof.agents.review import proposals
from edgeproof.agents.review.loss_review import review
from edgeproof.market.clock import DAY
from edgeproof.strategies.loading import load_strategy
from tests.agents.helpers import DATA, add, reviewed, unreviewed
from tests.strategies.engines.helpers import FREE, T0, history
from tests.strategies.signals.helpers import from_closes
from tests.validation.gate_cases import DIP, OWN_ENGINE, RULES, written


def imported(store, folder, *rows):
    text = "\n".join(["symbol,entry_time,exit_time,pnl", *rows]) + "\n"
    return import_file(store, store.agent("bot"), written(folder, "trades.csv", text))[0]


@pytest.mark.parametrize("kind", ["yield", "lp", "carry", "dca", "basket", "trend"])
def test_every_engine_but_trend_loses_by_the_day(kind):
    assert load_strategy({"kind": kind}).gate_terms.loses_by_day == (kind != "trend")


def test_a_losing_day_is_a_whole_utc_day_worse_than_a_tenth_of_a_percent(store, tmp_path):
    closes = [100, 99.901, 99.8, 105, 100]
    data = history({"X": [price for price in closes for _ in range(24)] + [50] * 23})
    agent = add(store, written(tmp_path, "hold.py", OWN_ENGINE))
    import_backtest(store, agent, data, **FREE)
    days = [((loss.entry_time - T0) / DAY, round(loss.result, 3)) for loss in unreviewed(store, by_day=True)]
    assert days == [(4, -4.762), (2, -0.101)]
    assert review(store, "bot", data, window_days=1, **FREE).losses == 2
    import_backtest(store, store.agent("bot"), data, **FREE)
    assert not unreviewed(store, by_day=True)


def test_a_trade_that_was_still_open_joins_the_history_once_it_closes(store, tmp_path):
    slow, quick = [100] * 10 + [90] * 2, [100] * 4 + [90] * 2 + [80] * 6
    add(store, written(tmp_path, "dip.py", DIP))
    for hours in (9, 12):
        data = {name: from_closes(each[:hours], step=60, symbol=name) for name, each in (("A", slow), ("B", quick))}
        import_backtest(store, store.agent("bot"), data)
    assert sorted(loss.symbol for loss in unreviewed(store)) == ["A", "B", "B"]


def test_a_growing_file_replaces_the_backtest_and_adds_each_trade_once(store, tmp_path):
    import_backtest(store, add(store), DATA)
    rows = [f"{name},2025-01-01,2025-01-02,{pnl}" for name, pnl in (("a", -0.01), ("b", 0), ("c", 3), ("d", -9))]
    assert [imported(store, tmp_path, *rows[:count]) for count in (3, 4, 4)] == [3, 1, 0]
    assert [loss.symbol for loss in unreviewed(store)] == ["d", "a"]
    with pytest.raises(ep.InputError, match="made-up trades"):
        import_backtest(store, store.agent("bot"), DATA)


def test_a_bad_row_leaves_the_history_as_it_was(store, tmp_path):
    import_backtest(store, add(store), DATA, gas_usd=0)
    with pytest.raises(ep.InputError, match="line 3"):
        imported(store, tmp_path, "a,2025-01-01,2025-01-02,-1", "b,2025-01-01,2025-01-02,x")
    assert (len(unreviewed(store)), store.agent("bot").history_from) == (64, "backtest")


def test_an_engines_file_gives_days_from_what_was_closed_in_them(store, clock, tmp_path):
    add(store, {"kind": "dca"})
    clock.now = T0 + 3 * DAY - 1
    days = [("a", 1, -3), ("b", 1, 1.5), ("c", 2, -0.9), ("d", 3, -50)]
    imported(store, tmp_path, *(f"{name},2025-01-01T00:00,2025-01-0{day}T12:00,{pnl}" for name, day, pnl in days))
    assert [(loss.entry_time, loss.result) for loss in unreviewed(store, by_day=True)] == [(T0, pytest.approx(-0.15))]


def test_a_bots_own_trades_are_reviewed_with_what_the_data_knew_at_each_purchase(store, tmp_path):
    add(store)
    trades = ep.backtest(RULES, DATA).trades.drop_nulls("exit_time").select("symbol", "entry_time", "exit_time", "pnl")
    late = [f"{token},{start.timestamp() + 7},{end.timestamp() + 7},{pnl}" for token, start, end, pnl in trades.rows()]
    assert imported(store, tmp_path, *late) == 96
    assert list(proposals.proposal(store, reviewed(store).proposal)["changes"]) == ["filters.quality.min"]
