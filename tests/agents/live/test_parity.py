"""Parity finds no difference where there is none, and finds those that there are."""

from pathlib import Path

import polars as pl
import pytest

from edgeproof.agents.agent import LiveTerms
from edgeproof.agents.live.parity import parity
from edgeproof.agents.workspace import Workspace
from edgeproof.errors import NotEnoughDataError
from edgeproof.market.clock import HOUR
from edgeproof.market.snapshots.store import SnapshotStore
from tests.agents.live.helpers import HOME, START, live, logged, replay, strategy_of, write_data


@pytest.mark.parametrize(
    ("kind", "change"),
    [("array", {"stop_loss_pct": 0.3}), ("tokens", {"take_profit_pct": 5}), ("trend", {"fast_hours": 3})],
)
def test_a_replayed_agent_matches_across_a_change_of_rules(store, kind, change):
    store.add("bot", strategy := strategy_of(kind), by="ann")
    replay(write_data(kind, 0.3))
    store.change_rules("bot", strategy.with_params(change).definition(), by="ann", reason="")
    replay(write_data(kind, 0.6))
    result = parity(Workspace(HOME), store, "bot")
    assert (result.differences, result.trades) == ([], len(logged("closed")))
    assert {message["version"] for message in logged("closed")} == {1, 2}


@pytest.mark.parametrize("beside", [False, True], ids=["alone", "beside another symbol's file"])
def test_replays_of_several_files_with_no_symbol_column_match(store, beside):
    store.add("bot", strategy_of("array"), by="ann", live=LiveTerms(symbols=("BTC",)))
    for name, share in (("BTC" if beside else "one", 0.1), ("two", 0.2), ("three", 0.3)):
        candles = pl.read_parquet(write_data("array", share)).drop("symbol", strict=False)
        candles.write_csv(path := Path(f"{name}.csv"))
        candles.with_columns(pl.col("open", "high", "low", "close") / 2).write_csv(other := Path("ETH.csv"))
        replay(path, *([other] if name == "BTC" else []))
    result = parity(Workspace(HOME), store, "bot")
    assert (result.differences, result.trades) == ([], len(logged("closed")))


def test_altered_prices_and_missing_steps_are_differences(store):
    store.add("bot", strategy_of("array"), by="ann")
    replay(path := write_data("array", 0.3))
    candles, later = pl.read_parquet(path), pl.int_range(pl.len()) > 100
    candles.with_columns(pl.col("open", "high", "low", "close") * (1 + 0.01 * later)).write_parquet(path)
    assert any("equity is" in line for line in parity(Workspace(HOME), store, "bot").differences)
    pl.concat([candles.head(50), candles.slice(51)]).write_parquet(path)
    assert any("not in the data" in line for line in parity(Workspace(HOME), store, "bot").differences)


def test_a_live_agent_is_checked_from_the_first_day_that_still_has_its_data():
    with live() as desk:
        desk.add()
        with pytest.raises(NotEnoughDataError, match="no step yet"):
            desk.differences()
        for step in range(20):
            desk.snapshot(A=1.4 ** (step // 3), B=1)
        snapshots = SnapshotStore(desk.workspace.snapshots)
        snapshots.prune(START + HOUR)
        result = parity(desk.workspace, desk.store, "bot")
        assert (result.differences, result.steps, result.steps_without_data) == ([], 8, 12)

        snapshots.add(START + HOUR + 1000, pl.DataFrame({"token": ["A"], "price_usd": [0.1], "score": [1]}))
        assert any("did not take" in line for line in desk.differences())
