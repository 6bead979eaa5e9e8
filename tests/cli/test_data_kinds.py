"""Every kind of data comes in by `data check` and `data import`, and backtests then use it."""

from pathlib import Path

import polars as pl
import pytest

from edgeproof.market.clock import NEVER
from edgeproof.market.snapshots.store import SnapshotStore
from tests.cli.test_doubtful_data import EVERY_NTH, candles, history, late, said, snapshots

STORE = Path(".edgeproof/data")


def result_of(run):
    return run["return_pct"], run["trades"]


def test_snapshots(document, edgeproof):
    frame = snapshots().with_columns(holders=pl.lit("2.200"), dex=pl.lit("v2"))
    late(frame, 3000).write_csv("tokens.csv", separator=";", decimal_comma=True)
    Path("rules.toml").write_text('kind = "token_filter"\nrank_by = "score"\n[filters]\nholders = { min = 2000 }')
    (found,) = document("data check tokens.csv")["snapshots"]
    assert (found["snapshots"], found["tokens"], found["interval"], found["coverage_pct"]) == (60, 8, "5m", 100)
    assert [document("data import tokens.csv")["snapshots"][0]["added"] for _ in range(2)] == [480, 0]
    stored = document("backtest rules.toml")
    assert result_of(stored) == result_of(document("backtest rules.toml --data tokens.csv"))
    assert stored["trades"]
    assert document("data check")["snapshots"] == [found]

    frame.head(3).select("time", "token", price_usd=7.0).write_parquet("mended.parquet")
    assert "--replace" in edgeproof("data import mended.parquet").stderr
    document("data import mended.parquet --replace")
    store = SnapshotStore(STORE / "snapshots")
    assert store.read().row(0, named=True).items() >= {"price_usd": 7, "holders": 2200, "dex": "v2"}.items()
    assert store.prune(NEVER) == 0


def test_missing_depth_points_to_the_liquidity(document):
    snapshots().rename({"depth_usd": "liquidity_usd"}).write_csv("tokens.csv")
    assert "liquidity_usd" in said(document("data check tokens.csv"), "depth_missing")


def test_history(document, edgeproof):
    history("ETH-USDT-SWAP")
    Path("history/gas.csv").write_text("chain,gas_usd\nBase,0.1")
    Path("history/pools.csv").write_text(
        "time,pool,chain,symbol,kind,apy_pct,tvl_usd\n2025-01-01,a,Base,USDC,lending,4,1e7"
    )
    Path("nth.py").write_text(EVERY_NTH)
    Path("carry.toml").write_text('kind = "carry"\nlookback_hours = 24')
    found = document("data check history")
    assert [len(found[kind]) for kind in ("series", "spot", "perp", "funding", "pools", "gas")] == [0, 2, 2, 1, 1, 1]
    assert found["funding"][0]["markets"][0]["apr_pct"] == pytest.approx(87.6)
    assert "87.60%" in edgeproof("data check history").stdout
    assert [sum(part["added"] for part in document("data import history")["history"]) for _ in range(2)] == [1730, 0]
    assert result_of(document("backtest carry.toml")) == result_of(document("backtest carry.toml --data history"))
    assert document("data check") == found
    assert len(document("data check history --symbol ETH/USDT")["spot"]) == 1
    assert "history_candles" in document("backtest nth.py --symbol ETH")["warning_codes"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("rates.csv", "Symbol,Date,Funding Rate\nBTCUSDT,2025-01-01 08:00,0.0001\nBTCUSDT,2025-01-01 16:00,0.0001"),
        ("rates.csv", "Time;Contracts;Funding Rate\n2025-01-01 08:00;BTCUSDT;0,01%\n2025-01-01 16:00;BTCUSDT;0,010 %"),
        ("BTCUSDT-fundingRate-2025-01.csv", "calc_time,last_funding_rate\n1735718400003,0.0001\n1735747200000,0.0001"),
    ],
)
def test_funding_is_paid_by_leveraged_positions_on_stored_candles(document, name, text):
    Path(name).write_text(text)
    candles(2).with_columns(open=100, high=100, low=100, close=100).write_csv("BTCUSDT.csv")
    Path("hold.py").write_text(
        "import edgeproof as ep\n@ep.array_strategy(leverage=2)\ndef hold(candles): return candles.close > 0"
    )
    document(f"data import {name} BTCUSDT.csv")
    run = document("backtest hold.py --fee-bps 0 --slippage-bps 0")
    assert run["funding_paid_usd"] == pytest.approx(2 * 2000 * 0.0001)


@pytest.mark.parametrize(
    ("header", "good", "bad"),
    [
        ("time,token,price_usd", "A,1", ["2025-01-02,A,2", "2025-01-09,,1", "2025-01-09,A,x", "Total,A,4"]),
        ("time,symbol,rate", "BTC,0.0001", ["2025-01-02,BTC,0.0002", "2025-01-09,BTC,5", "2025-01-09,BTC,"]),
        (
            "time,pool,chain,symbol,kind,apy_pct,tvl_usd",
            "a,Base,USDC,lp,4,9",
            ["2025-01-02,a,Base,USDC,lp,5,9", "2025-01-09,a,,USDC,lp,4,9"],
        ),
    ],
)
def test_a_refusal_names_the_flag_that_gets_through(document, edgeproof, header, good, bad):
    for row in bad:
        Path("t.csv").write_text("\n".join([header, *(f"2025-01-0{day},{good}" for day in range(1, 5)), row]))
        assert "--skip-bad-rows" in edgeproof("data check t.csv").stderr
        assert "(1)" in said(document("data check t.csv --skip-bad-rows"), "bad_rows_skipped")


def test_an_import_leaves_other_files_of_the_history_alone(edgeproof):
    (STORE / "history").mkdir(parents=True)
    rates = pl.DataFrame({"time": ["2025-01-01"], "symbol": "BTC", "rate": 0.0001})
    rates.write_parquet(STORE / "history/funding.parquet")
    rates.write_csv("rates.csv")
    assert "was not imported" in edgeproof("data import rates.csv --replace").stderr


@pytest.mark.parametrize("kind", ["candles", "snapshots", "history"])
def test_a_cut_stored_file_is_mended_by_importing_again(document, edgeproof, kind):
    frames = {
        "candles": candles(1),
        "snapshots": snapshots(),
        "history": candles(1).select("time", symbol=pl.lit("A"), rate=0),
    }
    frames[kind].write_csv("BTC.csv")
    document("data import BTC.csv")
    before, path = document("data check"), min((STORE / kind).glob("*.parquet"))
    path.write_bytes(path.read_bytes()[:300])
    for command in ("check", "import BTC.csv"):
        assert "--replace" in edgeproof(f"data {command}").stderr
    document("data import BTC.csv --replace")
    assert document("data check") == before
