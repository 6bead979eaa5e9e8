"""Where the four windows lie, and when there is enough data in them."""

from datetime import timedelta

import polars as pl
import pytest

import edgeproof as ep
from edgeproof.market.snapshots import files as snapshot_files
from edgeproof.strategies.engines import data as engine_data
from tests.strategies.engines import helpers as engines
from tests.strategies.signals.helpers import from_closes
from tests.strategies.tokens.helpers import at
from tests.validation.gate_cases import DIP, GOOD_FIX, OWN_ENGINE, RULES, gate, holding, launches, paths, written
from tests.validation.gate_cases import with_params as dip_with

# Each window of a day has 24 hourly steps, so it may lack two of them and not three.
GAPS = pytest.mark.parametrize(
    ("gaps", "short_window"),
    [((23, 24, 25, 26, 49, 72, 73, 95), None), ((1, 2, 24), 1), ((25, 26, 48), 2), ((73, 80, 95), 4)],
)


def windows(moves, **layout):
    return gate(holding("a"), [], paths(a=moves, **layout)).current


def judged(short_window, *arguments, **options):
    if short_window is None:
        return gate(*arguments, window_days=1, **options)
    with pytest.raises(ep.NotEnoughDataError, match=f"window {short_window} of 4.* 21 of its 24 steps"):
        gate(*arguments, window_days=1, **options)
    return None


@pytest.mark.parametrize(("hour", "window"), [(1, 0), (24, 0), (25, 1), (48, 1), (72, 2), (73, 3), (96, 3)])
def test_a_step_on_a_boundary_belongs_to_the_earlier_window(hour, window):
    expected = [10 * (number == window) for number in range(4)]
    assert windows({hour: 1.1}).window_returns_pct == pytest.approx(expected, abs=1e-6)


def test_returns_compound_and_the_drawdown_spans_windows():
    figures = windows({10: 2.0, 30: 1.6, 60: 1.2, 90: 1.5})
    assert figures.window_returns_pct == pytest.approx([100, -20, -25, 25])
    assert (figures.return_pct, figures.max_drawdown_pct) == pytest.approx((50, 40))


def test_the_run_starts_with_750_in_cash_and_earlier_data_does_not_count():
    result = gate(holding("a"), [], paths(first=-30, a={-1: 0.1, 0: 5.0}))
    assert result.window_edges == tuple(at(1440 * day) for day in range(5))
    assert result.current_run.trades.select("entry_time", "stake_usd").rows() == [(at(0), 750)]
    assert result.current.return_pct == pytest.approx(0, abs=1e-6)


def test_without_a_step_at_the_start_it_begins_at_the_next():
    assert windows({1: 2.0, 2: 3.0}, first=-5, without=[0]).window_returns_pct[0] == pytest.approx(50)


def test_the_cost_of_the_first_step_falls_in_the_first_window():
    figures = gate(holding("a"), [], paths(a={}), gas_usd=3.75).current
    assert figures.window_returns_pct == pytest.approx([-1, 0, 0, 0])
    assert figures.max_drawdown_pct == pytest.approx(1)


def test_exactly_ninety_percent_is_enough():
    options = {"window_days": 20 / 24}
    gate(holding("a"), [], paths(a={}, without=[80, 81]), **options)
    with pytest.raises(ep.NotEnoughDataError, match="17 of its 20"):
        gate(holding("a"), [], paths(a={}, without=[80, 81, 82]), **options)


def test_a_recorders_late_or_repeated_snapshots_neither_cost_nor_add_steps():
    late = paths(a={}).with_columns(pl.col("time") + pl.duration(seconds=pl.int_range(pl.len()) % 7))
    gate(holding("a"), [], late)
    gappy = paths(a={}, without=[30, 31, 32])
    repeats = gappy[25:28].with_columns(pl.col("time") + timedelta(seconds=5))
    judged(2, holding("a"), [], pl.concat([gappy, repeats]))


@GAPS
def test_coverage_of_snapshots(gaps, short_window):
    judged(short_window, holding("a"), [], paths(a={}, without=gaps))


