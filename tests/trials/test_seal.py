"""No door leads to the sealed days."""

import json
from pathlib import Path

import polars as pl
import pytest
from typer.testing import CliRunner

import edgeproof as ep
from edgeproof.ai_filters.export import EntryLog, write_chunk
from edgeproof.cli import app
from edgeproof.market.clock import DAY, NEVER, parse_time, to_datetime
from edgeproof.reports.documents.run import run_document
from edgeproof.reports.documents.sweep import sweep_document
from edgeproof.trials.ledger import TrialLedger
from edgeproof.trials.record import TrialRecord
from tests.validation.sweeps.cases import momentum, random_walk

RELEASE = Path(__file__).parents[1] / "release"
RULES, DATA = RELEASE / "rules", RELEASE / "files" / "data"
HOME = ".edgeproof"
KINDS = {
    "signal": (RULES / "cross.py", DATA / "candles", "2025-01-04T12:00:00Z"),
    "tokens": (RULES / "youngest.toml", DATA / "launches.parquet", "2025-01-06T12:00:00Z"),
    **{
        kind: (RULES / f"{kind}.toml", DATA / "history", "2025-01-07T00:00:00Z") for kind in ("trend", "carry", "yield")
    },
}


def cli(*words, status=0):
    result = CliRunner().invoke(app, list(map(str, words)))
    assert result.exit_code == status, result.output
    return json.loads(result.stdout) if "--json" in words and not status else " ".join(result.output.split())


def seal(moment):
    return cli("holdout", "seal", "--from", moment, "--json")


def codes(result):
    return [warning.code for warning in result.warnings]


def with_another_future(source, moment):
    """A copy of the data in which every number after `moment` is different."""
    for path in source.rglob("*.parquet") if source.is_dir() else [source]:
        frame = pl.read_parquet(path)
        later = pl.col("time").dt.epoch("ms") >= parse_time(moment, "") + (path.stem in ("funding", "pools")) * 2000
        copy = Path("other", path.relative_to(source.parent))
        copy.parent.mkdir(parents=True, exist_ok=True)
        changed = frame.with_columns(pl.col(pl.Float64) * pl.when(later).then(1.1).otherwise(1))
        changed.write_parquet(copy, metadata=pl.read_parquet_metadata(path))
    return Path("other", source.name)


@pytest.mark.parametrize("kind", KINDS)
def test_nothing_in_a_run_depends_on_the_sealed_days(kind):
    rules, data, moment = KINDS[kind]
    other = with_another_future(data, moment)
    assert ep.backtest(rules, data).return_pct != ep.backtest(rules, other).return_pct
    seal(moment)
    runs = [ep.backtest(rules, each, home=HOME) for each in (data, other)]
    assert run_document(runs[0]) | {"recipe": None} == run_document(runs[1]) | {"recipe": None}
    run = runs[0]
    frames = [run.equity, run.decisions, *run.prices.values(), *(plot.rows for plot in run.plots.values())]
    frames += [run.benchmark.equity] if run.benchmark else []
    assert max(frame["time"].max() for frame in frames if len(frame)) <= to_datetime(parse_time(moment, ""))
    assert "stopped_at_seal" in codes(run)


