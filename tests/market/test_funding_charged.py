"""Funding, own columns and fees, from a user's files to a result. The price is always 100."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import edgeproof as ep
from edgeproof.cli import app
from edgeproof.market.clock import HOUR, parse_time

START = parse_time("2025-01-01", "")
HOURS = 40 * 24
FREE = {"fee_bps": 0, "slippage_bps": 0}
FREE_FLAGS = ["--fee-bps", "0", "--slippage-bps", "0"]
STRATEGY = """
import edgeproof as ep

@ep.array_strategy(size=0.5, minutes=24 * 60 - 30)
def flagged(candles, side: int = 1):
    return side * candles["enter"]
"""


@pytest.fixture(autouse=True)
def _files():
    """One entry, at noon on day 20. It is held over payments of 1, 2 and 3 basis points."""
    hours = np.arange(HOURS)
    prices = dict.fromkeys(("open", "high", "low", "close", "volume"), 100.0)
    candles = pl.DataFrame({"time": START + hours * HOUR, **prices, "enter": hours == 20 * 24 + 11})
    paid = np.arange(0, HOURS + 1, 8)
    rates = pl.DataFrame(
        {"time": START + paid * HOUR + 7, "symbol": "BTC-USDT-SWAP", "rate": (paid % 24 / 8 + 1) / 1e4}
    )
    Path("history/perp").mkdir(parents=True)
    for folder in (".", "history/perp"):
        candles.write_csv(f"{folder}/BTC.csv")
    for folder in (".", "history"):
        rates.write_csv(f"{folder}/funding.csv")
    Path("long.py").write_text(STRATEGY)
    Path("short.py").write_text(STRATEGY.replace("int = 1", "int = -1"))


def command(*arguments, status=0):
    result = CliRunner().invoke(app, [*arguments, "--json"])
    assert result.exit_code == status, result.output
    return json.loads(result.stdout)


def codes(run):
    return {warning.code for warning in run.warnings}


@pytest.mark.parametrize(("strategy", "paid"), [("long.py", 0.3), ("short.py", -0.3)])
@pytest.mark.parametrize("read", [str, pl.read_csv])
def test_every_position_pays_a_table_that_was_given(strategy, paid, read):
    run = ep.backtest(strategy, "BTC.csv", funding=read("funding.csv"), **FREE)
    assert run.trades.select("funding_usd", "pnl").rows() == [pytest.approx((paid, -paid))]
    assert run.return_pct == pytest.approx(-paid / 10)
    assert not codes(run) & {"funding_missing", "shorts_pay_no_funding"}
    assert list(run.recipe.data_hashes) == ["BTC", "BTC funding"]


@pytest.mark.parametrize("data", ["history", "history/perp/BTC.csv"])
@pytest.mark.parametrize(("leverage", "paid"), [(None, 0), (3, 0.9)])
def test_only_leverage_pays_a_history_folders_own_funding(data, leverage, paid):
    run = ep.backtest("long.py", data, params={"leverage": leverage}, **FREE)
    assert run.return_pct == pytest.approx(-paid / 10)
    assert ("history_candles" in codes(run), "funding_missing" in codes(run)) == (data == "history", False)


@pytest.mark.parametrize("change", [lambda rates: rates.head(9), lambda rates: rates.with_columns(symbol=pl.lit("X"))])
def test_unknown_funding_is_warned_of(change):
    funding = change(pl.read_csv("funding.csv"))
    assert "funding_missing" in codes(ep.backtest("long.py", "BTC.csv", funding=funding))


def test_the_gate_charges_both_sides():
    result = ep.gate("long.py", ["short.py"], "BTC.csv", funding="funding.csv", window_days=9, **FREE)
    assert (result.current.return_pct, result.fixes[0].figures.return_pct) == pytest.approx((-0.03, 0.03))


@pytest.mark.parametrize("workers", [1, 2])
def test_a_sweep_charges_funding_in_every_worker(workers):
    result = ep.sweep("long.py", "BTC.csv", {"side": [1, -1]}, funding="funding.csv", workers=workers, **FREE)
    assert {row.params["side"]: row.return_pct for row in result.ranking.rows} == pytest.approx({1: -0.03, -1: 0.03})


def test_a_sweep_resumes_only_with_the_same_funding_and_columns():
    def resumed(data="BTC.csv", **options):
        return ep.sweep("long.py", data, {"side": [1, -1]}, workers=1, folder="sweeps", **options).resumed

    moved = {"BTC": pl.read_csv("BTC.csv").with_columns(pl.col("enter").shift(fill_value=False))}
    assert [resumed(), resumed(funding="funding.csv"), resumed(moved), resumed(funding="funding.csv")] == [0, 0, 0, 2]


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["backtest", "long.py"], 0),
        (["sweep", "long.py", "--grid", "side=1,-1", "--workers", "1"], 0),
        (["gate", "long.py", "short.py", "--window-days", "9"], 1),
    ],
)
def test_commands_take_funding(arguments, status):
    def returns(value):
        if isinstance(value, dict):
            return [value.get("return_pct"), *returns(list(value.values()))]
        return [each for item in value for each in returns(item)] if isinstance(value, list) else []

    document = command(*arguments, "--data", "BTC.csv", "--funding", "funding.csv", *FREE_FLAGS, status=status)
    assert pytest.approx(-0.03) in returns(document)


@pytest.mark.parametrize(
    "arguments",
    [["gate-calibrate", "long.py"], ["agent", "add", "b", "long.py"], ["agent", "import", "a"], ["review", "a"]],
)
def test_other_commands_that_backtest_read_the_table(arguments):
    command("agent", "add", "a", "long.py")
    result = CliRunner().invoke(app, [*arguments, "--data", "BTC.csv", "--funding", "absent.csv"])
    assert (result.exit_code, "absent.csv: there is no such file" in result.output) == (2, True)


@pytest.mark.parametrize("kind", ["token_filter", "trend"])
def test_other_kinds_refuse_funding(kind):
    assert CliRunner().invoke(app, ["init", "starter", "--kind", kind]).exit_code == 0
    [rules] = Path("starter").glob("*.toml")
    for attempt in (lambda **given: ep.backtest(rules, **given), lambda **given: ep.gate(rules, [rules], **given)):
        with pytest.raises(ep.InputError, match="funding is for signal strategies"):
            attempt(data="history", funding="funding.csv")


def test_the_maker_fee_the_least_order_and_each_symbols_terms_can_be_set():
    def profits(*flags):
        document = command("backtest", "long.py", "--data", "BTC.csv", *FREE_FLAGS, *flags)
        return [trade["pnl"] for trade in document["trades"]]

    assert (profits("--min-order-usd", "499"), profits("--min-order-usd", "501")) == ([0], [])
    Path(".edgeproof").mkdir(exist_ok=True)
    Path(".edgeproof/edgeproof.toml").write_text("[instruments.BTC]\nquantity_step = 2\ntaker_fee_bps = 10\n")
    assert profits() == pytest.approx([-0.8])
    # The target is a resting limit: 4 coins are bought at 100 as a taker, and sold at 101 as a maker.
    pl.read_csv("BTC.csv").with_columns(high=102).write_csv("BTC.csv")
    assert profits("--set", "take_profit_pct=1", "--maker-fee-bps", "2") == pytest.approx([4 - 0.4 - 404 * 0.0002])
