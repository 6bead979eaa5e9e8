import os
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import edgeproof as ep
from edgeproof.ai_filters.export import merge_chunks
from edgeproof.strategies.loading import load_strategy
from edgeproof.strategies.signals.arrays.strategy import remembering
from edgeproof.trials.ledger import TrialLedger
from edgeproof.validation.sweeps import sweep
from edgeproof.validation.sweeps.store import TrialStore
from tests.validation.sweeps.cases import GRID, momentum, random_walk

TOKENS = Path(__file__).parents[3] / "examples" / "tokens" / "momentum.toml"


def run(grid=GRID, data=None, **options):
    return sweep("momentum.py", data or random_walk(4), grid, **{"workers": 1, "folder": "sweeps"} | options)


def test_an_interrupted_sweep_resumes():
    def interrupt(done_pct):
        if done_pct >= 50:
            raise KeyboardInterrupt

    momentum()
    with pytest.raises(KeyboardInterrupt):
        run(on_progress=interrupt)
    resumed = run()
    assert (resumed.resumed, resumed.trials) == (4, 8)
    assert resumed.ranking == run(folder=None).ranking
    assert run().resumed == 8


def test_saved_trials_keep_their_warnings_with_or_without_codes():
    def run():
        data = ep.simulate_launches(2, launches_per_hour=1)
        return sweep(TOKENS, data, {"filters.age_minutes.max": [240]}, workers=1, folder="sweeps")

    def saved():
        with closing(TrialStore(next(Path("sweeps").glob("*.sqlite")))) as store:
            return store.get(*store.revisions()).warnings

    first = run().warnings
    assert "few_trades" in [warning.code for warning in saved()]
    assert [warning.code for warning in run().warnings] == [warning.code for warning in first]
    texts = saved()

    with closing(sqlite3.connect(next(Path("sweeps").glob("*.sqlite")))) as db, db:
        db.execute("UPDATE trials SET figures = json_remove(figures, '$.warning_codes')")
    assert (run().resumed, saved(), saved()[-1].code) == (1, texts, "uncoded")


def test_other_code_data_or_settings_do_not_resume():
    momentum()
    run()
    for change in ({"fee_bps": 1}, {"days": 2}, {"data": random_walk(4, seed=1)}, {"params": {"size": 0.5}}):
        assert run(**change).resumed == 0
    momentum("lookback += 1")
    assert run().resumed == 0


def test_narrowing_the_grid_does_not_shed_its_trials():
    momentum()
    whole = run()
    narrow = run({name: [value] for name, value in whole.params.items()})
    assert narrow.trials == 8
    assert narrow.ranking.deflated_sharpe_pct == whole.ranking.deflated_sharpe_pct


@pytest.mark.parametrize(
    ("change", "trials"),
    [
        ({"cash": 5000}, 16),
        ({"start": "2025-01-01T12:00"}, 16),
        ({"start": "2025-01-03T06:00"}, 8),  # no shared dates
        ({"data": "real.csv"}, 8),  # the first was on simulated prices
    ],
)
def test_sweeps_on_other_terms_count_if_they_share_dates(change, trials):
    momentum()
    random_walk(4).to_frame().write_csv("real.csv")
    run(end="2025-01-03")
    assert run(**change).trials == trials


def test_editing_or_renaming_the_code_sheds_no_trials():
    momentum()
    run()
    momentum("lookback += 1")
    assert run().trials == 16
    Path("other.py").write_text(Path("momentum.py").read_text().replace("def momentum", "def other"))
    assert sweep("other.py", random_walk(4), GRID, workers=1, folder="sweeps").trials == 24


def test_the_winner_brings_its_trials_to_the_gate_even_when_edited():
    momentum()
    ep.save(result := run(), "out")
    winner = load_strategy("out/winner/momentum.toml")
    assert ep.backtest(winner, random_walk(4)).return_pct == result.ranking.rows[0].return_pct

    def counted(folder):
        fixes = [winner, winner.with_params({"lookback": 5})]
        gated = ep.gate("momentum.py", fixes, random_walk(4), window_days=0.75, prior_trials=100, sweeps=folder)
        return [fix.evidence.trials for fix in gated.fixes]

    assert counted("sweeps") == [110, 110]
    assert counted("nowhere") == [102, 102]


