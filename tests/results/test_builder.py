from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

from edgeproof.market.clock import HOUR, to_datetime
from edgeproof.results.builder import build_run
from edgeproof.results.run import Recipe
from edgeproof.results.schema import TRADE_COLUMNS, trades_frame

# The open trade is listed first, though it was entered last.
TRADES = {
    "note": [None, "first"],
    "symbol": ["ETH", "BTC"],
    "side": ["short", "long"],
    "entry_time": np.array([3 * HOUR, 0]),
    "entry_price": [50, 100.5],
    "exit_time": [None, HOUR],
    "exit_price": np.array([np.nan, 110.0]),
    "pnl": [-50, 20],
    "reason": ["open", "take_profit"],
    "quantity": [10, 2],
    "stake_usd": [500, 200],
    "costs_usd": [1, 1],
    "turnover_usd": [1050, 420],
}


def build(**changes):
    given = {"times": HOUR * np.arange(1, 5), "equity": [1020, 1020, 1020, 970], "trades": TRADES, "coverage_pct": 100}
    recipe = Recipe({}, {}, None, {})
    return build_run(strategy="s", kind="signal", recipe=recipe, cash=1000, start=0, simulated=False, **given | changes)


def test_plain_lists_and_arrays_become_a_run():
    run = build()
    assert list(run.trades.schema.items()) == [*TRADE_COLUMNS.items(), ("note", pl.String)]
    assert run.trades["exit_time", "exit_price", "return_pct"].rows() == [
        (None, None, -10),
        (to_datetime(HOUR), 110, 10),
    ]
    assert (run.return_pct, run.time_in_position_pct) == (pytest.approx(-3), 50)


def test_a_run_with_nothing_in_it_has_the_same_columns():
    run = build(times=[], equity=[], trades={name: [] for name in TRADES})
    assert (run.trades.schema, run.equity.schema) == (build().trades.schema, build().equity.schema)
    assert (run.return_pct, run.time_in_position_pct) == (0, 0)


def test_times_may_be_datetimes():
    moments = [datetime(2025, 1, day, tzinfo=UTC) for day in (1, 2)]
    assert trades_frame(TRADES | {"entry_time": moments})["entry_time"].to_list() == moments


def test_columns_must_be_the_declared_ones():
    with pytest.raises(ValueError, match="not columns of a trade: profit"):
        trades_frame(TRADES | {"profit": [0, 0]})
    with pytest.raises(ValueError, match="lack these columns: pnl"):
        trades_frame({name: values for name, values in TRADES.items() if name != "pnl"})
