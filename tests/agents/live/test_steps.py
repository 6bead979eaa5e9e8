"""Live steps, on a clock that the tests move."""

from pathlib import Path

import pytest

from edgeproof.agents.agent import FilterTerms
from edgeproof.agents.live.worker import open_worker
from edgeproof.errors import InputError
from edgeproof.market.clock import MINUTE, SECOND, iso
from edgeproof.strategies.loading import load_strategy
from tests.agents.live.helpers import ALWAYS, START, STEP, TOKENS, live, logged
from tests.model_server import http_error

FILTER = """
def gate(payload):
    return {"direction": "LONG", "quality": 1 if payload["signal"]["symbol"] == "A" else 5, "reason": "No A."}
"""
ASKS_THE_MODEL = """
import edgeproof as ep
from pydantic import BaseModel

class Answer(BaseModel):
    buy: bool

@ep.strategy()
def patient(market):
    if market.ask("Buy?", Answer).buy:
        market.state["yes"] = market.state.get("yes", 0) + 1
    return ep.long(take_profit_pct=50, stop_loss_pct=5) if market.state["yes"] == 3 else None
"""


@pytest.fixture
def desk():
    with live() as opened:
        yield opened


def orders():
    return [(message["action"], message["symbol"]) for message in logged("open", "close", "missed_entry")]


def test_a_token_fills_at_the_snapshot_after_the_decision_with_its_gas(desk):
    desk.add()
    desk.snapshot(A=1)
    assert (orders(), desk.held()) == ([("open", "A")], {})
    desk.snapshot(A={"price_usd": 2.0, "gas_usd": 4.0})
    assert desk.held()["A"].quantity == pytest.approx((500 - 4) / 2)
    desk.snapshot(A=1.5)
    desk.snapshot(A=1.25)
    trade = desk.trades()[0]
    assert (trade["entry_time"], trade["exit_time"], trade["reason"]) == (START + STEP, desk.time, "stop_loss")
    assert trade["exit_price"] == pytest.approx(1.25)
    assert desk.differences() == []


def test_a_signal_fills_at_the_first_open_after_the_decision_and_only_once(desk):
    desk.add_signal()
    for price in (100, 101, 102, 103):
        desk.candle(X=price)
        desk.worker.tick()
        desk.restart()
        desk.worker.tick()
    (trade,) = desk.trades()
    # The candle at 101 had opened ten seconds before the decision.
    assert (trade["entry_time"], trade["entry_price"]) == (START + STEP, 102)
    assert orders() == [("open", "X")]
    assert desk.differences() == []


def test_catching_up_on_candles_honours_a_crossed_stop_and_enters_only_at_the_fresh_step(desk):
    desk.add_signal()
    for _ in range(3):
        desk.candle(X=100)
    for prices in (100, (100, 90), 100, 100, 100):
        desk.candle(X=prices, tick=False)
    desk.restart()
    desk.worker.tick()
    (trade,) = desk.trades()
    assert (trade["reason"], trade["exit_price"]) == ("stop_loss", 95)
    assert [message["time"] for message in logged("open", "missed_entry")] == [iso(START), iso(desk.time)]
    assert desk.differences() == []


def test_catching_up_on_snapshots_sells_at_a_price_that_could_still_be_had(desk):
    desk.add()
    desk.snapshot(A=1, B=1)
    desk.snapshot(A=1, B=1)
    for price in (0.7, 1, 1):
        desk.snapshot(A=price, B=1, tick=False)
    desk.restart()
    desk.worker.tick()
    assert orders() == [("open", "A"), ("close", "A")]
    desk.snapshot(A=0.9)
    (trade,) = desk.trades()
    assert (trade["reason"], trade["exit_price"]) == ("stop_loss", pytest.approx(0.9))
    assert desk.differences() == []


