import math

import numpy as np
import polars as pl
import pytest

import edgeproof as ep
from edgeproof.validation.sweeps import sweep
from tests.validation.sweeps.cases import FREE, GRID, momentum, random_walk, trending


def test_on_random_walks_the_winner_is_called_luck():
    for walk_forward in (False, True):  # The second resumes from the trials of the first.
        # Without costs, so that the winners do make money.
        options = {"walk_forward": walk_forward, "workers": 1, **FREE}
        results = [sweep(momentum(), random_walk(seed=seed), GRID, folder=str(seed), **options) for seed in range(10)]
        assert sum((each.walk_forward or each.ranking.rows[0]).return_pct > 0 for each in results) >= 3
        assert sum(each.verdict == "luck" for each in results) >= 9


def test_padding_a_lucky_winner_with_near_copies_does_not_improve_it():
    options = {"workers": 1, "folder": "sweeps", **FREE}
    data = random_walk(seed=5)
    first = sweep(momentum(), data, GRID, **options)
    padded = sweep(momentum(), data, {"take_profit_pct": range(20, 80)}, params=first.params, **options)
    assert (first.verdict, padded.verdict) == ("luck", "luck")
    assert padded.ranking.deflated_sharpe_pct < first.ranking.deflated_sharpe_pct


def test_a_planted_edge_is_not_called_luck():
    result = sweep(momentum(), trending(), GRID, workers=1)
    assert result.verdict != "luck"
    assert result.ranking.deflated_sharpe_pct > 95


def test_a_planted_edge_survives_walk_forward_and_each_window_is_a_real_backtest():
    data = trending()
    result = sweep(momentum(), data, GRID, walk_forward=True, windows=4, workers=1)
    assert (result.verdict, result.ranking) == ("holds", None)
    cash = 1000
    for window in result.walk_forward.windows:
        run = ep.backtest("momentum.py", data, params=window.params, start=window.start, end=window.end, cash=cash)
        cash = run.final_equity
    assert result.equity["equity"][-1] == pytest.approx(cash)
    assert result.walk_forward.return_pct == pytest.approx(cash / 10 - 100)
    assert result.equity["time"][0] == data["time"][15 * 24 + 1]
    assert result.equity["time"].is_sorted()


def test_a_walk_forward_pick_does_not_depend_on_what_came_later():
    data = random_walk(12).to_frame()
    options = {"walk_forward": True, "windows": 4, "workers": 1}
    before = sweep(momentum(), data, GRID, **options).walk_forward.windows
    for seed in range(1, 4):
        other = random_walk(12, seed).to_frame()
        changed = pl.concat([data[:145], other[145:]])
        after = sweep(momentum(), changed, GRID, **options).walk_forward.windows
        assert after[0] == before[0]
        assert after[1].params == before[1].params


def test_long_runs_use_daily_returns_and_agree_with_the_backtest():
    data = random_walk(100)
    result = sweep(momentum(), data, {"lookback": [4, 8]}, workers=1)
    assert result.returns == "daily"
    for row in result.ranking.rows:
        run = ep.backtest("momentum.py", data, params=row.params)
        assert (row.return_pct, row.max_drawdown_pct) == (run.return_pct, run.max_drawdown_pct)
        assert row.sharpe == pytest.approx(run.statistics.sharpe)


def test_short_runs_use_hourly_returns():
    result = sweep(momentum(), random_walk(5), GRID, workers=1)
    equity = ep.backtest(result.winner, random_walk(5)).equity["equity"].to_numpy()
    returns = np.diff(equity) / equity[:-1]
    assert result.returns == "hourly"
    assert "under 30 days" in result.warnings[0]
    assert result.ranking.rows[0].sharpe == pytest.approx(returns.mean() / returns.std(ddof=1) * math.sqrt(8760))


def test_neighbours_are_one_step_away_in_one_parameter():
    result = sweep(momentum(), random_walk(4), {"lookback": [8, 2, 16, 4], "minutes": [120, 240]}, workers=1)
    best = result.params
    expected = {(best["lookback"], 360 - best["minutes"])}
    expected |= {(each, best["minutes"]) for each in GRID["lookback"] if each / best["lookback"] in (0.5, 2)}
    assert {tuple(row.params.values()) for row in result.ranking.neighbours} == expected


def test_a_lone_peak_is_fragile():
    path = momentum("if lookback != 4: return np.arange(len(candles)) < 0")
    result = sweep(path, trending(), {"lookback": [2, 4, 8]}, workers=1)
    assert result.verdict == "fragile"
    assert "neighbours keep less than half" in result.explanation
