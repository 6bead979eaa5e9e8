"""Each call that reaches a command starts a process, so a test asks several things of one server."""

import json
import os
import sys
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import psutil
import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from typer.testing import CliRunner

import edgeproof as ep
from edgeproof.cli import app
from edgeproof.cli.init import STARTERS
from edgeproof.mcp.server import server_for
from edgeproof.mcp.terms import RefereeTerms
from edgeproof.trials.ledger import TrialLedger
from tests.validation import momentum

HOME = Path(".edgeproof")
STRATEGY = """
import os, sys, time
import edgeproof as ep

@ep.strategy(every="1h")
def rules(market, follow: bool = False, each: int = 4):
    if market.time.hour % each:
        return None
    last = market.candles("1h", 1)
    BODY
    return (ep.long if (last.close[0] > last.open[0]) == follow else ep.short)(size=0.1, minutes=60)
"""


def write(body="pass", name="rules.py"):
    Path(name).write_text(STRATEGY.replace("BODY", body))


@pytest.fixture(autouse=True)
def _sealed(_isolated):
    momentum.candles(75).write_parquet("candles.parquet")
    write()
    momentum.seal(HOME)


class Agent:
    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def __call__(self, tool, **arguments):
        result = self.portal.call(self.client.call_tool, tool, arguments)
        assert not result.is_error, result.content[0].text
        assert json.loads(result.content[0].text) == result.structured_content
        assert len(result.content[0].text) < 4000
        return result.structured_content

    def refused(self, tool, **arguments):
        result = self.portal.call(self.client.call_tool, tool, arguments)
        assert result.is_error, result.content[0].text
        return result.content[0].text


@contextmanager
def connected(server):
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(server)) as client:
        yield Agent(portal, client)


def over_stdio(*flags, **env):
    words = ["-m", "edgeproof", "mcp", "--data", "candles.parquet", *flags]
    return connected(StdioServerParameters(command=sys.executable, args=words, env={**os.environ, **env}))


def in_process(seconds=600, cost_rules=None, **flags):
    return connected(server_for(RefereeTerms(HOME, {"data": ["candles.parquet"], **flags}, cost_rules or {}, seconds)))


def command(line):
    return CliRunner().invoke(app, line.split())


def test_a_search_is_counted_stops_at_the_seal_and_ends_in_the_words_of_the_command_line():
    with over_stdio("--fee-bps", "2") as agent:
        listed = agent.portal.call(agent.client.list_tools).tools
        assert [tool.name for tool in listed] == ["backtest", "sweep", "compare", "gate", "confirm", "trials", "data"]
        old, new = (agent("backtest", strategy="rules.py", params={"follow": on}) for on in (False, True))
        assert (new["end"], new["warning_codes"][0]) == ("2025-01-31T00:00:00Z", "stopped_at_seal")
        sweep = agent("sweep", strategy="rules.py", grid={"follow": [False, True], "each": [4, 6]})
        gate = agent("gate", current="rules.py", params={"follow": True}, window_days=7)
        compared = agent("compare", baseline=old["run"], candidates=[new["run"]])
        confirmed = agent("confirm", current="rules.py", params={"follow": True})
        trials = agent("trials", limit=2)
    assert [each["next_step"] for each in (sweep, gate, compared, confirmed)] == [*["confirm"] * 3, "adopt"]
    assert (sweep["winner"]["follow"], sweep["trials"], confirmed["look"]) == (True, 4, 1)
    assert len(trials["trials"]) == 2
    assert trials["count"] == json.loads(command("trials --json").stdout)["count"] >= 4
    typed = json.loads(command("confirm rules.py --set follow=true --data candles.parquet --fee-bps 2 --json").stdout)
    shared = confirmed.keys() - {"report"}
    assert {key: typed[key] for key in shared} == {key: confirmed[key] for key in shared}
    assert Path(confirmed["report"]).is_file()


def test_nothing_that_a_strategy_does_breaks_the_protocol_and_each_edit_is_loaded():
    noise = """print('{"jsonrpc": "2.0"'); os.write(1, b"\\xff{"); os.write(2, b"\\nError: no\\n"); sys.stdin.read()"""
    with over_stdio(OPENAI_API_KEY="not-a-real-key") as agent:
        for body, message in [
            ("sys.exit(0)", "Your code called sys.exit()"),
            ("os._exit(0)", "ended with status 0, and gave no result"),
            ("os.kill(os.getpid(), 9)", "gave no result"),
            (f"{noise}; raise ValueError('x' * 9000 + str(os.environ.get('OPENAI_API_KEY')))", "xNone"),
        ]:
            write(body)
            assert message in (text := agent.refused("backtest", strategy="rules.py"))
            assert len(text) < 2100
        write(noise)
        assert agent("backtest", strategy="rules.py")["closed_trades"] > 100


def test_a_call_that_hangs_is_stopped_with_its_process():
    write("time.sleep(600)")
    before = set(psutil.Process().children(recursive=True))
    with in_process(seconds=3) as agent:
        assert "stopped after 3 seconds" in agent.refused("backtest", strategy="rules.py")
        assert set(psutil.Process().children(recursive=True)) <= before
        assert "no such strategy file" in agent.refused("backtest", strategy="missing.py")


