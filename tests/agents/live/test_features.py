"""Every feature of a signal strategy runs forward as it does in a backtest, and survives a restart."""

import multiprocessing
import random
import shutil
import sys
from collections import Counter
from pathlib import Path

import polars as pl
import pytest

import edgeproof as ep
from edgeproof.agents.agent import FundingFile, LiveTerms
from edgeproof.agents.live.background_jobs import run_replay
from edgeproof.agents.live.paper.record import paper_run
from edgeproof.agents.live.paper.stepper import Saved, Stepper
from edgeproof.agents.live.parity import parity
from edgeproof.agents.live.worker import open_worker
from edgeproof.agents.shadows.following import add_shadow
from edgeproof.agents.store import AgentStore
from edgeproof.agents.workspace import WorkerSettings, Workspace
from edgeproof.cli import main
from edgeproof.execution.forward import dump, load
from edgeproof.execution.kernel.records import AccountRow, OrderRow, Rung, SymbolRow, TradeRow
from edgeproof.market.candles.files import read_markets
from edgeproof.market.candles.funding import with_funding
from edgeproof.market.candles.series import Candles
from edgeproof.market.clock import HOUR, NEVER, SECOND
from edgeproof.strategies.signals import saving
from tests.agents.live.helpers import HOME, coded, logged, replay
from tests.agents.live.scenarios import INSTRUMENTS, code_of, write_market
from tests.agents.live.test_crash import steps_taken

FORMS, SEEDS = ("array", "callback"), range(6)
SETTINGS = {"instruments": INSTRUMENTS, "check_look_ahead": False}


def add(store, name, form, seed, funding):
    strategy = coded(code_of(form, seed), name)
    store.add(name, strategy, by="ann", live=LiveTerms(funding=FundingFile(path=str(funding)), settings=SETTINGS))
    return strategy


def assert_same(paper, backtest):
    expected = backtest.trades.sort("entry_time", "symbol").select(paper.trades.columns)
    assert paper.trades.to_dicts() == expected.to_dicts()
    assert paper.trades["funding_usd"].abs().sum() > 0
    assert paper.equity["equity"].to_list() == pytest.approx(backtest.equity["equity"].to_list())


def steps_of(strategy, data, timing, *, restarts):
    """`timing` gives a step's `may_enter` and `ready`."""
    saved, steps = Saved(1000.0), []
    stepper = Stepper(strategy, data, SETTINGS, saved, None)
    for time in list(stepper.times(NEVER)):
        steps.append(stepper.step(time, *timing(time)))
        if restarts and time < stepper.replay.last:
            stepper = Stepper(strategy, data, SETTINGS, load(Saved, dump(stepper.save())), None)
    return steps


def replayed(time):
    return True, None


def live(time):
    chance = random.Random(time)
    return chance.random() > 0.2, time + chance.choice([SECOND, SECOND, HOUR + SECOND])


@pytest.mark.parametrize("timing", [replayed, live])
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("form", FORMS)
def test_a_restart_at_every_step_changes_nothing(form, seed, timing):
    strategy, (path, funding) = coded(code_of(form, seed)), write_market(seed)
    data = {name: Candles(columns) for name, columns in with_funding(read_markets(path), path, funding).items()}
    steps = steps_of(strategy, data, timing, restarts=True)
    assert steps == steps_of(strategy, data, timing, restarts=False)
    closed = sorted((trade.entry_time, trade.symbol, trade.pnl()) for step in steps for trade in step.closed)
    assert closed
    if timing is replayed:
        trades = ep.backtest(strategy, data, **SETTINGS).trades.drop_nulls("exit_time").sort("entry_time", "symbol")
        assert [pnl for *_, pnl in closed] == trades["pnl"].to_list()
        return
    ordered = {}
    for step in steps:
        for event in step.events:
            if event.type == "opened":
                assert event.time.timestamp() * 1000 >= ordered[event.symbol]
        for _, symbol, action, _ in step.instructions:
            assert step.may_enter or action not in ("open", "add")
            if action == "open":
                ordered[symbol] = step.ready


def test_agents_and_their_shadows_give_the_backtest_and_tell_of_everything(store):
    data, funding = write_market(1)
    strategies = {f"{form}{seed}": add(store, f"{form}{seed}", form, seed, funding) for form in FORMS for seed in SEEDS}
    for name, strategy in strategies.items():
        add_shadow(store, name, "same", strategy, by="ann")
    with open_worker(Workspace(HOME), {}, replayed=[data]) as worker:
        assert (run_replay(worker, WorkerSettings(shadow_patience_seconds=120)), worker.failures) == ([], {})
    for name, strategy in strategies.items():
        backtest = ep.backtest(strategy, data, funding=funding, **SETTINGS)
        assert_same(paper_run(store, name), backtest)
        assert_same(paper_run(store, name, "same"), backtest)
        assert parity(Workspace(HOME), store, name).differences == []
        closed = backtest.trades.drop_nulls("exit_time")
        told = Counter((each["reason"], each["funding_usd"]) for each in logged("closed") if each["agent"] == name)
        assert told == Counter(closed.select("reason", "funding_usd").rows())
        sql = "SELECT time, symbol, pnl, cancelled FROM entries WHERE agent = ? AND pnl IS NOT NULL"
        settled = sorted(map(tuple, store.db.all(sql, name)))
        signals = closed.select(closed["signal_time"].dt.epoch("ms"), "symbol", "pnl").rows()
        assert settled == sorted((*signal, 0) for signal in signals)
        fills = sum(each["agent"] == name for each in logged("opened", "added"))
        assert fills == backtest.trades["entries"].sum()
    orders, fills = {"open", "add", "close", "reduce", "move_stop", "move_target"}, {"opened", "added", "scaled_out"}
    assert {each["action"] for each in logged()} == {*orders, *fills, "closed", "cancelled"}
    assert {"liquidated", "tired", "stop_loss", "take_profit"} <= {each["reason"] for each in logged("closed")}
    assert {"add", "scale-in"} <= {each["order"] for each in logged("cancelled")}
    assert len({each["id"] for each in logged()}) == len(logged())