@GAPS
@pytest.mark.parametrize("user", ["current", "fix", "nobody"])
def test_a_step_counts_only_with_a_value_in_each_field_that_is_used(gaps, short_window, user):
    unknown = pl.col("time").is_in([at(60 * hour) for hour in gaps]) | (pl.col("token") == "b")
    data = paths(a={}, b={}).with_columns(age=pl.when(~unknown).then(5.0))
    aged, plain = RULES | {"filters": {"age": {"min": 1}}}, RULES | {"position_pct": 50}
    current, fix = {"current": (aged, plain), "fix": (plain, aged), "nobody": (RULES, plain)}[user]
    judged(None if user == "nobody" else short_window, current, [fix], data)


@GAPS
def test_coverage_of_candles_in_every_symbol(gaps, short_window, tmp_path):
    gappy = from_closes([None if hour + 1 in gaps else 100 for hour in range(96)], step=60)
    data = {"A": gappy, "B": from_closes([100] * 96, step=60, symbol="B")}
    judged(short_window, written(tmp_path, "dip.py", DIP), [], data)


@GAPS
@pytest.mark.parametrize("own", [False, True])
def test_coverage_of_an_engines_history(gaps, short_window, own, tmp_path):
    data = engines.history({"X": [None if hour + 1 in gaps else 100 for hour in range(96)]})
    rules = written(tmp_path, "hold.py", OWN_ENGINE) if own else {"kind": "dca", "coins": ["X"]}
    judged(short_window, rules, [], data)


@pytest.mark.parametrize("kind", ["token_filter", "signal", "llm_signal", "dca", "engine"])
def test_windows_never_shrink_to_fit_the_data(kind, tmp_path):
    candles, history = ep.simulate_candles(100, interval="1h"), engines.history({"X": [100] * 2400})
    rules, data, days = {
        "token_filter": (holding("a"), paths(a={}, first=12), 4),
        "signal": (written(tmp_path, "dip.py", DIP), candles, 120),
        "llm_signal": ({"kind": kind, "every": "1h", "timeframes": {"1h": 2}}, candles, 120),
        "dca": ({"kind": kind, "coins": ["X"]}, history, 120),
        "engine": (written(tmp_path, "hold.py", OWN_ENGINE), history, 120),
    }[kind]
    with pytest.raises(ep.NotEnoughDataError, match=f"window 1 of 4.*Give it {days} days"):
        gate(rules, [], data)


def test_an_engine_is_judged_on_the_same_boundaries(tmp_path):
    # The candle that opens at hour 47 closes on the boundary, a day into the windows.
    data = engines.history({"X": [100] * 120, "Y": [100] * 47 + [110] + [121] * 71 + [133.1]})
    path = written(tmp_path, "hold.py", OWN_ENGINE)
    other = {"kind": "engine", "strategy": str(path), "params": {"coin": "Y"}}
    (fix,) = gate(path, [other], data, window_days=1, **engines.FREE).fixes
    assert fix.figures.window_returns_pct == pytest.approx([10, 10, 0, 10])
    assert (fix.passed, fix.checks["margin"].bar, fix.checks["still_trading"].bar) == (True, 0.5, 0)


def test_a_signal_strategy_runs_as_its_backtest_does(tmp_path):
    candles, path = ep.simulate_candles(6, interval="15m"), written(tmp_path, "dip.py", DIP)
    result = gate(path, [dip_with(path, stop_pct=1)], candles, window_days=1)
    alone = ep.backtest(path, candles, params={"stop_pct": 1}, days=4, cash=750)
    (fix,) = result.fixes
    closes = [750, *(alone.equity.filter(pl.col("time") == edge)["equity"][0] for edge in result.window_edges[1:])]
    assert fix.figures.window_returns_pct == pytest.approx([100 * (closes[n + 1] / closes[n] - 1) for n in range(4)])
    assert fix.figures.max_drawdown_pct == pytest.approx(alone.max_drawdown_pct)
    assert (fix.run.simulated, fix.checks["margin"].bar) == (True, 1)


