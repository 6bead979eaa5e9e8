"""A shadow follows an agent, and can change nothing in it."""

import sys
import threading
from types import SimpleNamespace

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import edgeproof as ep
from edgeproof.agents.agent import FilterTerms, LiveTerms
from edgeproof.agents.live.background_jobs import BackgroundJobs
from edgeproof.agents.live.feeds import Feeds
from edgeproof.agents.live.models import Models
from edgeproof.agents.live.paper.accounts import find_account
from edgeproof.agents.live.paper.record import paper_run
from edgeproof.agents.live.time_limit import OverdueError
from edgeproof.agents.shadows import following as shadows
from edgeproof.agents.shadows.scoring import shadow_scores
from edgeproof.agents.workspace import WorkerSettings, Workspace
from edgeproof.ai_filters.rules import wallet_evidence
from edgeproof.market.clock import HOUR
from tests.agents.helpers import add
from tests.agents.shadows.helpers import replay, score, shadow, until, worker_for
from tests.model_server import INVALID_JSON, in_turn
from tests.strategies.tokens.helpers import at
from tests.validation.gate_cases import DIP, GOOD_FIX, RULES, launches, written

TOKENS = launches(12)
CANDLES = ep.simulate_candles(2, interval="15m").to_frame().with_columns(symbol=pl.lit("A"))

FILTER = "import sys\nimport edgeproof as ep\n\ndef gate(payload):\n    {}\n"
SIGNAL = 'import sys\nimport edgeproof as ep\n\n@ep.strategy(every="1h")\ndef rules(market):\n    {}\n'


def entry_filter(store, body, name="gate"):
    shadow(store, FilterTerms(gate=str(written(store.folder.parent, f"{name}.py", FILTER.format(body)))), name)


def same_trades(ours, theirs):
    assert_frame_equal(ours.trades, theirs.trades.select(ours.trades.columns), check_exact=True)
    return len(ours.trades) > 3


@pytest.fixture
def dip(store, tmp_path):
    add(store, path := written(tmp_path, "dip.py", DIP))
    return path


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("raise RuntimeError('broken')", "broken"),
        ("return 'perhaps'", "perhaps"),
        ("sys.exit('gone')", "yet to judge"),
        ("payload['signal']['prices']['currentPrice'] = 0; payload.clear(); return False", "Not enough"),
    ],
)
def test_a_bad_filter_leaves_the_trades_and_the_record_unchanged(store, dip, body, said):
    entry_filter(store, body)
    failed = ["The shadow gate of bot failed: SystemExit: gone"] if "exit" in body else []
    replay(store, CANDLES.head(96), failed)
    replay(store, CANDLES, failed)
    assert same_trades(paper_run(store, "bot"), ep.backtest(dip, CANDLES))
    prices = store.db.all("SELECT json_extract(payload, '$.signal.prices.currentPrice') FROM entries")
    assert all(price for (price,) in prices)
    assert said in score(store)["verdict"]


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("raise RuntimeError('broken')", "failed at"),
        ("sys.exit('gone')", "no step"),
        ("market.candles('15m', 2).close[:] = 1", "failed at"),
        ("market.candles('15m', 2).close.setflags(write=True); market.candles('15m', 2).close[:] = 1", ""),
    ],
)
def test_bad_rules_leave_the_trades_unchanged(store, dip, tmp_path, body, said):
    shadow(store, written(tmp_path, "bad.py", SIGNAL.format(body)))
    failed = ["The shadow other of bot failed: SystemExit: gone"] if "exit" in body else []
    replay(store, CANDLES.head(96), failed)
    replay(store, CANDLES, failed)
    assert same_trades(paper_run(store, "bot"), ep.backtest(dip, CANDLES))
    assert said in score(store)["verdict"]


@pytest.mark.parametrize("kind", ["gate", "rules"])
def test_a_shadow_that_never_ends_is_given_up_at_the_time_limit(store, dip, tmp_path, kind):
    if kind == "gate":
        entry_filter(store, "while True: pass", "other")
    else:
        shadow(store, written(tmp_path, "endless.py", SIGNAL.format("while True: pass")))
    with worker_for(store, CANDLES.head(96)) as worker:
        worker.tick()
        with pytest.raises(OverdueError):
            shadows.catch_up(store, shadows.shadow_row(store, "bot", "other"), worker.feeds, worker.models, 0.3)


@pytest.mark.parametrize("kind", ["gate", "rules"])
def test_the_agent_trades_on_while_a_shadow_hangs(store, dip, tmp_path, monkeypatch, kind):
    latch = SimpleNamespace(reached=threading.Event(), released=threading.Event())
    monkeypatch.setitem(sys.modules, "latch", latch)
    body = "latch = sys.modules['latch']; latch.reached.set(); latch.released.wait()"
    if kind == "gate":
        entry_filter(store, body)
    else:
        shadow(store, written(tmp_path, "slow.py", SIGNAL.format(body)))
    with worker_for(store, CANDLES.head(96)) as worker:
        jobs = BackgroundJobs(worker, WorkerSettings())
        try:
            worker.tick()
            jobs.start_due()
            assert latch.reached.wait(60)
            CANDLES.write_parquet(worker.feeds.replayed[0])
            worker.tick()
            assert len(jobs.wait(0.01)) == 1
            assert same_trades(paper_run(store, "bot"), ep.backtest(dip, CANDLES))
        finally:
            latch.released.set()
            jobs.wait(60)


