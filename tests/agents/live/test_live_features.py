"""Adds, reversals and funding in a live worker, where orders wait and rates come late."""

import json
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from typer.testing import CliRunner

from edgeproof.agents.agent import FundingFile
from edgeproof.agents.live.delivery.log import write_log
from edgeproof.agents.live.messages import LOG
from edgeproof.agents.live.paper.record import paper_run
from edgeproof.cli import app
from edgeproof.execution.kernel.compiling import compiled
from edgeproof.market.clock import DAY, HOUR, time_column
from tests.agents.live.helpers import HOME, START, STEP, TOKENS, live, logged, strategy_of, write_data
from tests.agents.live.scenarios import INSTRUMENTS

# A candle's price is its signal.
BY_PRICE = """
import edgeproof as ep

@ep.array_strategy(stake_usd=100, max_entries=3, on_opposite="reverse", leverage=LEVERAGE)
def by_price(candles):
    price = candles.close
    return ep.Signals(price == 101, price == 102, price == 103, price == 104)
"""
ENTER_LONG, EXIT_LONG, ENTER_SHORT, EXIT_SHORT = 101, 102, 103, 104
RATES = Path("rates.parquet")


@pytest.fixture
def desk():
    with live() as opened:
        yield opened


def start(desk, leverage=None, **terms):
    desk.add_signal(BY_PRICE.replace("LEVERAGE", str(leverage)), **terms)
    desk.candle(False, X=100)
    desk.candle(X=100)


def feed(desk, *prices):
    for price in prices:
        desk.candle(X=price)


def actions():
    return " ".join(each["action"] for each in logged() if each["action"] != "heartbeat")


def publish(desk, rates, path=RATES, since=START - HOUR):
    """A row for each close so far."""
    times = range(since, desk.time + 1, STEP)
    table = pl.DataFrame([time_column("time", list(times)), pl.Series("rate", [rates.get(t, 0.0) for t in times])])
    table.with_columns(symbol=pl.lit("X")).write_parquet(path)


def codes(desk):
    return {warning.code for warning in paper_run(desk.store, "bot").warnings}


@pytest.mark.parametrize(
    ("prices", "told"),
    [
        ([ENTER_LONG, 100, 100, ENTER_SHORT, 100, 100], "open opened close open closed opened"),
        ([ENTER_LONG, 100, 100, ENTER_LONG, 100, 100], "open opened add added"),
        ([ENTER_LONG, EXIT_LONG, 100, 100, 100], "open opened close closed"),
        ([ENTER_LONG, EXIT_LONG, EXIT_SHORT, 100, 100], "open opened close closed"),
        ([ENTER_LONG, ENTER_SHORT, 100, 100, 100], "open opened close open closed opened"),
        ([ENTER_LONG, ENTER_SHORT, EXIT_SHORT, 100, 100], "open opened close closed"),
    ],
)
def test_a_signal_that_comes_while_an_order_waits_is_not_lost(desk, prices, told):
    start(desk)
    feed(desk, *prices)
    assert (actions(), desk.differences()) == (told, [])


def test_a_pause_lets_a_reversal_close_but_not_open_even_afterwards(desk):
    start(desk)
    feed(desk, ENTER_LONG)
    desk.store.pause("bot", True, by="ann")
    feed(desk, ENTER_SHORT)
    desk.store.pause("bot", False, by="ann")
    feed(desk, 100, 100, 100)
    assert (actions(), desk.differences()) == ("open opened close closed", [])


def test_a_late_step_does_not_add_and_an_add_goes_stale(desk):
    start(desk)
    feed(desk, ENTER_LONG, 100, 100)
    desk.candle(False, X=ENTER_LONG)
    feed(desk, 100, 100)
    assert not logged("add")
    feed(desk, ENTER_LONG)
    (add,) = logged("add")
    (HOME / LOG).unlink()
    desk.clock.now += HOUR
    write_log(desk.store)
    assert logged("missed_entry")[-1] == add | {"action": "missed_entry"}


@pytest.mark.parametrize("closes_first", [False, True])
@pytest.mark.parametrize(("signal", "side"), [(ENTER_LONG, 1), (ENTER_SHORT, -1)])
def test_a_late_rate_is_charged_once_to_what_was_held_then(desk, signal, side, closes_first):
    publish(desk, {})
    start(desk, funding=FundingFile(path=str(RATES)))
    feed(desk, signal, 100)
    rates = {desk.time: 0.05}  # before the fill
    feed(desk, 100, 110)
    rates[desk.time] = 0.01
    owed = side * desk.held()["X"].held * 110 * 0.01
    feed(desk, signal, 100, 100)
    if closes_first:
        feed(desk, signal + 1, 100, 100)
    assert "funding_missing" in codes(desk)
    before = desk.trades()[0]["pnl"]
    for _ in range(3):
        desk.candle(False, X=100)
        publish(desk, rates)
        desk.restart()
        desk.worker.tick()

    (trade,), (message,) = desk.trades(), logged("late_funding")
    assert [trade["funding_usd"], message["funding_usd"], before - trade["pnl"]] == pytest.approx([owed] * 3)
    assert paper_run(desk.store, "bot").equity["equity"][-1] == pytest.approx(1000 + trade["pnl"])
    assert "funding_missing" not in codes(desk)
    for table in ("trades", "entries") if closes_first else ():
        assert desk.store.db.one(f"SELECT pnl FROM {table}")[0] == trade["pnl"]
    RATES.unlink()
    assert desk.differences() == []


