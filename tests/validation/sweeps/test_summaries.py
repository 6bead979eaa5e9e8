"""A sweep searches on summaries, and looks closer at what it picks."""

from pathlib import Path

import numpy as np
import pytest

import edgeproof as ep
from edgeproof.market.clock import HOUR
from edgeproof.strategies.base import Setup
from edgeproof.strategies.loading import load_strategy
from edgeproof.strategies.signals import data, replay
from edgeproof.strategies.signals.arrays.lookahead import check
from edgeproof.validation.sweeps import sweep
from edgeproof.validation.sweeps.trials import equity_at
from tests.validation.sweeps.cases import FREE, GRID, momentum, random_walk


def sides(candles):
    return np.append([0] * 4, np.sign(candles.close[4:] - candles.close[:-4]))


def always(market):
    return ep.long(stop_loss_pct=1, take_profit_pct=1) if market.candles("1h", 5) else None


STRATEGIES = {
    "levels": ep.array_strategy(sides, take_profit_pct=1, stop_loss_pct=1),
    "reversal": ep.array_strategy(sides, on_opposite="reverse", every="4h"),
    "pyramid": ep.array_strategy(sides, max_entries=3, size=0.1, trail_pct=1, scale_out_pct={0.5: 0.5}),
    "liquidated": ep.array_strategy(sides, leverage=100),
    "risk rules": ep.array_strategy(sides, minutes=180, risk=[ep.max_open_positions(1)]),
    "no trades": ep.array_strategy(lambda candles: np.zeros(len(candles))),
    "callback": ep.strategy(always),
}


@pytest.mark.parametrize("period", [{}, {"start": "2025-01-05T00:30", "end": "2025-01-12"}])
@pytest.mark.parametrize("symbols", [1, 2])
@pytest.mark.parametrize("name", STRATEGIES)
def test_a_summary_has_the_figures_of_the_whole_run(name, symbols, period):
    candles = {f"S{seed}": random_walk(seed=seed)[24 * seed :] for seed in range(symbols)}
    run, started = (
        ep.backtest(STRATEGIES[name], candles, **period),
        STRATEGIES[name].replay(Setup.of(candles, **period)),
    )
    marks = np.arange(started.first - HOUR, started.last + 2 * HOUR, HOUR)
    summary = started.summary(marks)
    assert summary.equity.tolist() == equity_at(run, marks).tolist()
    assert summary[1:] == (run.return_pct, run.max_drawdown_pct, len(run.trades), run.simulated, run.recipe)


def test_a_summary_refuses_a_strategy_that_never_warms_up():
    @ep.strategy
    def patient(market, count: int = 5):
        return always(market) if market.candles("1h", count) else None

    result = sweep(patient, random_walk(), {"count": [5, 5000]})
    assert ["never finished warming up" in each.error for each in result.failures] == [True]


def test_only_the_two_compared_are_run_in_full_and_the_candles_are_laid_out_once_for_the_search(monkeypatch):
    calls = []
    for module, name in ((replay, "record_run"), (data, "lay_out")):
        real = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *given, real=real, name=name: calls.append(name) or real(*given))
    result = sweep(momentum(), random_walk(40), GRID, workers=1)
    assert calls == ["lay_out", *["lay_out", "record_run"] * 2]
    run = ep.backtest(result.winner, random_walk(40))
    assert (result.warnings, result.ranking.benchmark) == (run.warnings, ("Buy and hold", run.benchmark_return_pct))


@pytest.mark.parametrize("walk_forward", [False, True])
def test_a_leak_in_a_pick_refuses_the_sweep_also_when_it_resumes(monkeypatch, walk_forward):
    real = check._check  # the light one is made to miss it
    monkeypatch.setattr(check, "_check", lambda subject, arrays, light: [] if light else real(subject, arrays, light))
    momentum("if lookback == 8: return np.append(np.diff(candles.close) > 0, False)")
    grid, options = {"lookback": [4, 8], "minutes": [60]}, {"workers": 1, "folder": "sweeps", **FREE}
    for _ in range(2):
        with pytest.raises(ep.LookAheadError, match=r"it picked \{'lookback': 8.*has look-ahead"):
            sweep("momentum.py", random_walk(), grid, walk_forward=walk_forward, **options)


@pytest.mark.parametrize("walk_forward", [False, True])
@pytest.mark.parametrize("how", ["skipped", "computed beforehand"])
def test_the_verdict_says_when_signals_were_not_checked(how, walk_forward):
    momentum("pass" if how == "skipped" else "return (np.random.default_rng(1).random(480) < 0.2)[: len(candles)]")
    options = {"workers": 1, "folder": "sweeps", "walk_forward": walk_forward, "check_look_ahead": how != "skipped"}
    for resumed in (0, 8):
        result = sweep("momentum.py", random_walk(), GRID, **options)
        assert result.resumed == resumed
        assert [warning.code for warning in result.warnings].count("unchecked_signals") == 1


@pytest.mark.parametrize(
    "grid",
    [
        {"leverage": [2, 3], "max_open": [1, 2], "max_entries": [1, 2]},
        {"risk_pct": [0.5, 1], "max_open": [None]},
        {"on_opposite": ["close", "reverse"], "scale_in_pct": [{"1": 0.1}], "size": [0.5]},
        {"on_opposite": ["ignore"], "max_entries": [1]},
    ],
)
def test_any_level_sweeps_and_the_winners_rules_load_again(grid):
    file = Path(momentum())
    file.write_text(file.read_text().replace("minutes=180", "on_opposite='reverse', max_entries=2"))
    ep.save(result := sweep(file, random_walk(), grid, workers=1), "out")
    assert not result.failures
    winner = load_strategy("out/winner/momentum.toml")
    assert winner.params == result.winner.params
    assert ep.backtest(winner, random_walk()).return_pct == result.ranking.rows[0].return_pct
