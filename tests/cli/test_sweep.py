from pathlib import Path

import pytest

from edgeproof.cli.backtesting.sweep import parse_grid
from tests.validation.sweeps.cases import momentum, random_walk

LINE = "sweep momentum.py --data prices.parquet --workers 1 --grid lookback=2,4,8 --grid minutes=120,240"


@pytest.fixture(autouse=True)
def _files(_isolated):
    momentum()
    random_walk().to_frame().write_parquet("prices.parquet")


def test_a_sweep_reports_saves_and_resumes(edgeproof, document):
    shown = edgeproof(f"{LINE} --out out")
    assert shown.exit_code == 0, shown.output
    assert "Deflated Sharpe ratio" in shown.stdout
    assert "Sharpe ratio by lookback and minutes" in Path("out/report.html").read_text(encoding="utf-8")

    result = document(LINE)
    assert (result["verdict"], result["resumed"], result["trials"]) == ("luck", 6, 6)
    rerun = document("backtest out/winner/momentum.toml --data prices.parquet")
    assert rerun["return_pct"] == result["ranking"]["rows"][0]["return_pct"]


def test_a_walk_forward_shows_nothing_from_in_sample(document):
    result = document(f"{LINE} --walk-forward --windows 4 --out out")
    assert (result["ranking"], len(result["walk_forward"]["windows"])) == (None, 3)
    assert result["start"].startswith("2025-01-06")
    assert "Sharpe ratio by" not in Path("out/report.html").read_text(encoding="utf-8")


def test_ai_chunks(document):
    assert Path(document(f"{LINE} --ai")["ranking"]["chunk"]).is_file()
    assert len(list(Path("data/ai/export").glob("*.jsonl"))) == 6


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--grid size", "NAME=A,B,C"),
        ("--grid size=0.5,,1", "NAME=A,B,C"),
        ("--grid size=0.5,2", "2 is not allowed"),
        ("--grid sise=1", "Did you mean 'size'"),
        ("--grid lookback=1", "given twice"),
        ("--grid size=0.1:0.5", "FIRST:LAST:STEP, as in"),
        ("--grid size=0.1:0.5:x", "FIRST:LAST:STEP, as in"),
        ("--grid size=0.1:1e999999999:1", "FIRST:LAST:STEP, as in"),
        ("--grid size=0.1:0.5:0", "never gets from 0.1 to 0.5"),
        ("--grid size=0.5:0.1:0.1", "never gets from 0.5 to 0.1"),
        ("--grid size=0.1:1:1e-30", "over 5,000 values"),
        ("--grid size=0.5:1.5:0.5", "1.5 is not allowed"),
        ("--windows 3", "Add --walk-forward"),
    ],
)
def test_bad_input_is_refused_before_any_work(edgeproof, flags, message):
    result = edgeproof(f"{LINE} {flags}")
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert not Path(".edgeproof/sweeps").exists()


def test_grid_values():
    assert parse_grid(["a=1, 2.5", "b=5m,none", 'c=["BTC","ETH"],["SOL"]']) == {
        "a": [1, 2.5],
        "b": ["5m", None],
        "c": [["BTC", "ETH"], ["SOL"]],
    }


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("10:25:5", [10, 15, 20, 25]),
        ("10:30:10", [10, 20, 30]),  # a time of day in TOML
        ("1:6:2", [1, 3, 5]),
        ("0.1:0.4:0.1", [0.1, 0.2, 0.3, 0.4]),
        ("1:2:.5", [1.0, 1.5, 2.0]),
        ("1:-1:-1", [1, 0, -1]),
        ("none, 2, 10 : 12 : 1,7:7:1", [None, 2, 10, 11, 12, 7]),
        ("BTC/USDT:USDT,a:b:c", ["BTC/USDT:USDT", "a:b:c"]),
        ('"1:3:1","a,1:3:1"', ["1:3:1", "a,1:3:1"]),
    ],
)
def test_grid_ranges(text, values):
    assert repr(parse_grid([f"a={text}"])["a"]) == repr(values)


def test_a_parameter_that_takes_text_keeps_its_colons(document):
    file = Path("momentum.py")
    file.write_text(file.read_text().replace("lookback: int = 4", "lookback=4, opens='8:00'"))
    line = (
        "sweep momentum.py --data prices.parquet --workers 1 --grid lookback=2:4:2 --grid opens=09:30,9:30:15,1000X:Y"
    )
    assert document(line)["grid"] == {"lookback": [2, 4], "opens": ["09:30", "9:30:15", "1000X:Y"]}
