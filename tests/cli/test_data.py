import json
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from edgeproof.cli import options
from edgeproof.cli.data import files as data
from edgeproof.market.clock import Period
from edgeproof.market.snapshots.files import read_snapshots


def run(line, app=data.app):
    return CliRunner().invoke(app, line.split(), catch_exceptions=False)


def printed(line):
    result = run(f"{line} --json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def write(hours, name="BTC.csv", day="2024-03-15", **changed):
    rows = [f"{day} {hour:02}:00,{changed.get(f'at_{hour}', '100,101,99,100,5')}" for hour in hours]
    Path(name).write_text("\n".join(["time,open,high,low,close,volume", *rows]))


def test_check_shows_period_interval_gaps_duplicates_and_wild_candles():
    write([0, 1, 1, 3, 4, 5, 8, 9], at_4="100,101,10,100,5")
    (found,) = printed("check BTC.csv")["series"]
    assert (found["start"], found["end"], found["interval"]) == ("2024-03-15T00:00:00Z", "2024-03-15T10:00:00Z", "1h")
    assert (found["candles"], found["missing"], found["coverage_pct"], found["duplicates"]) == (7, 3, 70, 1)
    assert found["gaps"][0] == {"start": "2024-03-15T06:00:00Z", "end": "2024-03-15T08:00:00Z", "missing": 2}
    assert [candle["time"] for candle in found["wild_candles"]] == ["2024-03-15T04:00:00Z"]
    text = run("check BTC.csv").stdout
    assert all(part in text for part in ("70.00%", "2024-03-15 06:00", "910.00%"))


def test_a_whole_row_at_the_wrong_scale_is_wild():
    write(range(8), at_7="1000,1010,990,1000,5")
    assert len(printed("check BTC.csv")["series"][0]["wild_candles"]) == 1


def test_the_file_flags_say_how_to_read():
    write(range(10, 15), day="01/02/2024", at_12="100,101,0,100,5")
    assert "--date-format" in run("check BTC.csv").stderr
    refused = run("check BTC.csv --date-format %d/%m/%Y")
    assert refused.exit_code == 2
    assert "line 4: low is 0" in refused.stderr
    result = run("check BTC.csv --date-format %d/%m/%Y --timezone UTC+3 --skip-bad-rows --json")
    assert json.loads(result.stdout)["series"][0]["start"] == "2024-02-01T07:00:00Z"
    assert result.stderr == "Warning: BTC.csv: bad rows were left out (1).\n"


def test_import_fills_the_store_which_is_the_default():
    assert "edgeproof data import" in run("check --home w").stderr
    write(range(3))
    write(range(0, 12, 4), name="coarse.csv")
    added = [printed(f"import {name} --symbol BTC/USDT --home w") for name in ("BTC.csv", "BTC.csv", "coarse.csv")]
    assert [each["series"][0]["added"] for each in added] == [3, 0, 3]
    stored = [(each["symbol"], each["interval"]) for each in printed("check --home w")["series"]]
    assert stored == [("BTC/USDT", "1h"), ("BTC/USDT", "4h")]


def test_import_overwrites_only_when_told_to():
    write(range(3))
    assert "3 new candles" in run("import BTC.csv").stdout
    write(range(4), at_1="100,102,99,100,5")
    assert run("import BTC.csv").exit_code == 2
    assert "1 new candle of 4" in run("import BTC.csv --replace").stdout


def test_import_never_keeps_an_unfinished_candle():
    write(range(3), day="2099-01-01")
    result = printed("import BTC.csv")
    assert result["series"][0]["added"] == 0
    assert "not closed" in result["warnings"][0]


@pytest.mark.parametrize("command", ["check", "import", "fetch", "history"])
def test_every_command_has_help(command):
    assert "--json" in run(f"{command} --help").stdout


def test_any_command_counts_the_rows_that_it_skips():
    app = typer.Typer()

    @options.with_flags(data.FILE_FLAGS)
    def command(context: typer.Context):
        read_snapshots(data.data_of(context, [Path("rows.csv")], Path("none")), {}, Period())

    Path("rows.csv").write_text("time,token,price_usd\n2024-01-01,A,1\n2024-01-02,A,1\n2024-01-03,A,x")
    app.command()(command)
    assert run("--skip-bad-rows", app).stderr == "Warning: rows.csv: bad rows were left out (1).\n"


def test_replacing_an_import_on_a_wrong_clock_warns_of_what_is_left():
    write(range(8), at_4="101,101,99,100,5")
    printed("import BTC.csv")
    (warning,) = printed("import BTC.csv --timezone UTC+3 --replace")["warnings"]
    assert "stay as they were (3)" in warning
    assert printed("import BTC.csv --timezone UTC+3 --replace")["warnings"] == []


def test_a_backtest_says_that_it_passes_over_coarser_stored_candles(document):
    for hours in (range(0, 24, 4), range(3)):
        write(hours)
        printed("import BTC.csv")
    Path("hold.py").write_text("import edgeproof as ep\n@ep.strategy\ndef hold(market): pass\n")
    assert any("only the 1h candles" in warning for warning in document("backtest hold.py")["warnings"])
