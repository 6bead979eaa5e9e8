"""An empty workspace, and the files that a user would bring to it."""

import polars as pl
from fastapi.testclient import TestClient

import edgeproof as ep
from edgeproof.web.app import create_app

CANDLES = (
    ep.simulate_candles(120, interval="1h", seed=1).to_frame().select("time", "open", "high", "low", "close", "volume")
)
SEAL = f"{CANDLES['time'][24 * 90]:%Y-%m-%d}"
LATER = {"Prefer": "respond-async"}

STRATEGY = """
import edgeproof as ep

@ep.array_strategy(size=0.5, take_profit_pct=2, stop_loss_pct=2)
def dip(candles, fall_pct: float = 0.5):
    return candles.close < candles.open * (1 - fall_pct / 100)
"""
ENDLESS = """
import time
import edgeproof as ep

@ep.strategy(every="1h")
def endless(market):
    print("Whatever a strategy prints")
    time.sleep(0.1)
"""


def client_of(workspace):
    return TestClient(create_app(workspace), base_url="http://127.0.0.1")


def csv(frame):
    return frame.write_csv().encode()


def trades(every, **columns):
    """Longs of one coin, each held for six hours at the prices of `CANDLES`."""
    rows = CANDLES.select(
        entry_time="time", exit_time=pl.col("time").shift(-6), entry_price="open", exit_price=pl.col("open").shift(-6)
    )
    rows = rows.drop_nulls().gather_every(every).with_columns(quantity=100 / pl.col("entry_price"), side=pl.lit("long"))
    pnl = pl.col("quantity") * (pl.col("exit_price") - pl.col("entry_price"))
    return csv(rows.with_columns(**{"symbol": pl.lit("BTC/USDT"), "pnl": pnl} | columns))


def upload(client, files, to="data", **options):
    return client.post(f"/api/{to}", files=[("files", pair) for pair in files.items()], data=options)


def put_strategy(workspace, name, text):
    (folder := workspace.folder / "strategies").mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(text)