@pytest.mark.parametrize(
    ("kind", "grid", "sample", "failed"),
    [
        ("trend", {"fast_hours": [12, 300], "slow_hours": [100, 240]}, None, 2),
        ("trend", {"fast_hours": [12, 24, 300], "slow_hours": [100, 240, 400]}, 6, 2),
        ("carry", {"entry_apr_pct": [0.5, 12, 20]}, None, 1),
    ],
)
def test_a_value_that_only_contradicts_another_does_not_refuse_the_sweep(kind, grid, sample, failed):
    result = sweep({"kind": kind}, ep.simulate_history(40), grid, sample=sample, workers=1)
    assert result.ranking.rows
    assert all("must be below" in each.error for each in result.failures)
    assert len(result.failures) == failed


def test_a_later_format_is_refused():
    momentum()
    run()
    with closing(sqlite3.connect(next(Path("sweeps").glob("*.sqlite")))) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(ep.InputError, match="Upgrade edgeproof"):
        run()


def test_a_larger_sample_holds_the_smaller():
    momentum()
    grid = {"lookback": range(1, 101), "minutes": range(60, 6060, 60)}
    small, large = run(grid, sample=3), run(grid, sample=6)
    assert (small.combinations, large.combinations, large.resumed) == (3, 6, 3)
    assert len(large.ranking.neighbours) >= 4


def test_each_signal_array_is_computed_once_and_the_two_compared_again():
    calls = Counter()

    @ep.array_strategy(take_profit_pct=1, stop_loss_pct=1)
    def periodic(candles, period: int = 5):
        calls[period] += len(candles) == 96
        return np.arange(len(candles)) % period == 1

    result = sweep(periodic, random_walk(4), {"take_profit_pct": range(1, 12), "period": range(5, 11)})
    swept = calls.copy()
    assert all(swept[period] for period in range(5, 11))
    calls.clear()
    for period in range(5, 11):
        ep.backtest(remembering(periodic, light=True), random_walk(4), params={"period": period})
    for whole in (result.winner, periodic):
        ep.backtest(whole, random_walk(4))
    assert swept == calls


def test_look_ahead_fails_its_own_combination():
    momentum("if lookback == 8: return np.append(np.diff(candles.close) > 0, False)")
    result = run()
    assert [each.params["lookback"] for each in result.failures] == [8, 8]
    assert "look-ahead" in result.failures[0].error


def test_a_failing_combination_is_reported_and_loses_nothing_else():
    momentum("assert lookback != 2, 'not two'")
    result = run()
    assert len(result.ranking.rows) == 6
    assert ["not two" in each.error for each in result.failures] == [True, True]
    assert "2 of 8 combinations failed" in result.warnings[0]


@pytest.mark.parametrize(
    ("grid", "options", "message"),
    [
        ({"lookbak": [1, 2]}, {}, "Did you mean 'lookback'"),
        ({"stop_loss_pct": [1, -1]}, {}, "-1 is not allowed"),
        ({"lookback": range(1, 999), "stop_loss_pct": [*range(1, 999), -1]}, {"sample": 2}, "-1 is not allowed"),
        ({"lookback": range(1, 101), "minutes": range(1, 101)}, {}, "10,000 combinations.*--sample"),
        ({}, {}, "grid is empty"),
        ({"lookback": []}, {}, "no values"),
        ({"lookback": 4}, {}, "needs a list"),
        ({"stale_haircut_pct": [0, 50]}, {}, "what trading costs"),
        (GRID, {"params": {"lookback": 3}}, "both set and in the grid"),
        (GRID, {"workers": 0}, "workers"),
        (GRID, {"sample": 0}, "sample"),
    ],
)
def test_bad_input_is_refused_before_the_data_is_read(grid, options, message):
    momentum()
    with pytest.raises(ep.InputError, match=message):
        run(grid, "missing.csv", **options)