@pytest.mark.parametrize("kind", ["signal", "tokens", "trend"])
def test_periods_stop_at_the_seal_and_one_behind_it_is_refused(kind):
    rules, data, moment = KINDS[kind]
    at = parse_time(seal(moment)["sealed_from"], "")

    def period(**options):
        run = ep.backtest(rules, data, home=HOME, **options)
        return (*(parse_time(run.recipe.settings[name], "") - at for name in ("start", "end")), codes(run)[:1])

    stopped = (-DAY // 4, 0, ["stopped_at_seal"])
    assert period(days=0.25) == period(start=to_datetime(at - DAY // 4), days=30) == stopped
    assert period(end="2030-01-01")[1:] == stopped[1:]
    assert period(end=to_datetime(at - DAY // 4))[2] != stopped[2]
    assert "edgeproof confirm" in cli("backtest", rules, "--data", data, "--start", moment, status=2)


@pytest.mark.parametrize("walk_forward", [False, True])
def test_a_sweep_that_was_saved_before_the_seal_does_not_lead_past_it(walk_forward):
    def swept(data, **options):
        return ep.sweep(momentum(), data, {"lookback": [2, 4]}, walk_forward=walk_forward, workers=1, **options)

    swept(random_walk(), home=HOME)
    assert seal("2025-01-10")["trials_on_sealed_dates"] == 2
    result = swept(random_walk(), home=HOME)
    assert (result.resumed, result.trials, codes(result).count("stopped_at_seal")) == (0, 4, 1)
    assert result.equity.equals(swept(random_walk()[: 9 * 24]).equity)
    assert sweep_document(result)["end"] == "2025-01-10T00:00:00Z"


def test_explain_and_prompt_show_nothing_sealed():
    rules, data, moment = KINDS["tokens"]
    token = ep.backtest(rules, data).trades["symbol"][0]
    seal(moment)
    explain = ("explain", rules, "--data", data, "--token", token, "--time")
    cli(*explain, "2025-01-06T11:00")
    assert "is sealed" in cli(*explain, moment, status=2)
    seal("2025-01-04")
    prompt = ("prompt", RULES / "llm_signal.toml", "--data", DATA / "candles" / "AAA.parquet", "--time")
    assert "is sealed" in cli(*prompt, "2025-01-05", status=2)


def test_an_agents_history_from_a_backtest_stops_at_the_seal():
    rules, data, moment = KINDS["signal"]
    seal(moment)
    cli("agent", "add", "a", rules)
    imported = cli("agent", "import", "a", "--data", data, "--json")["imported"]
    sealed, whole = (ep.backtest(rules, data, home=home).statistics.closed_trades for home in (HOME, None))
    assert imported == sealed < whole
    assert [each["origin"] for each in cli("trials", "--json")["trials"]] == ["agent"]


def test_a_filter_is_not_judged_on_a_trade_that_closes_after_the_seal():
    log = EntryLog()
    run = ep.backtest(momentum(), random_walk(), entry_gate=log)
    dataset = write_chunk(run, log, "chunks")
    entered, closed = run.trades.select("entry_time", "exit_time").row(20)
    seal((entered + (closed - entered) / 2).isoformat())
    result = ep.ai_train(dataset, recent=0, home=HOME)
    assert (len(result.trades), "stopped_at_seal" in codes(result)) == (20, True)
    seal("2020-01-01")
    assert "is sealed" in cli("ai-train", "--file", dataset, "--local-only", status=2)


def test_a_seal_can_grow_but_only_open_lifts_it():
    assert cli("holdout", "show", "--json")["sealed"] is False
    assert "nothing to open" in cli("holdout", "open", status=2)
    assert not Path(HOME).exists()
    for moment in ("2025-01-10", "2025-01-10", "2025-01-08"):
        seal(moment)
    assert "holdout open" in cli("holdout", "seal", "--from", "2025-01-09", status=2)
    assert "Sealed from 2025-01-08" in cli("holdout", "show")
    assert [each["action"] for each in cli("holdout", "open", "--json")["history"]] == ["sealed", "sealed", "opened"]
    assert ep.backtest(momentum(), random_walk(), home=HOME).end == ep.backtest("momentum.py", random_walk()).end


@pytest.mark.parametrize(
    ("data", "moment"),
    [("candles", "2025-01-04T18:00"), ("launches.parquet", "2025-01-06T13:30"), ("history", "2025-01-08T12:00")],
)
def test_a_share_of_any_kind_of_data_can_be_sealed(data, moment):
    assert cli("holdout", "seal", "--last-pct", 25, "--data", DATA / data, "--json")["sealed_from"] == f"{moment}:00Z"


@pytest.mark.parametrize(
    ("flags", "text"),
    [
        ([], "either --from"),
        (["--from", "2025-01-01", "--last-pct", 5], "either --from"),
        (["--from", "soon"], "cannot read 'soon'"),
        (["--last-pct", 100, "--data", DATA / "candles"], "below 100"),
        (["--last-pct", "nan", "--data", DATA / "candles"], "below 100"),
        (["--last-pct", 25], "No data was given"),
        (["--last-pct", 25, "--data", "nowhere.csv"], "nowhere.csv"),
        (["--last-pct", 25, "--data", DATA / "trades.csv"], "As candles"),
    ],
)
def test_a_bad_seal_is_refused(flags, text):
    assert text in cli("holdout", "seal", *flags, status=2)
    assert not Path(HOME).exists()


def test_the_list_of_trials_is_bounded_and_its_totals_are_not():
    assert "Nothing has been tried" in cli("trials")
    facts = {"origin": "sweep", "kind": "signal", "strategy": "s\x1b[2J", "start": 0, "end": DAY, "simulated": False}
    with TrialLedger(HOME) as ledger:
        ledger.record_all([TrialRecord(key=str(number), params={"n": number}, **facts) for number in range(1500)])
    rules, data, _ = KINDS["signal"]
    run = cli("backtest", rules, "--data", data, "--json")
    listed = cli("trials", "--json")
    assert (listed["count"], len(listed["trials"])) == (1501, 1000)
    assert (listed["trials"][0]["return_pct"], listed["trials"][0]["symbols"]) == (run["return_pct"], ["AAA", "BBB"])
    assert len(cli("trials", "--json", "--limit", NEVER * 4)["trials"]) == 1501
    shown = cli("trials")
    assert ("1,501 trials" in shown, shown.count("n="), "\x1b" in shown) == (True, 19, False)


@pytest.mark.parametrize("content", [b"", b"not a database" * 100], ids=["emptied", "overwritten"])
def test_the_seal_outlives_a_damaged_ledger(content):
    rules, data, moment = KINDS["signal"]
    seal(moment)
    Path(HOME, "trials.sqlite").write_bytes(content)
    run = ep.backtest(rules, data, home=HOME)
    assert ("stopped_at_seal" in codes(run), run.end) == (True, to_datetime(parse_time(moment, "")))


def test_a_verdict_says_when_the_ledger_was_deleted():
    rules, data, moment = KINDS["signal"]
    seal(moment)
    run = ep.backtest(rules, data, home=HOME)
    assert "ledger_lost" not in codes(ep.compare("cash", run, home=HOME)[0])
    Path(HOME, "trials.sqlite").unlink()
    assert "ledger_lost" in codes(ep.compare("cash", run, home=HOME)[0])


def test_an_opened_seal_does_not_come_back_from_its_copy():
    seal("2025-03-01")
    cli("holdout", "open")
    Path(HOME, "trials.sqlite").unlink()
    assert not cli("holdout", "show", "--json")["sealed"]


def test_a_command_in_a_subfolder_does_not_slip_past_the_workspace(monkeypatch):
    rules, data, moment = KINDS["signal"]
    above, backtest = Path(HOME).resolve(), ("backtest", rules, "--data", data)
    cli(*backtest)
    Path("ideas").mkdir()
    monkeypatch.chdir("ideas")
    assert f"does not count the trials of {above}" in cli("trials")

    cli("holdout", "seal", "--from", moment, "--home", above)
    assert f"give --home {above}" in cli(*backtest, status=2)
    assert not Path(HOME).exists()
    cli(*backtest, "--home", HOME)
    assert "--home" not in cli(*backtest)