def test_a_changed_rate_is_made_up_and_a_dropped_one_is_not_refunded(desk):
    publish(desk, {})
    start(desk, funding=FundingFile(path=str(RATES)))
    feed(desk, ENTER_LONG, 100, 100)
    due, value = desk.time + STEP, 100 * desk.held()["X"].held
    for rate, since, paid in [(0.01, START, 0.01), (0.03, START, 0.03), (0.03, due + STEP, 0.03)]:
        desk.candle(False, X=100)
        publish(desk, {due: rate}, since=since)
        desk.worker.tick()
        assert desk.held()["X"].funding == pytest.approx(value * paid)
    assert desk.differences() == []


def test_a_table_that_cannot_be_read_holds_up_no_exit(desk):
    start(desk, funding=FundingFile(path=str(RATES)))
    feed(desk, ENTER_LONG, 100, 100, EXIT_LONG, 100, 100)
    assert "funding cannot be read" in logged("error")[0]["message"]
    assert logged("closed")
    assert "funding_missing" in codes(desk)


def test_a_rate_that_never_comes_stays_a_warning(desk):
    start(desk, leverage=2)
    feed(desk, ENTER_LONG, 100, 100, EXIT_LONG, 100, 100)
    desk.time += 8 * DAY
    feed(desk, 100, 100)
    assert json.loads(desk.store.db.one("SELECT state FROM books")[0])["funding"] == {
        "exposures": [],
        "given_up": {"X": 3},
    }
    assert "funding_missing" in codes(desk)


@pytest.mark.parametrize("leverage", [None, 2])
def test_only_leverage_pays_the_rates_in_the_workspaces_history(desk, leverage):
    (desk.workspace.history / "perp").mkdir(parents=True)
    start(desk, leverage)
    feed(desk, ENTER_LONG, 100, 100)
    publish(desk, {desk.time: 0.01}, desk.workspace.history / "funding.parquet")
    feed(desk, 100)
    assert desk.held()["X"].funding == pytest.approx(desk.held()["X"].held if leverage else 0)


def test_funding_can_be_set_and_dropped_while_it_runs(desk):
    def change(*words):
        return CliRunner().invoke(app, ["agent", "set", *words, "--home", str(HOME)])

    start(desk)
    desk.add(TOKENS, "tokens")
    assert change("bot", "--funding", str(RATES)).exit_code == 2
    publish(desk, {})
    assert "for signal strategies" in change("tokens", "--funding", str(RATES)).output
    for words in ([], ["--funding", str(RATES)], ["--no-funding"]):
        assert change("bot", *words).exit_code == 0
        feed(desk, ENTER_LONG, 100, 100)
        publish(desk, {desk.time: 0.01})
        feed(desk, EXIT_LONG, 100, 100)
    assert [trade["funding_usd"] > 0 for trade in desk.trades()] == [False, True, False]
    assert desk.differences() == []


def test_an_account_keeps_its_instruments_and_knows_them_again(desk):
    desk.worker.settings = {"instruments": {"X": INSTRUMENTS["B"]}}
    start(desk)
    assert desk.worker.ignored_settings() == []
    desk.restart()
    feed(desk, ENTER_LONG, 100, 100)
    assert desk.held()["X"].held == 0.5


def test_compiling_the_kernel_makes_no_step_late(desk, monkeypatch):
    def compile_slowly():
        monkeypatch.setattr(compiled, "compiled_advance", compile_once)
        for price in (100, ENTER_LONG):
            desk.candle(False, X=price)
        return compile_once()

    compile_once = compiled.compiled_advance
    desk.add_signal(BY_PRICE.replace("LEVERAGE", "None"))
    desk.candle(False, X=100)
    monkeypatch.setattr(compiled, "compiled_advance", compile_slowly)
    desk.worker.tick()
    assert [tuple(row) for row in desk.store.db.all("SELECT time, may_enter FROM steps")] == [(desk.time, 1)]


def test_commands_that_replay_no_candles_do_not_import_numba():
    with live() as desk:
        start(desk)
        feed(desk, ENTER_LONG, 100, 100)
        desk.store.add("tokens", strategy_of("tokens"), by="ann")
    lines = ["agent add other bot.py", "agent list", "agent show bot", "agent pause bot", "shadow list"]
    lines += [f"worker --replay {write_data('tokens', 0.1)}", "parity tokens"]
    script = (
        "import sys; from edgeproof.cli import app\n"
        f"for line in {lines}: assert not app([*line.split(), '--home={HOME}'], standalone_mode=False)\n"
        "assert 'numba' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True, stdout=subprocess.DEVNULL)
