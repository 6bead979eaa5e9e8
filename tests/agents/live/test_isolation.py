"""An agent that hangs or fails holds up no other, and its positions' own exits go on."""

import sys
import threading
import time
from pathlib import Path

import pytest

from edgeproof.agents.agent import FilterTerms
from edgeproof.agents.live.paper.record import paper_run
from edgeproof.agents.live.parity import parity
from edgeproof.agents.live.time_limit import OverdueError, TimeLimit
from edgeproof.agents.live.worker import open_worker
from edgeproof.agents.workspace import Workspace
from edgeproof.market.clock import DAY, HOUR
from edgeproof.strategies.loading import load_strategy
from tests.agents.live.helpers import HOME, TOKENS, coded, live, logged, write_data
from tests.model_server import http_error

# The test switches the trouble on and off, and cuts the time limit only then, so that a busy machine changes nothing.
TROUBLE = """
import sys, time
from pathlib import Path

def trouble():
    how = Path("trouble").read_text() if Path("trouble").exists() else ""
    while how == "loop":
        pass
    while how == "sleep" and Path("trouble").exists():
        time.sleep(0.05)
    if how == "exit":
        sys.exit()
    if how == "raise":
        raise ValueError("broken")
"""
LEVELS = "take_profit_pct=10, stop_loss_pct=5, minutes=60"
CALLBACK = f"""{TROUBLE}
import edgeproof as ep

def manage(market, position):
    trouble()

@ep.strategy(manage=manage)
def bot(market):
    trouble()
    market.state["asked"] = market.state.get("asked", 0) + 1
    return ep.long({LEVELS}, note=str(market.state["asked"]))
"""
ARRAY = f"""{TROUBLE}
import edgeproof as ep

@ep.array_strategy({LEVELS})
def bot(candles):
    trouble()
    return candles.close > 0
"""
FREQTRADE = f"""{TROUBLE}
from freqtrade.strategy import IStrategy

class Bot(IStrategy):
    timeframe, stoploss, minimal_roi = "5m", -0.05, {{"0": 0.1}}

    def populate_indicators(self, frame, metadata):
        trouble()
        self.asked = {{metadata["pair"]: {{}}}}
        return frame

    def populate_entry_trend(self, frame, metadata):
        return frame.assign(enter_long=1)

    def populate_exit_trend(self, frame, metadata):
        return frame

    def confirm_trade_entry(self, pair, **others):
        self.asked[pair]["count"] = self.asked[pair].get("count", 0) + 1
        return True

    def confirm_trade_exit(self, **others):
        trouble()
        return True
"""
ASKS = f"""
import edgeproof as ep
from pydantic import BaseModel

class Answer(BaseModel):
    sell: bool

def manage(market, position):
    return ep.close() if market.ask(f"Sell at {{position.minutes_open}}?", Answer).sell else None

@ep.strategy(manage=manage)
def bot(market):
    return ep.long({LEVELS})
"""
ENGINE = f"""{TROUBLE}
import edgeproof as ep

@ep.engine(needs=["perp"])
def bot(markets, portfolio):
    trouble()
    if "BTC" in markets.coins(perp=True) and not portfolio.holdings:
        return [ep.perp("BTC", "short", 50, stop_loss_pct=2)]
"""
SHORT = 0.2


@pytest.fixture
def desk():
    with live() as opened:
        yield opened
    Path("trouble").unlink(missing_ok=True)


@pytest.fixture(autouse=True)
def short_limit_in_trouble(monkeypatch):
    """Whatever is in `trouble()` or in a model's call by then has run out of time."""
    from edgeproof.agents.live import time_limit

    def wait(futures, seconds, until):
        before = {thread.ident for thread in threading.enumerate() if getattr(thread, "was_caught", False)}
        while not real(futures, SHORT, until).done:
            for thread in threading.enumerate():
                if thread.ident not in before and in_trouble(thread):
                    thread.was_caught = True
                    return

    real = time_limit.wait
    monkeypatch.setattr(time_limit, "wait", wait)


def in_trouble(thread):
    frame = sys._current_frames().get(thread.ident)
    while frame and frame.f_code.co_name != "trouble":
        frame = frame.f_back
    return frame and frame.f_locals.get("how") in ("loop", "sleep")


def codes(desk, name="bot"):
    return [warning.code for warning in paper_run(desk.store, name).warnings]


def opened(desk, **symbols):
    for _ in range(3):
        desk.candle(**symbols)
    assert list(desk.held()) == list(symbols)