def test_too_little_to_judge():
    momentum()
    with pytest.raises(ep.NotEnoughDataError, match="32 hours"):
        run(days=1)
    momentum("return np.zeros(len(candles))")
    with pytest.raises(ep.NotEnoughDataError, match="No combination made a trade"):
        run()


# The first process waits until another has begun, so that both surely take part.
_SHARED = """
    Path(f"pid-{os.getpid()}").touch(); print("noise")
    if lookback == 4:
        for _ in range(3000):
            if len(list(Path().glob("pid-*"))) > 1: break
            time.sleep(0.01)
"""


def test_two_workers_give_the_results_of_one_and_write_their_own_chunks():
    momentum(_SHARED.strip())
    grid = {"lookback": [2, 4, 8, 16]}
    shared = run(grid, workers=2, ai_export_dir="chunks")
    assert len(list(Path().glob("pid-*"))) == 2
    assert shared.ranking.rows == run(grid, folder=None).ranking.rows
    assert len(list(Path("chunks").glob("*.jsonl"))) == 4
    assert merge_chunks("chunks").runs[0] in shared.ranking.chunk
    Path(shared.ranking.chunk).unlink()
    assert run(grid, ai_export_dir="chunks").resumed == 3


def test_a_worker_that_dies_loses_only_what_it_held():
    momentum(f"{_SHARED.strip()}\n    if os.getpid() != {os.getpid()}: os._exit(1)")
    result = run({"lookback": [2, 4, 8, 16]}, workers=2)
    assert len(result.ranking.rows) == 3
    assert "died" in result.failures[0].error


@pytest.mark.parametrize("walk_forward", [False, True])
@pytest.mark.parametrize("kind", ["tokens", "engine"])
def test_other_kinds(kind, walk_forward):
    strategy, data, grid = {
        "tokens": lambda: (
            TOKENS,
            ep.simulate_launches(2, launches_per_hour=5),
            {"filters.age_minutes.max": [60, 240]},
        ),
        "engine": lambda: (
            {"kind": "trend"},
            ep.simulate_history(40),
            {"fast_hours": [12, 48], "slow_hours": [24, 96]},
        ),
    }[kind]()
    result = sweep(strategy, data, grid, walk_forward=walk_forward, windows=3, workers=2, folder="sweeps")
    assert len(result.failures) == (kind == "engine")  # fast above slow
    ep.save(result, "out")
    winner = load_strategy(next(Path("out/winner").glob("*.toml")))
    with TrialLedger(None) as ledger:
        ledger.add_sweeps("sweeps")
        assert ledger.count(winner.kind, simulated=True) == result.trials
    assert result.trials == result.combinations - len(result.failures)
    if not walk_forward:
        assert ep.backtest(winner, data).return_pct == result.ranking.rows[0].return_pct


def test_a_column_that_the_snapshots_lack_is_refused():
    with pytest.raises(ep.InputError, match="no_such"):
        sweep(TOKENS, ep.simulate_launches(2, launches_per_hour=5), {"rank_by": ["change_1h_pct", "no_such"]})


def test_a_model_has_one_budget_for_the_whole_sweep(model_server):
    prices = dict.fromkeys(("priceOpen", "priceTakeProfit", "priceStopLoss", "minuteEstimatedTime"), 0)
    model_server.script = lambda messages: {"position": "wait", "note": "", **prices}
    rules = {"kind": "llm_signal", "every": "12h", "timeframes": {"1h": 2}}
    with ep.Model("openai/gpt-4o-mini", base_url=model_server.url("openai"), max_calls=8) as model:
        with pytest.raises(ep.ServiceError):
            sweep(rules, random_walk(3), {"max_minutes": [60, 120]}, model=model, workers=2)
        assert len(model.calls) == 8