def test_a_gap_in_the_snapshots_does_not_make_an_old_one_fresh(desk):
    desk.add()
    desk.snapshot(A={"sellable": False})
    desk.time += 60 * MINUTE
    desk.snapshot(A=1, tick=False)
    desk.clock.now += 20 * MINUTE
    desk.worker.tick()
    assert orders() == []


def test_a_symbol_whose_candles_come_second_still_has_its_stop_checked(desk):
    desk.add_signal(symbols=("X", "Y"))
    for _ in range(3):
        desk.candle(X=100, Y=100)
    for _ in range(6):
        desk.candle(X=100, tick=False)
    desk.restart()
    desk.worker.tick()
    for back in range(6):
        desk.store_candle("Y", desk.time - back * STEP, (100, 90) if back == 4 else 100)
    desk.worker.tick()
    assert [(message["symbol"], message["reason"]) for message in logged("closed")] == [("Y", "stop_loss")]
    assert desk.differences() == []


def test_a_symbol_that_has_stopped_holds_up_the_others_once_and_briefly(desk):
    desk.add_signal(symbols=("X", "Y"))
    desk.store_candle("Y", START - 10 * STEP, 100)
    desk.candle(X=100)
    assert orders() == []
    desk.clock.now += STEP // 2 + SECOND
    desk.worker.tick()
    assert orders() == [("open", "X")]
    desk.candle(X=100)
    desk.candle(X=100)
    assert list(desk.held()) == ["X"]


def test_a_pause_stops_entries_and_not_exits(desk):
    desk.add()
    desk.snapshot(A=1, B=1)
    desk.snapshot(A=1, B=1)
    desk.store.pause("bot", True, by="ann")
    for _ in range(3):
        desk.snapshot(B=1, A=0.5)
    assert (orders(), desk.held()) == ([("open", "A"), ("close", "A")], {})
    desk.store.pause("bot", False, by="ann")
    desk.snapshot(B=1)
    assert orders()[2:] == [("open", "B")]
    assert desk.differences() == []


def test_a_purchase_is_cancelled_aloud_if_the_sale_before_it_fails(desk):
    desk.add()
    for price in (1, 1, 0.5):
        desk.snapshot(A=price, B=1)
    desk.snapshot(A={"sellable": False}, B=1)
    assert [message["symbol"] for message in logged("cancelled")] == ["B"]
    assert list(desk.held()) == ["A"]


def test_a_second_worker_is_refused(desk):
    with pytest.raises(InputError, match="Another worker"), open_worker(desk.workspace, {}):
        pass


def test_one_agents_error_stops_no_other_and_is_announced_once(desk):
    desk.add(TOKENS | {"rank_by": "absent"}, "a-bad-column")
    desk.add_signal(ALWAYS.replace("return", "raise SystemExit; "), "a-quitter")
    desk.add()
    desk.add(name="twin")
    for _ in range(3):
        desk.store_candle("X", desk.time + STEP, 100)
        desk.snapshot(A=1)
    assert list(desk.held()) == list(desk.held("twin")) == ["A"]
    assert [message["agent"] for message in logged("error")] == ["a-bad-column", "a-quitter"]
    assert logged("heartbeat")[-1]["failing"] == ["a-bad-column", "a-quitter"]

    desk.store.change_rules("a-bad-column", load_strategy(TOKENS).definition(), by="ann", reason="typo")
    desk.snapshot(A=1)
    assert "a-bad-column" not in desk.worker.failures
    assert logged("open")[-1]["time"] == iso(desk.time)


def test_new_rules_apply_from_the_next_step_and_an_open_token_keeps_its_exits(desk):
    desk.add()
    desk.snapshot(A=1)
    desk.snapshot(A=1)
    desk.store.change_rules("bot", load_strategy(TOKENS | {"stop_loss_pct": 5}).definition(), by="ann", reason="")
    desk.snapshot(A=0.9, B=1)
    assert orders() == [("open", "A")]
    desk.snapshot(A=0.8, B=1)
    assert [(each["version"], each["stop_loss"]) for each in logged("open")] == [(1, 0.8), (2, 0.95)]
    assert desk.differences() == []