@pytest.mark.parametrize(
    ("code", "how", "prices", "reason"),
    [
        (CALLBACK, "loop", [100, (100, 90)], "stop_loss"),
        (CALLBACK, "sleep", [100, 120], "take_profit"),
        (CALLBACK, "exit", [100] * 12, "time_expired"),
        (CALLBACK.replace("def manage", "async def manage"), "loop", [100, (100, 90)], "stop_loss"),
        (CALLBACK + "trouble()", "sleep", [100, (100, 90)], "stop_loss"),
        (ARRAY, "loop", [100, 120], "take_profit"),
        (ARRAY, "raise", [100, (100, 90)], "stop_loss"),
    ],
    ids=["loop", "sleep", "exit", "async", "loading", "array loop", "array error"],
)
def test_a_signals_exits_work_while_its_strategy_is_down_and_it_comes_back(desk, code, how, prices, reason):
    desk.add_signal(code)
    opened(desk, X=100)
    Path("trouble").write_text(how)
    desk.restart()
    for price in prices:
        desk.candle(X=price)
    assert [each["reason"] for each in logged("closed")] == [reason]
    assert (len(logged("open")), logged("error")[0]["agent"], logged("heartbeat")[-1]["failing"]) == (1, "bot", ["bot"])
    assert "strategy_down" in codes(desk)

    Path("trouble").unlink()
    for _ in range(2):
        desk.candle(X=100)
    assert (len(logged("open")), desk.worker.failures, desk.differences()) == (2, {}, [])
    assert logged("open")[-1]["note"] == ("" if code == ARRAY else "2")


@pytest.mark.parametrize(("last", "reason"), [((100, 90), "stop_loss"), (120, "roi")])
def test_a_freqtrade_strategys_exits_work_while_it_is_down(desk, last, reason):
    pytest.importorskip("freqtrade")
    desk.add_signal(FREQTRADE, symbols=("X/USDT",))
    opened(desk, **{"X/USDT": 100})
    Path("trouble").write_text("loop")
    for price in (100, last):
        desk.candle(**{"X/USDT": price})
    assert [each["reason"] for each in logged("closed")] == [reason]
    assert '"count"' in desk.store.db.one("SELECT state ->> 'trader' FROM books")[0]
    Path("trouble").unlink()
    for _ in range(2):
        desk.candle(**{"X/USDT": 100})
    assert (len(logged("open")), desk.worker.failures, desk.differences()) == (2, {}, [])


@pytest.mark.parametrize("failure", ["budget", "unreachable", "refused", "hangs"])
def test_exits_work_while_the_model_is_down(desk, model_server, failure):
    def trouble(messages):
        how = "sleep"  # noqa: F841
        while Path("trouble").exists():
            time.sleep(0.05)
        return {"sell": False}

    model_server.script = lambda messages: {"sell": False}
    (HOME / "edgeproof.toml").write_text(f"model_retries = 0\nmax_calls = {1 if failure == 'budget' else 99}")
    desk.add_signal(ASKS, model="ollama/test", base_url=model_server.url("ollama"))
    opened(desk, X=100)
    Path("trouble").touch()
    if failure == "unreachable":
        model_server.close()
    model_server.script = trouble if failure == "hangs" else lambda messages: http_error(401)
    for price in (100, 100, (100, 90)):
        desk.candle(X=price)
    Path("trouble").unlink()
    assert [each["reason"] for each in logged("closed")] == ["stop_loss"]
    assert logged("error")
    assert {"strategy_down", "failed_decisions"} & {*codes(desk)}
    assert desk.differences() == []


@pytest.mark.parametrize("cause", ["its check hangs", "its rules name no column"])
def test_a_tokens_stop_works_while_it_is_down(desk, cause):
    Path("gate.py").write_text(f"{TROUBLE}\ndef gate(_):\n    trouble()\n    return dict(direction='LONG', quality=5)")
    desk.add(check=FilterTerms(gate=f"{Path('gate.py').resolve()}:gate"))
    for _ in range(2):
        desk.snapshot(A=1, B=1)
    if cause == "its check hangs":
        Path("trouble").write_text("loop")
    else:
        desk.store.change_rules("bot", load_strategy(TOKENS | {"rank_by": "typo"}).definition(), by="ann", reason="")
    for price in (1, 0.5, 0.5):
        desk.snapshot(A=price, **dict.fromkeys("BCDEFGHIJKLM", 1))
    assert [(each["action"], each.get("reason")) for each in logged("open", "close")][1:] == [("close", "stop_loss")]
    assert ("strategy_down" in codes(desk), desk.held(), desk.differences()) == (True, {}, [])


