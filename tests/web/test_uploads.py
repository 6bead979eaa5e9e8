"""Uploads, and the listing of a workspace's data."""

import os
import tempfile
from pathlib import Path

import polars as pl
import pytest

import edgeproof as ep
from tests.agents.helpers import DATA
from tests.web.helpers import configure
from tests.web.workbench import CANDLES, SEAL, client_of, csv, trades, upload

DAY_FIRST = CANDLES.head(48).with_columns(pl.col("time").dt.strftime("%d|%m|%Y %H:%M"))
BAD_ROW = CANDLES.with_columns(high=pl.when(pl.int_range(pl.len()) == 5).then(0.01).otherwise("high"))
FUNDING = CANDLES.select("time", symbol=pl.lit("BTC"), rate=0.00001)


def listed(client):
    return [(each["source"], each["symbol"], each["interval"]) for each in client.get("/api/data").json()["data"]]


def test_candles_are_stored_once_and_listed_with_their_sealed_share(newcomer):
    added = [upload(newcomer, {"BTCUSDT_1h.csv": csv(CANDLES)}).json()["series"][0]["added"] for _ in "12"]
    assert added == [len(CANDLES), 0]
    newcomer.post("/api/holdout/seal", json={"start": SEAL})
    [stored] = newcomer.get("/api/data").json()["data"]
    assert (stored["symbol"], stored["interval"], stored["sealed_pct"]) == ("BTCUSDT", "1h", 25)


def test_snapshots_and_a_history_folder_are_stored_where_their_kinds_find_them(newcomer):
    history = {"mine/spot/BTC.csv": csv(CANDLES), "mine/funding.csv": csv(FUNDING), "mine/.DS_Store": b"\0"}
    assert upload(newcomer, {"tokens.csv": csv(DATA), **history}).status_code == 200
    assert listed(newcomer) == [("spot", "BTC", "1h"), ("funding", None, None), ("snapshots", None, None)]
    for rules in ({"kind": "dca", "coins": ["BTC"]}, {"kind": "token_filter", "rank_by": "quality"}):
        assert newcomer.post("/api/backtests", json={"rules": rules}).status_code == 200


@pytest.mark.parametrize(
    ("to", "name", "content", "options"),
    [
        ("data", "1h.csv", csv(CANDLES), {"symbol": "BTC"}),
        ("data", "BTC.csv", csv(DAY_FIRST), {"date_format": "%d|%m|%Y %H:%M"}),
        ("data", "BTC.csv", csv(BAD_ROW), {"skip_bad_rows": "true"}),
        ("results", "mine.csv", trades(24), {"cash": "1000"}),
    ],
    ids=["symbol", "date_format", "skip_bad_rows", "cash"],
)
def test_a_refusal_names_the_option_that_mends_it_and_the_form_has_that(newcomer, to, name, content, options):
    refusal, [option] = upload(newcomer, {name: content}, to), options
    flag = f"--{option.replace('_', '-')}"
    assert (refusal.status_code, flag in refusal.json()["detail"]) == (422, True)
    assert tempfile.gettempdir() not in refusal.json()["detail"]
    assert f'data-flag="{flag}"' in newcomer.get("/data").text
    assert upload(newcomer, {name: content}, to, **options).status_code == 200


def test_stored_candles_are_overwritten_only_when_that_is_asked_for(stocked):
    other = {"BTCUSDT.csv": csv(CANDLES.with_columns(pl.col("volume") + 1))}
    assert "--replace" in upload(stocked, other).json()["detail"]
    assert upload(stocked, other, replace="true").status_code == 200


@pytest.mark.parametrize(
    "name", ["../../BTC.csv", "/tmp/BTC.csv", "C:\\Users\\me\\BTC.csv", "~BTC.csv", "a/../BTC.csv"]
)
def test_a_files_name_cannot_lead_out_of_its_folder_and_nothing_is_left_behind(newcomer, tmp_path, monkeypatch, name):
    (scratch := tmp_path / "a/b/c").mkdir(parents=True)
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    assert upload(newcomer, {name: csv(CANDLES)}).status_code in (200, 422)
    assert not list(tmp_path.rglob("*.csv"))