def test_an_open_signal_position_keeps_its_exits_under_new_rules(desk):
    desk.add_signal()
    for _ in range(3):
        desk.candle(X=100)
    tighter = load_strategy("bot.py").with_params({"stop_pct": 1})
    desk.store.change_rules("bot", tighter.definition(), by="ann", reason="")
    for prices in ((100, 97), (100, 90), 100, 100, (100, 97)):
        desk.candle(X=prices)
    assert [trade["exit_price"] for trade in desk.trades()] == [95, 99]
    assert desk.differences() == []


def test_the_check_vetoes_entries_and_when_it_breaks_exits_go_on(desk):
    Path("gate.py").write_text(FILTER)
    desk.add(check=FilterTerms(gate=f"{Path('gate.py').resolve()}:gate"))
    desk.snapshot(A=1, B=1)
    desk.snapshot(A=1, B=1)
    assert list(desk.held()) == ["B"]
    Path("gate.py").unlink()
    for _ in range(2):
        desk.snapshot(C=1, B=0.5)
    assert (orders(), desk.held()) == ([("open", "B"), ("close", "B")], {})
    assert "the check failed" in logged("error")[0]["message"]
    assert desk.differences() == []


def test_a_slow_model_delays_the_fill_and_one_that_fails_blocks_the_entry(desk, model_server):
    def slowly(messages):
        desk.clock.now += STEP
        return {"direction": "LONG", "quality": 5, "reason": "Fine."}

    (desk.workspace.folder / "edgeproof.toml").write_text("model_retries = 0")
    desk.add(model="ollama/test", base_url=model_server.url("ollama"), check=FilterTerms(model="ollama/test"))
    model_server.script = lambda messages: http_error(500)
    desk.snapshot(A=1)
    assert (orders(), desk.worker.failures) == ([], {})
    model_server.script = slowly
    for price in (1.01, 1.02, 1.03):
        desk.snapshot(A=price)
    assert orders() == [("missed_entry", "A")]
    assert desk.held()["A"].entry_price == pytest.approx(1.03)
    assert desk.differences() == []


def test_a_strategy_that_asks_a_blind_model_keeps_its_state_between_steps(desk, model_server):
    model_server.script = lambda messages: {"buy": True}
    (desk.workspace.folder / "edgeproof.toml").write_text("blind = true")
    desk.add_signal(ASKS_THE_MODEL, model="ollama/test", base_url=model_server.url("ollama"))
    for _ in range(3):
        desk.candle(X=100)
    assert (logged("error"), orders()) == ([], [("open", "X")])
    assert desk.differences() == []


@pytest.mark.parametrize("failure", [http_error(500), http_error(429, retry_after="3600"), "Nonsense"])
def test_the_worker_goes_on_stepping_while_a_model_keeps_failing(desk, model_server, failure):
    model_server.script = lambda messages: failure
    (desk.workspace.folder / "edgeproof.toml").write_text("model_retries = 0")
    rules = ASKS_THE_MODEL.replace('"Buy?"', "str(market.time)")
    desk.add_signal(rules, model="ollama/test", base_url=model_server.url("ollama"))
    for _ in range(11):
        desk.candle(X=100)
        assert desk.worker.failures == {}
    model_server.script = lambda messages: {"buy": True}
    for _ in range(3):
        desk.candle(X=100)
    assert orders() == [("open", "X")]


def test_an_llm_signal_runs_forward_and_parity_calls_no_model(desk, model_server):
    rules = {"kind": "llm_signal", "every": "5m"}
    desk.add(rules, symbols=("X",), interval="5m", model="ollama/test", base_url=model_server.url("ollama"))
    desk.candle(X=100)
    calls = len(model_server.requests)
    assert (desk.worker.failures, desk.differences(), len(model_server.requests)) == ({}, [], calls)
