"""`reconcile`, the API's fills, adopted costs and the watch, on an agent that the worker has run."""

import json
import re
import shutil
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from fastapi.testclient import TestClient
from typer.testing import CliRunner

import edgeproof as ep
from edgeproof.agents.live.paper.record import paper_run
from edgeproof.agents.reconciling.real_record import PostedFill, add_fills, keep_trades, real_stretches
from edgeproof.agents.reconciling.trades import WholeTrade
from edgeproof.agents.store import AgentStore
from edgeproof.agents.watching.backtest import PositionSizes
from edgeproof.cli import app
from edgeproof.market.clock import DAY
from edgeproof.web.app import create_app
from edgeproof.web.settings import open_workspace

HOME = Path(".edgeproof")
DAILY = """
import edgeproof as ep

@ep.strategy(every="1d")
def daily(market, minutes: int = 720):
    return ep.long(minutes=minutes, size=0.5)
"""


def edgeproof(line, status=0):
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def document(line):
    return json.loads(edgeproof(f"{line} --json").stdout)


def write_candles():
    """Simulated: 100 days that rise, 40 more of the same, and then 60 that fall."""
    rng = np.random.default_rng(1)
    close = 100 * np.exp(np.cumsum(np.repeat([0.002, -0.006], [560, 240]) + 0.004 * rng.standard_normal(800)))
    open_ = np.append(100, close[:-1])
    prices = {"open": open_, "high": np.maximum(open_, close), "low": np.minimum(open_, close), "close": close}
    times = 1_704_067_200_000 + 6 * 3_600_000 * np.arange(800)
    frame = pl.DataFrame({"time": times, "symbol": "BTC/USDT", **prices, "volume": 1e6})
    for name, days in (("past", 100), ("good", 140), ("more", 150), ("all", 200)):
        frame.head(4 * days).write_parquet(f"{name}.parquet")


def real_fills(trades, slippage=0.0008, fee=0.0012):
    """Twice the size, at worse prices and a higher fee."""
    return [
        {
            "id": f"{number}{side}",
            "timestamp": int((row[f"{end}_time"] + timedelta(seconds=3)).timestamp() * 1000),
            "symbol": "BTCUSDT",
            "side": side,
            "price": (price := row[f"{end}_price"] * (1 + sign * slippage)),
            "amount": 2 * row["quantity"],
            "fee": 2 * row["quantity"] * price * fee,
        }
        for number, row in enumerate(trades.drop_nulls("exit_time").to_dicts())
        for end, side, sign in (("entry", "buy", 1), ("exit", "sell", -1))
    ]


def paper(name=""):
    with AgentStore(HOME) as store:
        return paper_run(store, "bot", name)


@pytest.fixture(scope="module")
def _prepared(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("reconciling"))
        write_candles()
        Path("daily.py").write_text(DAILY)
        edgeproof("agent add bot daily.py --data past.parquet")
        edgeproof("worker --replay good.parquet")
        trades = paper().trades.tail(41).with_row_index().filter(pl.col("index") != 7)
        pl.DataFrame(real_fills(trades)).write_csv("real.csv")
    return folder


@pytest.fixture(autouse=True)
def _workspace(_prepared, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(_prepared, tmp_path / "copy"))


def drifts():
    lines = map(json.loads, (HOME / "decisions.jsonl").read_text().splitlines())
    return [line for line in lines if line["action"] == "drift"]


@pytest.mark.parametrize(("flags", "method"), [("", "repriced"), ("--data good.parquet", "rerun")])
def test_a_file_is_reconciled_with_the_paper_record_or_a_backtest(flags, method):
    trials = document("trials")
    found = document(f"reconcile bot real.csv {flags}")
    parts, (costs,), effect = found["parts"], found["costs"], found["effect"]
    assert (found["paired_trades"], found["missed_trades"], found["extra_trades"]) == (40, 1, 0)
    assert sum(filter(None, parts.values())) == pytest.approx(found["real_pnl"] - found["reference_pnl"])
    assert (parts["funding"], parts["unexplained"], parts["slippage"] < parts["fees"] < 0) == (None, 0, True)
    assert [costs[name]["adopt_bps"] for name in ("fee", "slippage")] == pytest.approx([12, 13], abs=0.05)
    assert (effect["method"], effect["before"]["cost_bps"]) == (method, pytest.approx(15, abs=0.05))
    data = "good.parquet" if flags else "past.parquet"
    dearer = ep.backtest("daily.py", data, fee_bps=12, slippage_bps=13)
    assert effect["after"]["return_pct"] == pytest.approx(dearer.return_pct, abs=0.3)
    assert effect["after"]["breakeven_cost_bps"] == pytest.approx(dearer.statistics.breakeven_cost_bps, abs=0.3)
    assert document("trials") == trials


