"""Backtests through the API."""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import edgeproof as ep
from edgeproof.agents.agent import FilterTerms, LiveTerms
from edgeproof.agents.live.paper.accounts import open_account
from edgeproof.market.candles.series import columns_of
from edgeproof.market.candles.store import CandleStore
from edgeproof.market.clock import DAY
from edgeproof.strategies.loading import load_strategy
from edgeproof.trials.ledger import TrialLedger
from edgeproof.web.jobs import running
from tests.validation.gate_cases import RULES
from tests.web.helpers import configure

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_a_backtest_is_the_librarys_over_three_days_and_is_kept(client, workspace):
    run = client.post("/api/backtests", json={"rules": RULES, "params": {"position_pct": 50}}).json()
    expected = ep.backtest(RULES | {"position_pct": 50}, workspace.snapshots, days=3, cash=1000)
    assert (run["final_equity"], len(run["trades"])) == (expected.final_equity, len(expected.trades))
    assert [each["id"] for each in client.get("/api/runs").json()["runs"]] == [run["id"]]
    assert client.get(f"/api/runs/{run['id']}").json() == run


def test_a_backtest_is_a_trial_and_stops_at_the_seal(in_process, client, workspace):
    with TrialLedger(workspace.folder) as ledger:
        ledger.seal_from(seal := ledger.last_trial_end(None, None) - DAY)
        run = client.post("/api/backtests", json={"rules": RULES, "params": {"position_pct": 50}}).json()
        [newest] = ledger.latest(1)
    assert (newest["origin"], newest["return_pct"], newest["end"] < seal) == ("web", run["return_pct"], True)
    assert "stopped_at_seal" in run["warning_codes"]


def test_an_agents_own_code_runs_with_other_parameters(client, workspace, store):
    candles = ep.simulate_candles(3, interval="5m")
    CandleStore(workspace.candles).add(columns_of(candles))
    strategy = load_strategy(EXAMPLES / "trend.py")
    store.add("own", strategy, by="ann", cash=500, live=LiveTerms(symbols=(candles.symbol,), interval="5m"))
    params = {next(iter(strategy.bounds())): 12}
    run = client.post("/api/backtests", json={"agent": "own", "params": params}).json()
    assert run["final_equity"] == ep.backtest(strategy, candles, params=params, cash=500).final_equity
    assert client.post("/api/backtests", json={"agent": "own", "params": {"strategy": "other.py"}}).status_code == 422
    assert "Parameters of its code" in client.get("/backtest?agent=own").text


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"days": 0.24}, "days"),
        ({"days": 5.01}, "days"),
        ({"days": 0}, "days"),
        ({"days": True}, "days"),
        ({"cash": 99}, "cash"),
        ({"cash": 100_001}, "cash"),
        ({"data": "launches.parquet"}, "data"),
        ({"agent": "bot"}, "either"),
        ({"rules": RULES | {"stop_los_pct": 1}}, "stop_loss_pct"),
        ({"rules": RULES | {"rank_by": "scor"}}, "scor"),
        ({"rules": {"kind": ["dca"]}}, "kind"),
        ({"rules": {"kind": "dca"}}, "no history"),
    ],
)
def test_a_wrong_request_is_refused_by_name(client, change, named):
    answer = client.post("/api/backtests", json={"rules": RULES} | change)
    assert answer.status_code == 422
    assert named in answer.json()["detail"]


@pytest.mark.parametrize("body", ['{"cash": NaN}', "{", "[" * 100_000, '{"agent": "\\ud800"}'], ids=range(4))
def test_broken_json_is_refused(client, body):
    answer = client.post("/api/backtests", content=body, headers={"content-type": "application/json"})
    assert answer.status_code in (400, 404, 422)


@pytest.mark.parametrize("kind", ["signal", "engine", "llm_signal"])
def test_a_request_cannot_name_a_file(client, store, tmp_path, kind):
    file = tmp_path / "mine.py"
    file.write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    store.add("asks", load_strategy({"kind": "llm_signal"}), by="ann")
    named = {"system_prompt" if kind == "llm_signal" else "strategy": str(file)}
    for request in (
        {"rules": {"kind": kind, **named}},
        {"rules": RULES, "params": {"kind": kind, **named}},
        {"agent": "asks", "params": named},
    ):
        assert client.post("/api/backtests", json=request).status_code == 422
    assert not (tmp_path / "ran").exists()


def test_the_limits_are_settings(connect, workspace):
    configure(workspace, "web_max_cash = 2000\nweb_backtest_timeout_seconds = 0.01\nweb_backtests_at_once = 1")
    client = connect()
    assert client.post("/api/backtests", json={"rules": RULES, "cash": 2001}).status_code == 422
    # The second finds that the first gave its place back.
    assert [client.post("/api/backtests", json={"rules": RULES, "cash": 2000}).status_code for _ in "12"] == [504, 504]
    configure(workspace, "web_max_days = 2")
    with pytest.raises(ep.InputError, match="web_default_days"):
        connect()


def test_a_third_backtest_is_told_to_wait_and_pages_are_not(in_process, client, monkeypatch):
    started, go, real = threading.Barrier(3), threading.Event(), running.in_a_process

    def held(*arguments):
        started.wait(30)
        go.wait(30)
        return real(*arguments)

    monkeypatch.setattr(running, "in_a_process", held)
    edges = [{"days": 0.25, "cash": 100}, {"days": 5, "cash": 100_000}]
    with ThreadPoolExecutor(2) as pool:
        asked = [pool.submit(client.post, "/api/backtests", json={"rules": RULES} | edge) for edge in edges]
        started.wait(30)
        third, page = client.post("/api/backtests", json={"rules": RULES}), client.get("/")
        go.set()
    assert (third.status_code, third.headers["retry-after"], page.status_code) == (429, "5", 200)
    assert [each.result().json()["cash"] for each in asked] == [100, 100_000]


def test_an_agent_is_backtested_at_the_costs_that_its_paper_account_pays(in_process, client, workspace, store):
    open_account(store, store.agent("bot"), {"gas_usd": 3.0}, None)
    run = client.post("/api/backtests", json={"agent": "bot"}).json()
    assert run["final_equity"] == ep.backtest(RULES, workspace.snapshots, days=3, gas_usd=3).final_equity


def test_a_backtest_says_that_it_leaves_out_the_agents_pre_trade_check(in_process, client, store):
    store.add("careful", load_strategy(RULES), by="ann", live=LiveTerms(check=FilterTerms()))
    run = client.post("/api/backtests", json={"agent": "careful"}).json()
    assert "pre-trade check" in run["warnings"][0]
    assert run["warning_codes"][0] == "entry_filter_left_out"
    assert client.get("/api/runs").json()["runs"][0]["warning_codes"] == run["warning_codes"]


def test_a_body_that_is_not_marked_as_json_is_told_so(client):
    assert "Content-Type" in client.post("/api/backtests", data={"agent": "bot"}).json()["detail"]
