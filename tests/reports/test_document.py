import json
import subprocess
import sys
from datetime import datetime, timedelta, timezone
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from edgeproof.notices import Notice
from edgeproof.reports.documents.encoding import to_json
from edgeproof.reports.documents.run import run_document
from edgeproof.results.run import Benchmark, Recipe, RunTable
from tests.reports.runs import make_run, series, trades


def parsed(run):
    document = run_document(run)
    assert json.loads(to_json(document), parse_constant=pytest.fail) == document
    return document


def test_the_document_gives_the_figures_of_the_run():
    document = parsed(make_run(benchmark=Benchmark("Buy and hold", series("equity", [1250]))))
    expected = {
        "format_version": 1,
        "start": "2025-01-01T00:00:00Z",
        "end": "2025-01-01T00:03:00Z",
        "final_equity": 1050,
        "return_pct": pytest.approx(5),
        "max_drawdown_pct": pytest.approx(5),
        "win_rate_pct": 50,
        "sharpe": None,
        "benchmark": {"name": "Buy and hold", "return_pct": 25},
    }
    assert {key: document[key] for key in expected} == expected


def test_each_warning_has_its_code_and_a_programs_own_text_has_none():
    document = parsed(make_run(warnings=(Notice("few_trades", "Few trades."), "Mine.")))
    assert (document["warnings"], document["warning_codes"]) == (["Few trades.", "Mine."], ["few_trades", "uncoded"])


def test_an_open_trade_has_no_exit():
    first, *_, last = parsed(make_run())["trades"]
    assert (first["entry_time"], first["exit_time"]) == ("2025-01-01T00:00:00Z", "2025-01-01T00:01:00Z")
    assert (last["reason"], last["exit_time"], last["exit_price"]) == ("open", None, None)


def test_features_are_decoded():
    frame = trades([1, 2]).with_columns(features=pl.Series(['{"rsi": 31.5, "gap": NaN}', None]))
    decoded = [trade["features"] for trade in parsed(make_run(trades=frame))["trades"]]
    assert decoded == [{"rsi": 31.5, "gap": None}, None]


def test_whatever_a_kind_or_a_user_adds_becomes_json():
    noon_in_paris = datetime(2025, 1, 1, 12, tzinfo=timezone(timedelta(hours=1)))
    params = {"n": np.int64(3), "levels": (1, np.inf), "file": Path("a"), "from": noon_in_paris}
    document = parsed(
        make_run(
            figures={"edge_pct": np.nan, "quality": {"samples": np.int32(4)}},
            tables={"parts": RunTable(pl.DataFrame({"size_usd": [np.inf, None, 1.0]}), "A note")},
            recipe=Recipe(params, {}, None, {}),
        )
    )
    assert (document["edge_pct"], document["quality"]) == (None, {"samples": 4})
    assert [row["size_usd"] for row in document["tables"]["parts"]["rows"]] == [None, None, 1]
    assert list(document["recipe"]["params"].values()) == [3, [1, None], "a", "2025-01-01T11:00:00Z"]


def test_a_kind_cannot_replace_a_common_figure():
    with pytest.raises(ValueError, match="return_pct"):
        run_document(make_run(figures={"return_pct": 99}))


@pytest.mark.parametrize("seed", range(20))
def test_the_short_curve_keeps_both_ends_and_the_worst_drawdown(seed):
    # A steep climb, so that the worst peak and trough are seldom the extremes of their stretch.
    values = 1000 * np.exp(np.random.default_rng(seed).normal(0.001, 0.001, 20_000).cumsum())
    run = make_run(equity=series("equity", values))
    times, curve = zip(*parsed(run)["equity_curve"], strict=True)
    assert 190 <= len(curve) <= 203
    assert list(times) == sorted(set(times))
    assert (curve[0], curve[-1]) == (values[0], values[-1])
    assert 100 * (1 - (curve / np.maximum.accumulate(curve)).min()) == pytest.approx(run.max_drawdown_pct)


def test_the_curve_begins_with_the_cash_when_that_is_the_peak():
    curve = parsed(make_run(equity=series("equity", [990, 900])))["equity_curve"]
    assert curve[:2] == [["2025-01-01T00:00:00Z", 1000], ["2025-01-01T00:01:00Z", 990]]


def test_a_run_that_has_not_stepped_yet_has_a_document():
    document = parsed(make_run(equity=series("equity", []), trades=trades([]), complete=False))
    assert (document["trades"], document["equity_curve"]) == ([], [["2025-01-01T00:00:00Z", 1000]])


def test_the_document_and_save_import_no_drawing_library():
    code = "import sys, edgeproof.reports.saving; print({'jinja2', 'plotly', 'rich'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
