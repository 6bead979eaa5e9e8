"""An agent's record has a backtest's keys and costs, and says what went wrong."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import edgeproof as ep
from edgeproof.agents.documents import agent_document, how_it_improves
from edgeproof.agents.live.paper.accounts import find_account
from edgeproof.agents.live.paper.market import with_market
from edgeproof.agents.live.paper.record import paper_run
from edgeproof.agents.store import AgentStore
from edgeproof.cli import app
from edgeproof.market.candles.series import CandleColumns
from edgeproof.market.candles.store import CandleStore
from edgeproof.market.clock import HOUR
from edgeproof.reports.documents.run import run_document
from edgeproof.reports.views.agent import paper_section, versions
from edgeproof.strategies.loading import load_strategy
from tests.agents.live.helpers import (
    ALWAYS,
    HOME,
    KINDS,
    START,
    TOKENS,
    assert_as_backtest,
    coded,
    live,
    logged,
    replay,
    strategy_of,
    write_data,
)

RAISES = ALWAYS.replace("return", "raise ValueError(market.price); ")


def run(words):
    result = CliRunner().invoke(app, [*words.split(), "--home", str(HOME), "--json"])
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.mark.parametrize("kind", KINDS)
def test_it_has_the_keys_that_all_backtests_share(store, kind):
    store.add("bot", strategy := strategy_of(kind), by="ann")
    replay(data := write_data(kind, 0.5))
    shown, backtest = agent_document(store, "bot"), ep.backtest(strategy, data)
    expected = run_document(backtest)
    assert expected.keys() - shown.keys() <= {"apy_haircut"}
    for key in {"final_equity", "return_pct", "max_drawdown_pct", "benchmark", *backtest.figures} - {"apy_haircut"}:
        assert shown[key] == pytest.approx(expected[key]), key
    assert ("doubtful_trails" in shown["warning_codes"]) == ("doubtful_trails" in expected["warning_codes"])
    assert paper_run(store, "bot").decisions["code"].to_list() == backtest.decisions["code"].to_list()
    assert "Return" in [figure.label for figure in paper_section(shown).blocks[0].items]


@pytest.mark.parametrize("kind", ["array", "tokens"])
def test_it_has_a_backtests_exposure_while_its_data_is_there(store, kind):
    store.add("bot", strategy := strategy_of(kind), by="ann")
    replay(data := write_data(kind, 0.5))
    paper, backtest = with_market(paper_run(store, "bot"), store, "bot"), ep.backtest(strategy, data)
    for column in ("move_pct", "gross_usd", "costs_usd"):
        assert paper.measure_exposure()[column].sum() == pytest.approx(backtest.measure_exposure()[column].sum(), 0.15)
    assert kind == "tokens" or "doubtful_trails" in [warning.code for warning in paper.warnings]
    data.unlink()
    shown = agent_document(store, "bot")
    assert (shown["benchmark"], "market_data_gone" in shown["warning_codes"]) == (None, True)


def test_a_backtest_and_a_replay_pay_the_recorded_gas_as_a_live_agent_does(store):
    store.add("bot", strategy := strategy_of("tokens"), by="ann")
    launches = pl.read_parquet(data := write_data("tokens", 0.2))
    launches.with_columns(gas_usd=0.5).write_parquet(data)
    assert ep.backtest(strategy, data).final_equity == ep.backtest(strategy, launches, gas_usd=0.5).final_equity
    assert ep.backtest(strategy, data).final_equity != ep.backtest(strategy, launches).final_equity
    launches.with_columns(gas_usd=pl.when(pl.col("time").dt.hour() % 2 == 0).then(0.5)).write_parquet(data)
    replay(data)
    assert_as_backtest("bot", strategy, data)
    for given in ({}, {"gas_usd": 3}):
        codes = [warning.code for warning in ep.backtest(strategy, data, **given).warnings]
        assert ("recorded_gas" in codes) == bool(given)


def test_the_costs_that_it_was_added_with_are_paid_and_a_flag_that_changes_nothing_is_named():
    strategy, data = strategy_of("array"), write_data("array", 0.3)
    run("agent add bot array.py --fee-bps 100")
    assert run(f"worker --replay {data} --slippage-bps 1")["warning_codes"] == ["doubtful_trails"]
    expected = ep.backtest(strategy, data, fee_bps=100, slippage_bps=1)
    assert run("agent show bot")["final_equity"] == pytest.approx(expected.final_equity)
    kept, idle, _ = run(f"worker --replay {data} --slippage-bps 7")["warnings"]
    assert "bot keeps its account's slippage_bps = 1.0" in kept
    assert "bot took no step" in idle


def test_a_strategy_that_always_raises_is_reported_hourly_and_in_its_record():
    coded(RAISES)
    run("agent add bot code.py")
    (warning,) = run(f"worker --replay {write_data('array', 0.05)}")["warnings"]
    assert "Decisions that failed: 58." in warning
    shown = run("agent show bot")
    assert shown["warning_codes"][shown["warnings"].index(warning.removeprefix("bot: "))] == "failed_decisions"
    assert len(logged("error")) == 5


def test_a_live_strategys_error_reaches_the_terminal():
    problems = []
    with live(on_problem=problems.append) as desk:
        desk.add_signal(RAISES)
        for price in (100, 101):
            desk.candle(X=price)
    assert problems == ["bot: ValueError: 100.0"]


def test_a_replay_says_that_a_shadow_failed():
    Path("other.toml").write_text('kind = "token_filter"\nrank_by = "absent"')
    with AgentStore(HOME) as store:
        store.add("bot", strategy_of("tokens"), by="ann")
    run("shadow add bot other --rules other.toml")
    warnings = run(f"worker --replay {write_data('tokens', 0.1)}")["warnings"]
    assert warnings[0].startswith("The shadow other of bot failed")


def test_a_token_sold_after_it_vanished_is_a_stale_fill():
    with live() as desk:
        desk.add()
        for tokens in ("A", "A", "B", "B", "CB", "CB"):
            desk.snapshot(**dict.fromkeys(tokens, 1))
            desk.restart()
        record = paper_run(desk.store, "bot")
    assert record.figures["stale_fills"] == 1
    assert any(warning.startswith("Stale fills: 1.") for warning in record.warnings)


def test_a_replayed_trade_counts_for_the_version_that_made_it_and_as_a_backtest(store):
    store.add("bot", strategy_of("array"), by="ann")
    replay(write_data("array", 0.5))
    first = how_it_improves(store, "bot")[0]["since"]
    still_open = len(find_account(store, "bot").saved.positions)
    store.change_rules("bot", coded(ALWAYS.replace("50", "0.5")).definition(), by="ann", reason="")
    replay(write_data("array"))
    old, new = (version["since"] for version in how_it_improves(store, "bot"))
    assert old["closed_trades"] == first["closed_trades"] + still_open
    assert new["closed_trades"] == new["replayed"] > 0
    assert "on replayed data" in list(versions(agent_document(store, "bot")).groups.values())[1]["Since"]


def test_a_live_trade_that_fills_after_a_change_counts_for_the_version_that_ordered_it():
    with live() as desk:
        desk.add()
        desk.snapshot(A=1)
        desk.store.change_rules("bot", load_strategy(TOKENS | {"stop_loss_pct": 5}).definition(), by="ann", reason="")
        for price in (1, 0.5, 0.5):
            desk.snapshot(A=price)
        since = [version["since"] for version in how_it_improves(desk.store, "bot")]
    assert [(each["closed_trades"], each["replayed"]) for each in since] == [(1, 0), (0, 0)]


def test_a_longer_interval_is_not_taken_for_a_stale_feed():
    with live() as desk:
        desk.add_signal()
        desk.candle(X=100)
        opens = START + HOUR * np.arange(-3, 1)
        CandleStore(desk.workspace.candles).add(CandleColumns("X", HOUR, opens, *np.full((5, 4), 100.0)))
        desk.store.set_live("bot", desk.store.agent("bot").live.model_copy(update={"interval": "1h"}), by="ann")
        desk.clock.now += HOUR
        desk.worker.tick()
        desk.clock.now += HOUR // 2
        desk.worker.tick()
    assert (logged("stale_feed", "error"), desk.worker.failures) == ([], {})