def test_the_report_is_shown_and_saved():
    assert "Where the gap comes from" in edgeproof("reconcile bot real.csv --out out").stdout
    assert sorted(path.name for path in Path("out").iterdir()) == ["reconciliation.json", "report.html"]


def test_adopted_costs_are_paid_from_the_next_step_by_the_agent_and_its_shadows():
    before = paper().trades.drop_nulls("exit_time")
    Path("other.py").write_text(DAILY.replace("720", "360"))
    edgeproof("shadow add bot other --rules other.py")
    assert not document("agent show bot")["edge"]["backtest"]["other_costs"]
    assert document("reconcile bot real.csv --adopt")["adopted"]
    assert document("agent show bot")["edge"]["backtest"]["other_costs"]
    edgeproof("worker --replay more.parquet")
    assert paper().trades.head(len(before)).equals(before)
    for run in (paper(), paper("other")):
        last = run.trades.drop_nulls("exit_time").row(-1, named=True)
        assert 10_000 * last["costs_usd"] / last["turnover_usd"] == pytest.approx(25, abs=0.1)
    edgeproof("parity bot --data more.parquet")
    # The real fills are still held against what each paper trade was charged.
    assert document("reconcile bot real.csv")["costs"][0]["slippage"]["measured_bps"] == pytest.approx(13, abs=0.05)
    dearer = ep.backtest("daily.py", "past.parquet", fee_bps=12, slippage_bps=13)
    watched = document("agent watch bot --data past.parquet --end 2024-06-01")["backtest"]
    assert (watched["return_pct"], watched["other_costs"]) == (pytest.approx(dearer.return_pct, abs=0.05), False)


def test_too_few_fills_adopt_nothing():
    pl.read_csv("real.csv").head(10).write_csv("few.csv")
    assert "too_few_fills" in document("reconcile bot few.csv")["warning_codes"]
    assert "Nothing was adopted" in edgeproof("reconcile bot few.csv --adopt", 3).stderr


def test_sealed_days_are_rerun_only_for_the_rules_that_traded_them():
    edgeproof("holdout seal --from 2024-04-25")
    rerun = "reconcile {} real.csv --data good.parquet"
    own = document(rerun.format("bot"))
    assert (own["end"] > "2024-05-15", own["effect"]["end"]) == (True, "2024-04-25T00:00:00Z")
    Path("other.py").write_text(DAILY.replace("720", "2880"))
    edgeproof("agent add other other.py")
    edgeproof("agent update bot other.py")
    for name in ("other", "bot"):
        found = document(rerun.format(name))
        assert found["end"] <= "2024-04-25T00:00:00Z"
        assert "sealed_days_left_out" in found["warning_codes"]


def test_the_api_takes_fills_once_and_reconciles_them():
    client = TestClient(create_app(open_workspace(HOME)), base_url="http://127.0.0.1:8000")
    fills = pl.read_csv("real.csv").rename({"timestamp": "time", "amount": "quantity"}).to_dicts()

    def post(fills, name="bot", **options):
        return client.post(f"/api/agents/{name}/fills", json={"fills": fills}, **options)

    assert client.get("/api/agents/bot/reconciliation").status_code == 422
    assert post(fills[:11]).json() == {"added": 11, "repeats": 0, "fills": 11}
    new = fills[-1]
    bad = [{"price": 0}, {"price": "nan"}, {"side": "up"}, {"time": 1_700_000_000}, {"time": "2999-01-01"}, {"x": 1}]
    assert [post([new, fills[20] | each]).status_code for each in bad] == [422] * len(bad)
    assert post([new] * 1001).status_code == 422
    assert post([new, fills[0] | {"price": 1}]).status_code == 409
    assert post([new], "nobody").status_code == 404
    assert post([new], headers={"origin": "http://127.0.0.1:9"}).status_code == 403
    assert post(fills[::-1]).json() == {"added": 69, "repeats": 11, "fills": 80}
    found = client.get("/api/agents/bot/reconciliation").json()
    assert found["parts"] == document("reconcile bot")["parts"]
    assert "Real record" in client.get("/agents/bot").text
    assert found["parts"] == pytest.approx(document("reconcile bot real.csv")["parts"])


def test_both_records_are_placed_in_the_range():
    edgeproof("reconcile bot real.csv")
    edgeproof("reconcile bot real.csv")
    edge = document("agent show bot")["edge"]
    on_paper, real = (edge["records"][kind]["latest"] for kind in ("paper", "real"))
    assert (edge["status"], on_paper["days"], real["days"], drifts()) == ("inside", 40, 40, [])
    # The real trades are twice the size, which does not count, and pay 20 bps more, which does.
    assert 3 < on_paper["return_pct"] - real["return_pct"] < 5
    edgeproof("reconcile bot --forget")
    assert list(document("agent show bot")["edge"]["records"]) == ["paper"]


