import json
import re
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from benchmarks.comparison import curves, student


@pytest.fixture(autouse=True)
def _curves(_isolated):
    baseline, better = curves(student, np.random.default_rng(0), 1, edge=6)
    baseline.write_csv("base.csv")
    better.write_csv("better.csv")
    better.head(20).write_csv("short.csv")
    better.with_columns(pl.col("time") + timedelta(days=30)).write_csv("later.csv")


def test_each_candidate_gets_a_verdict(edgeproof, document):
    found = document("compare base.csv better.csv base.csv --prior-trials 3 --seed 4")
    assert (found["baseline"], found["simulated"], found["warnings"]) == ("base.csv", False, [])
    verdicts = [(item["name"], item["verdict"], item["trials"]) for item in found["candidates"]]
    assert verdicts == [("better.csv", "better", 5), ("base.csv", "undecided", 5)]
    assert found["candidates"][1]["interval_low_pct"] is None

    text = edgeproof("compare base.csv better.csv base.csv").stdout
    assert re.findall(r"The evidence on (\S+).*?Whole gain +(\w+)", text, re.DOTALL) == [
        ("better.csv", "better"),
        ("base.csv", "undecided"),
    ]
    assert "Simulated" not in text


def test_the_workspace_counts_earlier_comparisons_and_a_report_is_saved(edgeproof, document):
    curves(student, np.random.default_rng(1), 1)[1].write_csv("other.csv")
    edgeproof("compare base.csv other.csv --home here")
    found = document("compare base.csv better.csv --home here --out result")
    assert (found["next_step"], found["candidates"][0]["trials"]) == ("confirm", 2)
    assert json.loads(Path("result/comparison.json").read_text()) == found
    assert found["answer"] in Path("result/report.html").read_text()
    assert document("compare cash better.csv")["candidates"][0]["baseline_return_pct"] == 0


def test_simulated_runs_stay_labelled(edgeproof, document):
    edgeproof("init")
    edgeproof("backtest strategy.py --data simulated.parquet --days 3 --out old")
    edgeproof("backtest strategy.py --data simulated.parquet --days 3 --set lookback=48 --out new")
    assert "Simulated data" in edgeproof("compare old new").stdout
    assert document("compare old new")["simulated"] is True


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("later.csv", 2, "do not overlap"),
        ("short.csv", 3, "share 19 of the 48 steps"),
        ("missing.csv", 2, "no such file"),
        ("better.csv --prior-trials -1", 2, "prior_trials"),
    ],
)
def test_each_problem_has_its_message_and_status(edgeproof, arguments, status, message):
    result = edgeproof(f"compare base.csv {arguments} --json")
    assert (result.exit_code, result.stdout) == (status, "")
    assert message in result.stderr