def test_a_replay_gives_up_an_engine_that_hangs_once_its_stop_has_closed_it(store):
    store.add("bot", coded(ENGINE), by="ann")
    store.add("other", load_strategy({"kind": "dca"}), by="ann")
    for share in (0.1, 1.0):
        with open_worker(Workspace(HOME), {}, replayed=[write_data("dca", share)]) as worker:
            worker.tick()
        Path("trouble").write_text("loop")
    Path("trouble").unlink()
    bot, other = paper_run(store, "bot"), paper_run(store, "other")
    assert (list(worker.failures), bot.trades["reason"][-1], bot.end < other.end) == (["bot"], "stop_loss", True)
    assert "strategy_down" in [warning.code for warning in bot.warnings]
    assert parity(Workspace(HOME), store, "bot").differences == []


def test_the_others_step_while_one_hangs_within_its_limit(desk, monkeypatch):
    monkeypatch.setitem(globals(), "in_trouble", lambda thread: False)
    desk.add_signal(CALLBACK, "a-sleeper")
    desk.add_signal()
    desk.candle(X=100)
    Path("trouble").write_text("sleep")
    for prices in (100, 100, (100, 90)):
        desk.candle(X=prices, tick=False)
        while paper_run(desk.store, "bot").end.timestamp() * 1000 < desk.time:
            desk.worker.tick(0.01)
    assert desk.trades()[0]["reason"] == "stop_loss"
    assert (desk.trades("a-sleeper"), desk.worker.failures) == ([], {})


def test_a_busy_loop_is_ended_at_its_limit(monkeypatch):
    monkeypatch.undo()
    limit, threads = TimeLimit(SHORT), []

    def loop():
        threads.append(threading.current_thread())
        while True:
            pass

    with pytest.raises(OverdueError, match="step_timeout_seconds"):
        limit.run(loop)
    for thread in threads:
        thread.join(60)
        assert not thread.is_alive()
    assert limit.run(lambda: 1, 300) == 1
    limit.close()


@pytest.mark.parametrize(("setting", "answer"), [("max_calls = 0", None), ("", "Nonsense")], ids=["budget", "invalid"])
def test_failed_checks_are_failures_and_not_vetoes(desk, model_server, setting, answer):
    model_server.script = lambda messages: answer
    (HOME / "edgeproof.toml").write_text(setting)
    terms = {"model": "ollama/test", "base_url": model_server.url("ollama"), "check": FilterTerms(model="ollama/test")}
    desk.add(**terms)
    desk.add_signal(name="signal", **terms)
    for _ in range(3):
        desk.store_candle("X", desk.time + 300_000, 100)
        desk.snapshot(A=1)
    for name in ("bot", "signal"):
        record = paper_run(desk.store, name)
        assert (record.funnel["check_failed"], record.funnel["vetoed"]) == (3, 0)
        assert record.decisions.select("action", "code").unique().rows() == [("failed", "check_failed")]
        assert "filter_unreliable" in codes(desk, name)
        assert any("the check failed" in each["message"] for each in logged("error") if each["agent"] == name)
        assert desk.differences(name) == []


def test_the_budget_starts_anew_at_midnight(desk, model_server):
    model_server.script = lambda messages: {"sell": False}
    (HOME / "edgeproof.toml").write_text("max_calls = 1")
    desk.add_signal(ASKS, model="ollama/test", base_url=model_server.url("ollama"))
    opened(desk, X=100)
    calls = []
    for _ in range(11):
        desk.candle(X=100)
        calls.append((desk.time % DAY < 23 * HOUR, len(model_server.requests)))
    assert set(calls) == {(False, 1), (True, 2)}


def test_a_source_that_hangs_as_it_loads_is_reported_and_leaves_few_threads(desk, monkeypatch):
    monkeypatch.setattr(sys, "released", threading.Event(), raising=False)
    Path("source.py").write_text("import sys\ndef trouble(how='sleep'):\n    sys.released.wait()\ntrouble()")
    desk.add(coded(CALLBACK), source=str(Path("source.py").resolve()), symbols=("X",), interval="5m")
    before = threading.enumerate()
    for _ in range(6):
        desk.candle(X=100)
    stuck = [thread for thread in threading.enumerate() if thread not in before and in_trouble(thread)]
    sys.released.set()
    assert ("was given up" in logged("error")[0]["message"], len(stuck)) == (True, 3)