@pytest.mark.parametrize("kind", ["tokens", "signal"])
def test_a_shadow_with_the_agents_own_rules_matches_it_through_a_pause(store, tmp_path, kind):
    rules, data = (RULES, TOKENS) if kind == "tokens" else (written(tmp_path, "dip.py", DIP), CANDLES)
    add(store, rules)
    shadow(store, rules)
    for share, paused in ((0.3, False), (0.6, True), (1, False)):
        store.pause("bot", paused, by="ann")
        replay(store, data.filter(pl.col("time") <= data["time"].quantile(share, "lower")))
    own, other = paper_run(store, "bot"), paper_run(store, "bot", "other")
    assert same_trades(own, other)
    assert own.equity.equals(other.equity)
    assert len(own.trades) < len(ep.backtest(rules, data, gas_usd=0).trades)


def test_a_shadow_sees_only_what_comes_after_it_was_added(store):
    add(store)
    replay(store, until(6, TOKENS))
    shadow(store, GOOD_FIX)
    entry_filter(store, "return False")
    replay(store, TOKENS)
    assert paper_run(store, "bot", "other").equity["time"][0] == at(7 * 60)
    later = paper_run(store, "bot").trades.filter(pl.col("entry_time") > at(6 * 60))
    assert shadow_scores(store)[0]["vetoes"] == len(later) > 0


def test_a_shadow_removed_in_mid_step_leaves_no_account_for_its_namesake(store, tmp_path):
    add(store)
    shadow(store, GOOD_FIX)
    replay(store, TOKENS)
    row, workspace = shadows.shadow_row(store, "bot", "other"), Workspace(store.folder)
    shadows.remove_shadow(store, "bot", "other", by="ann")
    shadows.catch_up(store, row, Feeds(workspace, [tmp_path / "data.parquet"]), Models(workspace, store.now), 60)
    assert find_account(store, "bot", "other") is None


def test_a_live_only_filter_is_never_asked_about_the_past(store, clock, tmp_path):
    add(store)
    path = written(tmp_path, "news.py", "def gate(payload):\n    return False\n\ngate.live_only = True\n")
    shadow(store, FilterTerms(gate=str(path)))
    replay(store, TOKENS)
    assert score(store)["failed"] == score(store)["entries"] > 0

    store.db.run("DELETE FROM votes")
    clock.now = store.db.all("SELECT max(time) FROM entries")[0][0] + HOUR // 60
    workspace = Workspace(store.folder)
    shadows.catch_up(store, shadows.shadow_row(store, "bot", "other"), Feeds(workspace), Models(workspace, clock), 60)
    assert (score(store)["vetoes"], score(store)["failed"]) == (1, score(store)["entries"] - 1)


def test_a_model_is_asked_once_about_each_entry(store, model_server):
    good, poor = ({"direction": "LONG", "quality": quality, "reason": "Thin."} for quality in (4, 3))
    model_server.script = in_turn(poor, good | {"direction": "SHORT"}, good)
    add(store, live=LiveTerms(model="ollama/test", base_url=model_server.url("ollama")))
    shadow(store, FilterTerms(model="ollama/test"))
    replay(store, until(6, TOKENS))
    replay(store, TOKENS)
    own, result = paper_run(store, "bot"), score(store)
    assert same_trades(own, ep.backtest(RULES, TOKENS, gas_usd=0))
    assert len(model_server.requests) == result["entries"] == len(own.trades)
    assert [(veto["symbol"], veto["reason"]) for veto in result["vetoed"]] == [
        (symbol, "Thin.") for symbol in own.trades["symbol"][:2]
    ]


def test_a_models_nonsense_is_a_failure_and_not_a_veto(store, model_server):
    model_server.script = lambda messages: INVALID_JSON
    add(store, live=LiveTerms(model="ollama/test", base_url=model_server.url("ollama")))
    shadow(store, FilterTerms(model="ollama/test"))
    replay(store, until(2, TOKENS))
    result = score(store)
    assert result["vetoes"] == result["saved_usd"] == 0
    assert result["failed"] or result["error"]


@pytest.mark.parametrize(
    ("buyers", "top_pct", "allowed"),
    [
        *[(15, 50, True), (14, 50, False), (15, 50.1, False), (0, None, False)],
        *[(15, None, True), (None, 50, True), (None, 51, False)],
    ],
)
def test_the_wallet_evidence_filter_on_both_sides_of_its_bounds(buyers, top_pct, allowed):
    ruling = wallet_evidence({"additionalIndicators": {"buyers_1h": buyers, "top_buyer_pct": top_pct}})
    assert ruling["quality"] == (5 if allowed else 1)
    assert ("broad" in ruling["reason"]) == (allowed and None not in (buyers, top_pct))


def test_the_wallet_evidence_filter_fails_on_data_without_wallets(store):
    add(store)
    shadow(store, FilterTerms(gate=shadows.WALLET_EVIDENCE))
    replay(store, TOKENS)
    assert score(store)["failed"] == score(store)["entries"] > 0
    assert "neither buyers_1h nor top_buyer_pct" in score(store)["verdict"]