def test_an_upload_never_runs_as_code(home, tmp_path):
    client, code = client_of(home), f"open({str(tmp_path / 'ran')!r}, 'w').close()".encode()
    for to in ("data", "results"):
        assert "`strategies` folder" in upload(client, {"mine.py": code}, to).json()["detail"]
    assert upload(client, {"strategies/mine.py": code, "strategies/BTC.csv": csv(CANDLES)}).status_code == 200
    assert client.get("/api/strategies").json()["strategies"] == ["example"]
    assert not (tmp_path / "ran").exists()


def test_an_upload_has_a_size_limit_of_its_own(home, in_process):
    home.folder.mkdir()
    configure(home, "web_max_body_bytes = 1024\nweb_max_upload_bytes = 20_000")
    client = client_of(home)
    assert upload(client, {"BTC.csv": csv(CANDLES.head(50))}).status_code == 200
    assert "web_max_upload_bytes" in upload(client, {"BTC.csv": csv(CANDLES)}).json()["detail"]
    head = b'--x\r\nContent-Disposition: form-data; name="files"; filename="BTC.csv"\r\n\r\n'
    undeclared = {"content": iter([head, csv(CANDLES)]), "headers": {"content-type": "multipart/form-data; boundary=x"}}
    assert client.post("/api/data", **undeclared).status_code == 413


def test_a_form_with_empty_fields_is_read_and_says_what_it_stored(newcomer):
    files = [("files", ("BTC.csv", csv(CANDLES)))]
    assert "BTC 1h: 2,880 new candles" in newcomer.post("/data", files=files, data={"symbol": "", "timezone": ""}).text
    assert "Choose one" in newcomer.post("/data", data={"symbol": ""}).text


def test_files_that_were_put_there_by_hand_are_offered_and_a_broken_one_is_named(newcomer, home):
    (spot := home.history / "spot").mkdir(parents=True)
    CANDLES.write_csv(spot / "BTC.csv")
    assert "This workspace has no" not in newcomer.get("/backtest?kind=dca").text
    assert 'value="spot 1h BTC"' in newcomer.get("/backtest").text
    (spot / "ETH.csv").write_text("time,price\n")
    assert "ETH.csv" in newcomer.get("/api/data").json()["problems"][0]
    assert listed(newcomer) == [("spot", "BTC", "1h")]


def test_a_result_is_a_run_and_a_trial_and_is_valued_on_the_workspaces_candles(stocked):
    [run_id] = upload(stocked, {"mine.csv": trades(24)}, "results", cash="1000").json()["runs"]
    run = stocked.get(f"/api/runs/{run_id}").json()
    Path("mine.csv").write_bytes(trades(24))
    expected = ep.read_run("mine.csv", data={"BTCUSDT": CANDLES}, cash=1000)
    assert (run["strategy"], run["equity_from"]) == ("mine.csv", "candles")
    assert run["max_drawdown_pct"] == pytest.approx(expected.max_drawdown_pct)
    assert stocked.get("/api/trials").json()["count"] == 1


def test_no_run_is_kept_unless_every_file_can_be_read(newcomer):
    answer = upload(newcomer, {"good.csv": trades(24), "notes.csv": b"a,b\n1,2\n"}, "results", cash="1000")
    assert answer.json()["detail"].startswith("notes.csv: this is not a result")
    assert newcomer.get("/api/runs").json()["runs"] == []


@pytest.mark.skipif("EDGEPROOF_TEST_DATA" not in os.environ, reason="EDGEPROOF_TEST_DATA is not set")
def test_two_real_freqtrade_results_lead_to_the_command_lines_verdict(newcomer):
    paths = sorted(Path(os.environ["EDGEPROOF_TEST_DATA"]).glob("results/freqtrade_pullback*.zip"))
    first, second = upload(newcomer, {path.name: path.read_bytes() for path in paths}, "results").json()["runs"]
    verdict = newcomer.post("/api/comparisons", json={"baseline": first, "candidate": second}).json()
    assert verdict["answer"] == ep.compare(*paths, home="elsewhere")[0].answer


def test_candles_on_a_brokers_clock_are_stored_only_once_it_is_stated(newcomer):
    file = {"BTCUSDT.csv": csv(CANDLES.with_columns(CANDLES["time"].dt.to_string("%Y.%m.%d %H:%M")))}
    assert "--timezone" in upload(newcomer, file).json()["detail"]
    assert newcomer.get("/api/data").json()["data"] == []
    assert upload(newcomer, file, timezone="UTC+3").status_code == 200
