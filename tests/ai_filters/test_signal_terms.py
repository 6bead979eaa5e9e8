"""Filters on signals that lack a level, reverse, add to a position or use leverage."""

import pytest

import edgeproof as ep
from edgeproof.ai_filters.blind import blinded
from edgeproof.ai_filters.export import EntryLog, write_chunk
from edgeproof.ai_filters.rules import local_rules
from tests.ai_filters.rows import read
from tests.strategies.signals.helpers import QUIET, managed, play, table


def exported(signal, script, candles=f"{QUIET} " * 6):
    log = EntryLog()
    run = play(signal, table(candles), manage=managed(script), entry_gate=log)
    return run, read(write_chunk(run, log))


def payload(**terms):
    return exported(ep.long(**terms), {1: ep.close()})[1][0]["payload"]


@pytest.mark.parametrize(
    ("terms", "checked"),
    [
        ({}, set()),
        ({"stop_loss_pct": 1}, {"stop"}),
        ({"take_profit_pct": 2}, {"already moved"}),
        ({"stop_loss_pct": 1, "take_profit_pct": 2}, {"stop", "already moved", "reward"}),
    ],
)
def test_the_built_in_rules_skip_the_checks_that_need_a_missing_level(terms, checked):
    answer = local_rules(payload(**terms))
    assert (answer["direction"], answer["quality"]) == ("LONG", 4)
    assert {words for words in ("stop", "already moved", "reward") if words in answer["reason"]} == checked


def test_a_level_that_is_only_unknown_still_gets_the_lowest_quality():
    assert local_rules({"signal": payload()["signal"]})["quality"] == 1


def test_a_blind_payload_keeps_missing_levels_and_the_leverage():
    withheld = set()
    blind = blinded(payload(stop_loss_pct=1, leverage=3), withheld)
    assert blind["signal"]["prices"] == {"currentPrice": 100, "takeProfitPrice": None, "stopLossPrice": 99}
    assert (blind["figures"], withheld) == ({"take_profit_pct": None, "stop_loss_pct": 1, "leverage_ratio": 3}, set())
    assert "leverage_ratio" not in payload()["figures"]


def test_each_trade_is_one_row_with_the_payload_of_its_first_entry():
    script = {1: ep.add(size=0.2), 2: ep.short(size=0.1, features={"second": True}), 4: ep.close()}
    run, rows = exported(ep.long(size=0.2), script, "100 102 104 103 101 101")
    assert run.trades["entries"].to_list() == [2, 1]
    assert [(each["direction"], each["profit"]) for each in rows] == [
        *zip(["LONG", "SHORT"], run.trades["pnl"], strict=True)
    ]
    assert [each["payload"]["signal"]["prices"]["currentPrice"] for each in rows] == [100, 102]


def test_a_vetoed_reversal_still_closes_the_position():
    longs_only = ep.AiFilter(gate=lambda payload: payload["signal"]["direction"] == "LONG")
    run = play(ep.long(), table("100 " * 5), manage=managed({2: ep.short()}), entry_gate=longs_only)
    assert (run.trades.select("side", "reason").rows(), run.funnel["vetoed"]) == ([("long", "exit")], 1)
