"""On replayed data, the worker does exactly what a backtest does."""

from pathlib import Path

import polars as pl
import pytest

import edgeproof as ep
from edgeproof.agents.live.parity import parity
from edgeproof.agents.store import AgentStore
from edgeproof.agents.workspace import Workspace
from tests.agents.live.helpers import HOME, KINDS, assert_as_backtest, logged, replay, strategy_of, write_data


def added(kind):
    with AgentStore(HOME) as store:
        store.add("bot", strategy := strategy_of(kind), by="ann")
    return strategy


def checked():
    with AgentStore(HOME) as store:
        return parity(Workspace(HOME), store, "bot")


@pytest.mark.parametrize("shares", [(1,), (0.31, 0.5, 0.5, 0.77, 1)], ids=["whole", "in pieces"])
@pytest.mark.parametrize("kind", KINDS)
def test_it_gives_the_backtests_trades_and_equity(kind, shares):
    strategy = added(kind)
    for share in shares:
        replay(data := write_data(kind, share))
    paper = assert_as_backtest("bot", strategy, data)
    assert len(logged("opened")) == len(paper.trades)
    assert all(message["replay"] for message in logged())
    if kind in ("callback", "array"):
        assert {"exit", "stop_loss"} <= set(paper.trades["reason"])
        assert logged("move_stop")
        assert logged("scaled_out")
    if len(shares) > 1:
        assert checked().differences == []


def test_snapshots_may_come_in_separate_files():
    strategy, data = added("tokens"), write_data("tokens")
    frame = pl.read_parquet(data)
    for (day,), piece in frame.group_by(pl.col("time").dt.date(), maintain_order=True):
        piece.write_parquet(path := Path(f"{day}.parquet"))
        replay(path)
    assert_as_backtest("bot", strategy, data)
    assert (checked().differences, checked().steps_without_data) == ([], 0)


def test_several_symbols_share_one_account():
    strategy = added("callback")
    frames = [
        ep.simulate_candles(2, interval="5m", seed=seed).to_frame().with_columns(symbol=pl.lit(symbol))
        for seed, symbol in enumerate("AB")
    ]
    for count in (200, 10_000):
        pl.concat(frame.head(count) for frame in frames).write_parquet(data := Path("both.parquet"))
        replay(data)
    assert set(assert_as_backtest("bot", strategy, data).trades["symbol"]) == {"A", "B"}