def test_no_argument_reaches_costs_data_dates_the_workspace_or_a_model():
    Path("free.toml").write_text('kind = "signal"\nstrategy = "rules.py"\nconfig = { fee = 0.0 }\n')
    Path("lp.toml").write_text('kind = "lp"\napy_haircut_pct = 0\n')
    backtest = {"strategy": "rules.py"}
    cases = [
        *(("backtest", backtest | {name: "0"}, "unknown argument") for name in ("fee_bps", "home", "data", "model")),
        *(("confirm", {"current": "rules.py", name: "0"}, "unknown argument") for name in ("start", "end", "symbol")),
        ("backtest", backtest | {"params": {"stale_haircut_pct": 0}}, "it is a cost"),
        ("backtest", backtest | {"params": {" apy_haircut_pct": 0}}, "it is a cost"),
        ("backtest", backtest | {"params": {"apy_haircut_pct=0 #": 1}}, "not the name"),
        ("backtest", backtest | {"params": {"fee_bps": 0}}, "unknown parameter 'fee_bps'"),
        ("sweep", backtest | {"grid": {"apy_haircut_pct": [0]}}, "it is a cost"),
        ("backtest", {"strategy": "--fee-bps=0"}, "no such strategy file"),
        ("backtest", {"strategy": "free.toml"}, "could set the fee"),
        ("gate", {"current": "rules.py", "fixes": ["free.toml"]}, "could set the fee"),
        ("confirm", {"current": "cash", "fix": "lp.toml"}, "must be 50 here"),
        ("compare", {"baseline": "cash", "candidates": ["candles.parquet"]}, "is not a `run`"),
        ("holdout", {}, "unknown tool"),
    ]
    with in_process() as agent:
        for tool, arguments, message in cases:
            assert message in agent.refused(tool, **arguments), arguments
    with in_process(cost_rules={"stale_haircut_pct": 20}) as agent:
        assert "must be 20 here" in agent.refused("backtest", strategy=str(STARTERS / "rules.toml"))


def test_no_sealed_price_or_result_is_shown():
    sealed = pl.col("time") == pl.datetime(2025, 2, 20, time_zone="UTC")
    momentum.candles(75).with_columns(high=pl.when(sealed).then(987654.0).otherwise("high")).write_parquet(
        "candles.parquet"
    )
    assert "987654" in command("data check candles.parquet --json").stdout
    command("backtest rules.py --data candles.parquet --home early")
    momentum.seal("early")
    write("assert market.time.month == 1, market.price")
    with connected(server_for(RefereeTerms(Path("early"), {"data": ["candles.parquet"]}, {}, 600))) as agent:
        assert agent("data") == {
            "sealed_from": "2025-01-31T00:00:00Z",
            "data": [
                {"kind": "series", "symbol": "AAA", "interval": "1h", "candles": 1800, "simulated": False}
                | {"start": "2025-01-01T00:00:00Z", "end": "2025-03-17T00:00:00Z"}
            ],
            "left_out": 0,
        }
        assert [trial["return_pct"] for trial in agent("trials")["trials"]] == [None]
        assert "2025-02" not in json.dumps(agent("backtest", strategy="rules.py", end="2025-03-01"))
        text = agent.refused("confirm", current="cash", fix="rules.py")
        assert "not shown" in text
        assert "AssertionError" not in text


def _lift():
    with TrialLedger(HOME) as ledger:
        ledger.open_seal()


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda: (HOME / "edgeproof.toml").write_text("fee_bps = 0"), "has changed"),
        (lambda: Path("fees.json").write_text('{"fee": 0.0}'), "has changed"),
        (_lift, "has been lifted"),
        ((HOME / "trials.sqlite").unlink, "has lost trials"),
        (lambda: (HOME / "trials.sqlite").write_text("damaged" * 100), "cannot be written"),
    ],
)
def test_an_edited_workspace_stops_every_tool(edit, message):
    Path("config.json").write_text('{"add_config_files": ["fees.json"]}')
    Path("fees.json").write_text('{"fee": 0.001}')
    ep.backtest({"kind": "dca"}, ep.simulate_history(3, coins=2, perps=1, pools=2), home=HOME)
    with in_process(config=["config.json"]) as agent:
        edit()
        assert message in agent.refused("backtest", strategy="rules.py")


def test_confirm_needs_a_seal_and_a_new_seal_retires_earlier_runs():
    _lift()
    with in_process() as agent:
        assert "No dates are sealed" in agent.refused("confirm", current="cash", fix="rules.py")
        run = agent("backtest", strategy="rules.py")["run"]
        momentum.seal(HOME)
        assert "Backtest it again" in agent.refused("compare", baseline="cash", candidates=[run])


def test_the_model_of_the_workspace_is_never_called(model_server):
    (HOME / "edgeproof.toml").write_text(f'model = "openai/any"\nbase_url = "{model_server.url("openai")}"\n')
    Path("asks.toml").write_text('kind = "llm_signal"\nevery = "1h"\ntimeframes = { 1h = 24 }\n')
    with in_process() as agent:
        assert "offline" in agent.refused("backtest", strategy="asks.toml").lower()
    assert model_server.requests == []


def test_without_the_sdk_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    result = command("mcp")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "pip install '.[mcp]'" in result.stderr