def test_a_model_driven_strategy_is_judged_with_its_prompt(model_server, tmp_path):
    def answer(messages):
        position = "long" if messages[0]["content"] == "Be bold." else "wait"
        price = float(messages[-1]["content"].split("closed at ")[1].split(".\n")[0])
        levels = {"priceOpen": price, "priceTakeProfit": 1.03 * price, "priceStopLoss": 0.99 * price}
        return {"position": position, "note": "", **levels, "minuteEstimatedTime": 120}

    model_server.script = answer
    rules = {"kind": "llm_signal", "every": "12h", "timeframes": {"1h": 2}}
    bold = rules | {"system_prompt": str(written(tmp_path, "bold.md", "Be bold."))}
    rising = from_closes([100 * 1.005**hour for hour in range(120)], step=60)
    with ep.Model("ollama/test", base_url=model_server.url("ollama")) as model:
        result = gate(rules, [bold, rules | {"system_prompt": "absent.md"}], rising, window_days=1, model=model)
    assert (result.best, list(result.fixes[0].changes), result.current.closed_trades) == (0, ["code"], 0)
    assert "absent.md" in result.fixes[1].checks["valid"].value


@pytest.mark.parametrize(
    ("option", "error", "message"),
    [
        ({"end": "2025-01-03"}, ep.NotEnoughDataError, "window 1 of 4"),
        ({"start": "2025-01-02"}, ep.NotEnoughDataError, "Give an earlier --start"),
        ({"days": 2}, ep.InputError, "days cannot be set"),
    ],
)
def test_a_period_that_cannot_hold_the_windows_is_refused(option, error, message):
    with pytest.raises(error, match=message):
        gate(holding("a"), [], paths(a={}), **option)


def test_snapshots_are_read_once(monkeypatch, tmp_path):
    launches().write_parquet(path := tmp_path / "snapshots.parquet")
    opened, open_table = [], snapshot_files.open_table
    monkeypatch.setattr(snapshot_files, "open_table", lambda *given: opened.append(1) or open_table(*given))
    result = gate(RULES, [GOOD_FIX, RULES | {"rank_by": "noise"}, RULES | {"position_pct": 5}], path)
    assert all(fix.figures for fix in result.fixes)
    assert len(opened) == 1


def test_candles_are_read_once(tmp_path):
    flat = dict.fromkeys(("open", "high", "low", "close", "volume"), 100.0)
    pl.DataFrame([{"time": at(60 * hour), **flat} for hour in range(96)]).write_parquet(tmp_path / "A.parquet")

    @ep.strategy
    def deletes_the_file(market, version=1):
        (tmp_path / "A.parquet").unlink(missing_ok=True)

    fixes = [deletes_the_file.with_params({"version": 2})]
    assert gate(deletes_the_file, fixes, tmp_path / "A.parquet", window_days=1).fixes[0].figures


def test_an_engine_on_real_history_which_is_read_once(real_data, monkeypatch):
    reads, read = [], engine_data.read_history
    monkeypatch.setattr(engine_data, "read_history", lambda *given: reads.append(1) or read(*given))
    result = ep.gate({"kind": "trend"}, [{"kind": "trend", "coins": ["SOL"]}], real_data / "history")
    assert result.window_edges[-1] - result.window_edges[0] == timedelta(days=120)
    assert (len(reads), result.current_run.simulated, result.fixes[0].checks["valid"].passed) == (1, False, True)


def test_a_signal_strategy_on_real_candles(real_data, tmp_path):
    path, candles = written(tmp_path, "dip.py", DIP), real_data / "candles" / "BTCUSDT_1m.parquet"
    result = ep.gate(path, [dip_with(path, stop_pct=1)], candles, window_days=10)
    assert result.current.return_pct == pytest.approx(ep.backtest(path, candles, days=40, cash=750).return_pct)
    assert result.fixes[0].evidence.p_value is not None