def test_the_rules_may_change_form_while_positions_are_open(store):
    data, funding = write_market(2)
    whole = Path(shutil.copy(data, "whole.parquet"))
    add(store, "bot", "array", 1, funding)
    for number, form in enumerate(["callback", "array", "callback", None], 1):
        frame = pl.read_parquet(whole)
        frame.filter(pl.col("time") <= frame["time"].quantile(number / 4, "lower")).write_parquet(data)
        replay(data)
        if form:
            assert paper_run(store, "bot").trades["exit_time"].null_count()
            store.change_rules("bot", coded(code_of(form, number), f"v{number}").definition(), by="ann", reason="")
    assert {each["version"] for each in logged("open")} == {1, 2, 3, 4}
    assert parity(Workspace(HOME), store, "bot").differences == []


@pytest.mark.skipif(sys.platform == "win32", reason="there is no SIGKILL")
def test_kills_lose_and_double_nothing(monkeypatch):
    data, funding = write_market(3, days=12)

    def add_agents():
        with AgentStore(HOME) as store:
            return {f"{form}1": add(store, f"{form}1", form, 1, funding) for form in FORMS}

    add_agents()
    replay(data)
    expected, total = logged(), steps_taken()
    shutil.rmtree(HOME)
    strategies, reached = add_agents(), set()
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["pytest", "edgeproof.cli", "edgeproof.agents.live.background_jobs"])
    monkeypatch.setattr(sys, "argv", ["edgeproof", "worker", f"--home={HOME}", f"--replay={data}"])
    for eighths in (1, 3, 5, 6):
        process = processes.Process(target=main, daemon=True)
        process.start()
        steps_taken(total * eighths // 8, process)
        process.kill()
        process.join()
        reached.add(steps_taken())
    assert reached - {0, total}
    replay(data)
    assert logged() == expected
    with AgentStore(HOME) as store:
        for name, strategy in strategies.items():
            assert_same(paper_run(store, name), ep.backtest(strategy, data, funding=funding, **SETTINGS))


# A new field of the kernel goes into saving.py's lists, or here, under the reason that it need not.
UNSAVED = {
    AccountRow: {
        "from the settings and the rules": "maintenance default_size timeout entries_until on_opposite "
        "max_open max_entries has_callback has_manage has_checks listening is_bot hopeful liquidation_buffer",
        "in the paper account": "cash wiped_out",
        "worked out again": "rung_width log_reserve orders positions occupied busy exposed trades step",
        "within one step": "logged bought now due turn awaiting asking refused",
        "only for the warnings of a backtest": "doubtful_trails",
    },
    SymbolRow: {
        "from the settings and the data": "index candle first_candle last_candle ask last_ask price maker_fee "
        "taker_fee min_order price_units price_scale quantity_units quantity_scale always_funded slippage",
        "in the paper account": "unfunded",
        "worked out again": "trade has_order",
        "within one step": "fresh wish written tag exit_tag",
        "in a freqtrade strategy's own part": "signal",
        "only under freqtrade's fills, which never run forward": "opening_rate",
    },
    OrderRow: {"saved in words": "kind label rungs", "within one step": "from_arrays"},
    Rung: {"saved in words": "kind"},
    TradeRow: {
        "saved in words": "symbol label rungs closing_reason",
        "worked out again": "liquidation next_out next_in next_target_time",
        "within one step": "entered_late vetoed_at",
        "in a freqtrade strategy's own part": "stop_share trailed",
        "only under freqtrade's fills, which never run forward": "exit_limit exit_limit_expires",
        "set as it closes": "exit_time reason ambiguous ended_inside",
    },
}


@pytest.mark.parametrize(
    ("kind", "saved"),
    [
        (AccountRow, saving.ACCOUNT_FIELDS),
        (SymbolRow, saving.SYMBOL_FIELDS),
        (OrderRow, saving.ORDER_FIELDS),
        (Rung, saving.RUNG_FIELDS),
        (TradeRow, saving.POSITION_FIELDS),
    ],
)
def test_every_field_that_outlives_a_step_is_saved(kind, saved):
    assert sorted([*saved, *" ".join(UNSAVED[kind].values()).split()]) == sorted(kind.__annotations__)
