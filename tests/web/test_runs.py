"""The form for backtests, and the saved runs."""

import re
from dataclasses import replace

import pytest
import tomli_w

import edgeproof as ep
from edgeproof.agents.live.paper.accounts import open_account
from edgeproof.reports.saving import save
from edgeproof.strategies.loading import load_strategy
from tests.validation.gate_cases import RULES
from tests.web.workbench import CANDLES, STRATEGY, put_strategy


@pytest.mark.parametrize(
    ("text", "days", "problem"),
    [("rank_by = ", "", "as TOML"), ('kind = "signal"', "", "cannot name code"), ('kind = "dca"', "x", "not a number")],
)
def test_the_form_keeps_what_was_typed_and_says_what_is_wrong(client, text, days, problem):
    answer = client.post("/backtest", data={"text": f"# mine\n{text}", "days": days})
    assert answer.status_code == 422
    assert all(part in answer.text for part in ("# mine", problem))


def test_the_demos_runs_are_listed_and_a_broken_one_is_passed_over(client, workspace):
    run = ep.backtest(RULES, workspace.snapshots, days=1)
    save(run, workspace.folder / "demo/runs/tokens")
    save(run, workspace.folder / "runs/broken").with_name("run.json").write_text("{")
    assert re.findall(r'href="/runs/(.*?)"', client.get("/runs").text) == ["demo-tokens"]
    assert "attachment" in client.get("/runs/demo-tokens/report.html").headers["content-disposition"]


def test_an_agents_edited_rules_keep_its_cash_and_costs_and_can_be_edited_again(in_process, client, store):
    open_account(store, store.add("rich", load_strategy(RULES), by="ann", cash=2500), {"gas_usd": 3.0}, None)
    assert 'value="2500"' in client.get("/backtest?agent=rich").text
    form = {"agent": "rich", "text": f"# mine\n{tomli_w.dumps(RULES)}", "cash": "2500"}
    page = client.post("/backtest", data=form)
    assert client.get(f"/api{page.url.path}").json()["recipe"]["settings"]["gas_usd"] == 3
    (again,) = re.findall(r'href="(/backtest\?run=.*?)"', page.text)
    assert all(part in client.get(again).text for part in ("# mine", 'name="agent" value="rich"', 'value="2500"'))


@pytest.mark.parametrize("is_demo", [False, True])
def test_an_unfinished_run_says_so_in_the_list_and_on_its_page(connect, workspace, is_demo):
    run = ep.backtest(RULES, workspace.snapshots, days=1)
    save(replace(run, complete=False, warnings=("Mind this.",)), workspace.folder / "runs/cut")
    client = connect(is_demo=is_demo)
    assert all(part in client.get("/runs").text for part in ("Unfinished", "1 warning"))
    assert "Unfinished run" in client.get("/runs/cut").text


def test_a_run_that_cannot_be_read_is_refused_in_words(client, workspace):
    run = ep.backtest(RULES, workspace.snapshots, days=1)
    save(run, workspace.folder / "runs/broken").with_name("run.json").write_text("{")
    for path in ("/runs/broken", "/api/runs/broken"):
        assert "cannot be read" in client.get(path).text


def test_a_token_agent_may_keep_a_cash_that_is_below_the_limit(in_process, client, store):
    store.add("small", load_strategy(RULES), by="ann", cash=50)
    assert re.search(r'name="cash"[^>]* min="0" value="50"', client.get("/backtest?agent=small").text)
    form = {"agent": "small", "text": tomli_w.dumps(RULES)}
    assert [client.post("/backtest", data=form | {"cash": cash}).status_code for cash in ("50", "51")] == [200, 422]


@pytest.mark.parametrize("name", ["lookback=48", "50% (final) #2?", "größer, ja", "imports/1-mine"])
def test_a_run_is_listed_and_opens_whatever_its_folder_is_called(client, workspace, name):
    save(ep.backtest(RULES, workspace.snapshots, days=1), workspace.folder / "runs" / name)
    (address,) = re.findall(r'href="(/runs/.*?)"', client.get("/runs").text)
    assert [client.get(path).status_code for path in (address, f"{address}/report.html", f"/api{address}")] == [200] * 3


def test_runs_gates_and_sweeps_are_listed_with_market_and_parameters_and_can_be_searched(newcomer, home):
    put_strategy(home, "dip.py", STRATEGY)
    dip, data, runs = load_strategy(home.folder / "strategies/dip.py"), {"BTCUSDT": CANDLES}, home.folder / "runs"
    save(ep.backtest(dip, data, params={"fall_pct": 0.7}), runs / "a")
    save(ep.backtest(dip, {"ETHUSDT": CANDLES}), runs / "b")
    save(ep.gate(dip, [dip.with_params({"fall_pct": 0.8})], data), runs / "c")
    save(ep.sweep(dip, data, {"fall_pct": [0.2, 0.25]}), runs / "d")

    def found(words):
        return "".join(sorted(re.findall(r'href="/runs/(.)"', newcomer.get("/runs", params={"q": words}).text)))

    searches = {"": "abcd", "DIP": "abcd", "btc/usdt": "acd", "fall_pct=0.7": "a", "fall_pct=0.8 gate": "c"}
    searches |= {"sweep fall_pct=0.25": "d", "eth gate": ""}
    assert {words: found(words) for words in searches} == searches
    assert all(newcomer.get(f"/runs/{name}").status_code == 200 for name in "cd")
    assert [run["id"] for run in newcomer.get("/api/runs?q=btc").json()["runs"]] == ["a"]


@pytest.mark.parametrize(
    ("words", "found"), [("eth/usdt", 1), ("BTC/USDT", 0), ("fall_pct=0.2", 0), ("fall_pct=0.25", 1)]
)
def test_a_search_knows_a_coin_by_any_name_and_a_value_only_whole(newcomer, home, words, found):
    put_strategy(home, "dip.py", STRATEGY)
    run = ep.backtest(home.folder / "strategies/dip.py", {"ETH": CANDLES}, params={"fall_pct": 0.25})
    save(run, home.folder / "runs/one")
    assert len(newcomer.get("/api/runs", params={"q": words}).json()["runs"]) == found
