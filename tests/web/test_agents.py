"""What an agent's page and `agent show` say of its records and terms."""

import re
from pathlib import Path

import polars as pl
from typer.testing import CliRunner

from edgeproof.cli import app
from tests.agents.helpers import DATA, add
from tests.agents.shadows.helpers import replay

CODE = """import edgeproof as ep

@ep.strategy(every="1h")
def slow(market, hold_minutes: int = 417):
    return ep.long(minutes=hold_minutes)
"""
REAL = "symbol,side,entry_time,exit_time,entry_price,exit_price,pnl\nt0-0,long,2025-01-01,2025-01-02,1,2,478.60\n"


def printed(store, *words):
    result = CliRunner().invoke(app, [*words, "--home", str(store.folder)], env={"COLUMNS": "200"})
    assert result.exit_code == 0, result.output
    return result.stdout


def both(client, store, name):
    return client.get(f"/agents/{name}").text, printed(store, "agent", "show", name)


def test_real_and_paper_trades_stand_apart_and_so_do_open_and_closed_ones(client, store):
    add(store, name="both")
    Path("real.csv").write_text(REAL)
    printed(store, "agent", "import", "both", "--trades", "real.csv")
    replay(store, DATA.with_columns(symbol="$" + pl.col("token").str.to_uppercase()))
    document = client.get("/api/agents/both").json()
    (held,) = [trade for trade in document["trades"] if not trade["exit_time"]]
    assert [trade["pnl"] for trade in document["real_trades"]] == [478.6]
    paper, ticker = f"{document['return_pct']:+.2f}%", f"${held['symbol'].upper()}"
    parts = ["Paper account", paper, "Open paper trades", ticker, "Real trades, from your file", "+$478.60"]
    for text in both(client, store, "both"):
        assert sorted(parts, key=text.index) == parts
        assert "in 1 closed real trade" in text
    closed = client.get("/agents/both").text.partition("Closed paper trades")[2].partition("</table>")[0]
    assert (ticker in closed, "$T0-" in closed) == (False, True)
    assert "real trades: +$478.60" in client.get("/").text


def test_a_candle_agent_shows_its_parameters_its_costs_and_its_newest_event_first(client, store):
    Path("slow.py").write_text(CODE)
    printed(store, "agent", "add", "slow", "slow.py", "--symbol", "BTC/USDT", "--fee-bps", "53")
    client.post("/agents/slow/pause")
    for text in both(client, store, "slow"):
        words = " ".join(re.sub("<.*?>", " ", text).split())
        assert all(part in words for part in ("hold_minutes 417", "fee_bps 53", "BTC/USDT"))
        trail = words.partition("Audit trail")[2]
        assert trail.index("paused") < trail.index("version 1")