def test_trades_that_are_not_the_agents_are_not_kept():
    pl.read_csv("real.csv").with_columns(pl.col("timestamp") + 11 * 3_600_000).write_csv("other.csv")
    assert "few_pairs" in document("reconcile bot other.csv --within-minutes 5")["warning_codes"]
    assert "Most of these trades do not match" in edgeproof("reconcile bot other.csv --within-minutes 5").stdout
    assert list(document("agent show bot")["edge"]["records"]) == ["paper"]


def test_a_lost_edge_is_announced_once_and_a_new_version_starts_a_new_watch():
    edgeproof("worker --replay more.parquet")
    edgeproof("worker --replay all.parquet")
    edgeproof("worker --replay all.parquet")
    (message,) = drifts()
    assert (message["record"], message["version"], message["return_pct"] < message["floor_pct"]) == ("paper", 1, True)
    assert "2024-05-20" < message["time"] < "2024-06-20"
    assert "fell below" in edgeproof("agent show bot").stdout

    Path("other.py").write_text(DAILY.replace("720", "360"))
    edgeproof("agent update bot other.py")
    edge = document("agent show bot")["edge"]
    assert (edge["status"], "edgeproof agent watch bot --data" in edge["answer"]) == ("no_backtest", True)
    assert document("agent watch bot --data all.parquet --end 2024-02-01")["status"] == "short_backtest"
    assert document("agent watch bot --data all.parquet")["status"] == "no_record"


@pytest.mark.parametrize("cause", ["paused", "down"])
def test_idle_days_do_not_count_against_the_edge(cause):
    edgeproof("agent pause bot")
    edgeproof("worker --replay all.parquet")
    if cause == "down":
        with AgentStore(HOME) as store:
            store.db.run("UPDATE steps SET may_enter = 1, down = 'It hung.' WHERE NOT may_enter")
    edge = document("agent show bot")["edge"]
    assert (edge["status"], edge["records"]["paper"]["latest"]["days"]) == ("inside", 41)


def real_record(*files):
    for name in files:
        assert document(f"reconcile bot {name}")["extra_trades"] == 0
    return document("agent show bot")["edge"]["records"]["real"]["latest"]["return_pct"]


def test_part_exits_in_rows_of_their_own_make_the_same_real_record():
    names = ("symbol", "side", "entry_time", "exit_time", "entry_price", "exit_price", "stake_usd", "pnl")
    trades = paper().trades.drop_nulls("exit_time").tail(40).select(names)
    halves = trades.filter(pl.col("pnl") > 0).with_columns(pl.col("stake_usd", "pnl") / 2)
    later = halves.with_columns(pl.col("exit_time") + timedelta(minutes=1))
    trades.write_csv("whole.csv")
    pl.concat([trades.filter(pl.col("pnl") <= 0), halves, later]).write_csv("parts.csv")
    whole = real_record("whole.csv")
    edgeproof("reconcile bot --forget")
    assert real_record("parts.csv") == pytest.approx(whole)


@pytest.mark.parametrize("command", ["reconcile bot", "agent import bot --trades"])
@pytest.mark.parametrize("columns", [["entry_price", "exit_price"], []])
def test_leverage_counts_once_in_the_real_record(command, columns):
    trades = paper().trades.drop_nulls("exit_time").tail(40)
    trades = trades.select("symbol", "entry_time", "exit_time", "pnl", "stake_usd", *columns)
    trades.write_csv("plain.csv")
    trades.with_columns(pl.col("stake_usd") / 10, leverage=10).write_csv("margin.csv")
    plain = real_record("plain.csv")
    edgeproof("reconcile bot --forget")
    with AgentStore(HOME) as store:
        store.db.run("UPDATE agents SET history_from = NULL")
    edgeproof(f"{command} margin.csv")
    assert real_record() == pytest.approx(plain)


def test_a_file_replaces_only_its_own_symbols_posted_fills():
    def fills(symbol):
        sides = enumerate(("buy", "sell"))
        terms = {"symbol": symbol, "price": 1, "quantity": 1}
        return [PostedFill(id=side, time=1_704_067_200_000 + at, side=side, **terms) for at, side in sides]

    with AgentStore(HOME) as store:
        add_fills(store, "bot", [*fills("BTCUSDT"), *fills("ETHUSDT")])
        keep_trades(store, "bot", [WholeTrade(symbol="BTC", side=1, entry_time=1, exit_time=2 * 10**12, pnl=1)])
        assert [each.symbol for stretch in real_stretches(store, "bot") for each in stretch] == ["BTC", "ETHUSDT"]


