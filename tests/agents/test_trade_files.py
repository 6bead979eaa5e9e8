"""Closed trades, from the files that bots write."""

import pytest

from edgeproof.agents.documents import agent_document
from edgeproof.agents.history import import_file
from edgeproof.agents.review.losses import new_losses
from edgeproof.agents.trade_files import read_trades
from edgeproof.errors import InputError
from tests.agents.helpers import add

HEADER = "symbol,entry_time,exit_time,pnl"
TIMES = "2025-01-01T00:00:00Z,2025-01-01T01:00:00Z"
OPENED, CLOSED = 1_735_689_600_000, 1_735_693_200_000


@pytest.fixture
def read(tmp_path):
    def reading(*lines):
        (tmp_path / "trades.csv").write_text("\n".join(lines) + "\n", encoding="utf-8")
        return read_trades(tmp_path / "trades.csv", 1000)[0]

    return reading


@pytest.mark.parametrize(
    "lines",
    [
        (HEADER, f"BTC,{TIMES},-12.5"),
        ("Pair;Open Time;Close Time;Net Profit", "BTC;2025-01-01 00:00;2025-01-01 01:00;-12,5"),
        ("token,opened_at,closed_at,pnl_usd", f"BTC,{OPENED // 1000},{CLOSED // 1000},-12.5"),
        (HEADER, "BTC,2025-01-01T02:00:00+02:00,2025-01-01T03:00:00+02:00,-12.5"),
        (HEADER, f"BTC,{TIMES},-12.5", "ETH,2025-01-01T00:00:00Z,,3"),
        (HEADER, f"BTC,{TIMES},-12.5", f"BTC,{TIMES},-12.5"),
    ],
    ids=["plain", "spreadsheet", "epochs", "offsets", "one is open", "a repeated row"],
)
def test_one_closed_trade_however_it_is_written(read, lines):
    (trade,) = read(*lines)
    found = [trade[key] for key in ("symbol", "side", "entry_time", "exit_time", "pnl", "return_pct")]
    assert found == ["BTC", "long", OPENED, CLOSED, -12.5, None]


def test_freqtrades_columns(read):
    header = "pair,open_date,close_date,profit_abs,stake_amount,open_rate,close_rate,is_short,exit_reason,rsi,tag"
    (trade,) = read(header, f"BTC/USDT,{TIMES},-5,200,100,102.5,True,stop_loss,71.5,dip")
    assert (trade["side"], trade["return_pct"], trade["reason"]) == ("short", -2.5, "stop_loss")
    assert (trade["entry_price"], trade["exit_price"], trade["features"]) == (100, 102.5, {"rsi": 71.5, "tag": "dip"})


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (("symbol,entry_time,exit_time,profit %", f"BTC,{TIMES},-1"), "no 'pnl' column"),
        ((HEADER, "BTC,2025-01-01T00:00:00Z,,1"), "no closed trade"),
        ((HEADER, f"BTC,{TIMES},1", f"ETH,{TIMES},"), "line 3: pnl is empty"),
        ((HEADER, f"BTC,{TIMES},1", f"ETH,{TIMES},lots"), "line 3: pnl 'lots'"),
        ((HEADER, f"BTC,{TIMES},1", f"BTC,{TIMES},2"), "line 3: an earlier row"),
        ((HEADER, "BTC,2025-01-02,2025-01-01,1"), "line 2: the trade closes before it opens"),
        ((HEADER, "BTC,01/02/2025,01/03/2025,1"), "line 2: entry_time .* is ambiguous"),
        ((f"{HEADER},side", f"BTC,{TIMES},1,up"), "line 2: side 'up'"),
    ],
)
def test_a_bad_file_is_refused_with_the_place(read, lines, message):
    with pytest.raises(InputError, match=message):
        read(*lines)


FUTURES = "Date(UTC),Symbol,Side,Price,Quantity,Fee,Realized Profit"


def test_an_exchanges_fills_give_the_trades_that_they_hold_whole(tmp_path):
    fills = ["SELL,90,1,0,-7", "BUY,100,1,1,0", "SELL,110,1,1,10", "BUY,100,1,1,0"]
    rows = [f"2025-01-01 0{hour}:00:00,BTCUSDT,{fill}" for hour, fill in enumerate(fills)]
    (tmp_path / "fills.csv").write_text("\n".join([FUTURES, *rows]))
    [trade], warnings, _ = read_trades(tmp_path / "fills.csv", 1000)
    assert (trade["entry_time"], trade["pnl"], trade["return_pct"], trade["features"]) == (CLOSED, 8, 8, {})
    assert "trades_left_out" in [warning.code for warning in warnings]


def test_a_file_with_no_symbol_asks_for_one(read, tmp_path):
    with pytest.raises(InputError, match="--symbol"):
        read("entry_time,exit_time,pnl", f"{TIMES},1")
    assert read_trades(tmp_path / "trades.csv", 1000, symbol="ETH")[0][0]["symbol"] == "ETH"


def test_trades_with_no_entry_time_are_kept_once_and_given_none(store, tmp_path):
    header = "Contracts,Closing Direction,Qty,Entry Price,Exit Price,Closed P&L,Trade Time(UTC+0)"
    (tmp_path / "bybit.csv").write_text(f"{header}\nBTCUSDT,Close Long,1,100,90,-11,2025-01-01 01:00:00\n")
    add(store)
    assert [import_file(store, store.agent("bot"), tmp_path / "bybit.csv")[0] for _ in range(2)] == [1, 0]
    [trade], [loss] = agent_document(store, "bot")["trades"], new_losses(store, "bot", by_day=False).losses
    assert (trade["entry_time"], trade["pnl"], loss.entry_time, loss.exit_time) == (None, -11, None, CLOSED)