def test_one_symbols_file_leaves_the_trades_of_another():
    def trade(symbol, day, pnl):
        return WholeTrade(symbol=symbol, side=1, entry_time=day * DAY, exit_time=day * DAY + 1, pnl=pnl)

    with AgentStore(HOME) as store:
        keep_trades(store, "bot", [trade("ETH/USDT", 2, -70)])
        keep_trades(store, "bot", [trade("BTC/USDT", 1, 1), trade("BTC/USDT", 3, 1)])
        keep_trades(store, "bot", [trade("BTC", 1, 2), trade("BTC", 3, 3)])
        assert sorted(each.pnl for stretch in real_stretches(store, "bot") for each in stretch) == [-70, 2, 3]


@pytest.mark.parametrize(
    ("backtest", "values", "shares"),
    [
        ([0.1, 0.1, 0.4], [700, 700, 2800], [0.1, 0.1, 0.4]),  # a ladder, in a larger account
        ([0.5, 0.5], [100, 100, 1000], [0.5, 0.5, 0.5]),  # a deposit
        ([0.1, 0.3], [1, 3] * 30 + [10, 30] * 30, [0.1, 0.3]),  # and once it is long past
        ([], [], []),
    ],
)
def test_real_positions_keep_their_sizes_beside_each_other(backtest, values, shares):
    found = PositionSizes.of(np.array(backtest)).of_real(np.array(values, float))
    assert found[len(found) - len(shares) :] == pytest.approx(shares)


def test_a_position_that_the_bot_never_closed_is_valued_at_the_markets_last_price():
    edgeproof("agent pause bot")
    edgeproof("worker --replay all.parquet")
    *closed, bought, _ = real_fills(paper().trades.tail(10))
    pl.DataFrame([*closed, bought]).write_csv("stuck.csv")
    found = document("reconcile bot stuck.csv --end 2025-01-01")
    fall = pl.read_parquet("all.parquet")["close"][-1] - bought["price"]
    assert found["trades"][-1]["real"]["pnl"] == pytest.approx(bought["amount"] * fall, rel=0.01)
    assert "open_trades_unvalued" not in found["warning_codes"]


def test_a_bot_that_only_lost_less_by_trading_smaller_is_not_praised():
    edgeproof("worker --replay all.parquet")
    fills = pl.DataFrame(real_fills(paper().trades.tail(30)))
    fills.with_columns(pl.col("amount", "fee") / 4).write_csv("small.csv")
    said = " ".join(edgeproof("reconcile bot small.csv").stdout.split())
    assert re.search(r"account lost \S+ less than .* At the same size it did \S+ worse", said)


def test_the_watch_says_when_real_sizes_are_unknown_or_unlike_the_backtests():
    trades = (
        paper().trades.drop_nulls("exit_time").tail(40).select("symbol", "entry_time", "exit_time", "pnl", "stake_usd")
    )
    trades.drop("stake_usd").write_csv("bare.csv")
    trades.with_columns(pl.col("pnl", "stake_usd") * pl.Series([1] * 38 + [8] * 2)).write_csv("wild.csv")
    edges = []
    for name in ("bare.csv", "wild.csv", "real.csv"):
        edgeproof(f"reconcile bot {name}")
        edges.append(document("agent show bot")["edge"])
    assert [(each["trades_without_size"], each["trades_resized"]) for each in edges] == [(40, 0), (0, 2), (0, 0)]
    assert ["real" in each["records"] for each in edges] == [False, True, True]
    assert ("with no size" in edges[0]["answer"], "far worse" in edges[1]["answer"]) == (True, True)


def test_posted_fills_of_other_symbols_stay_out_of_the_watch():
    own = real_record("real.csv")
    fills = (
        pl.read_csv("real.csv")
        .rename({"timestamp": "time", "amount": "quantity"})
        .with_columns(symbol=pl.lit("SOLUSDT"))
    )
    with AgentStore(HOME) as store:
        add_fills(store, "bot", [PostedFill(**fill) for fill in fills.to_dicts()])
    assert real_record() == own


@pytest.mark.parametrize("flags", ["", "--data good.parquet"])
def test_fills_that_begin_with_an_exit_are_refused(flags):
    fills = pl.DataFrame(real_fills(paper().trades.tail(20))).with_columns(amount=1.0)
    fills[1:].write_csv("cut.csv")
    assert "begin while a position in BTC/USDT was open" in " ".join(
        edgeproof(f"reconcile bot cut.csv {flags}", 2).stderr.split()
    )


@pytest.mark.parametrize(("flags", "warns"), [("--budget 0.1", True), ("--offline", True), ("", False)])
def test_adding_an_agent_says_which_model_limits_the_worker_will_not_use(flags, warns):
    assert ("edgeproof.toml" in edgeproof(f"agent add other daily.py {flags}").stderr) == warns
