"""TradingView's and MetaTrader's reports, and the tables of backtesting.py and vectorbt."""

import zipfile
from pathlib import Path

import pytest

from edgeproof.errors import InputError
from edgeproof.interop.results.reading import read_run
from tests.interop.results.files import at, candles, codes, csv, listed, stamp, xlsx

OLDER = "Trade #,Type,Signal,Date/Time,Price USDT,Contracts,Profit USDT,Profit %,Cum. Profit USDT,Run-up USDT"
NEWER = (
    "Trade #,Type,Date/Time,Signal,Price USDT,Position size (qty),Position size (value),Net P&L USDT,Net P&L %,"
    "Cumulative P&L USDT"
)
NEWEST = (
    "Trade number,Type,Date and time,Signal,Price USDT,Size (qty),Size (value),Net PnL USDT,"
    "Return %,Cumulative PnL USDT"
)
CHINESE = "交易 #,类型,日期/时间,信号,价格 USDT,仓位大小(数量),仓位大小(价值),净损益 USDT,净损益 %,累计损益 USDT"
GERMAN = (
    "Trade #,Typ,Datum und Uhrzeit,Signal,Preis USD,Größe (Menge),Größe (Wert),G&V netto USD,G&V netto %,"
    "Kumulativer G&V USD"
)
GERMAN_TYPES = ("Long-Ausstieg", "Long-Einstieg", "Short-Ausstieg", "Short-Einstieg")
TYPES = ("Exit long", "Entry long", "Exit short", "Entry short")


def tradingview(header, types=TYPES, total=4):
    ends = [
        (1, 2, "TP", 110, 9, 9),
        (1, 0, "Dip", 100, 9, 9),
        (2, 3, "SL", 114, -5, total),
        (2, 3, "Top", 110, -5, total),
    ]
    rows = [
        [number, kind, signal, stamp(hour), price, 1, pnl, 0, so_far, 3]
        if header == OLDER
        else [number, kind, stamp(hour), signal, price, 1, price, pnl, 0, so_far]
        for kind, (number, hour, signal, price, pnl, so_far) in zip(types, ends, strict=True)
    ]
    return [header.split(","), *rows]


def as_csv(rows):
    return csv(*(",".join(map(str, row)) for row in rows))


@pytest.mark.parametrize(
    "rows",
    [
        *map(tradingview, (OLDER, NEWER, NEWEST)),
        tradingview(CHINESE, ("多头出场", "多头进场", "空头出场", "空头进场")),
        tradingview(GERMAN, GERMAN_TYPES),
    ],
)
def test_tradingviews_layouts(rows):
    run = read_run(as_csv(rows))
    assert listed(run, "symbol", "side", "entry_price", "exit_time", "pnl", "costs_usd", "reason", "features") == [
        (None, "long", 100, at(2), 9, None, "TP", '{"tag":"Dip"}'),
        (None, "short", 110, at(3), -5, None, "SL", '{"tag":"Top"}'),
    ]
    assert {"cash_unknown", "costs_unknown", "timezone_unknown"} <= codes(run)


def test_tradingviews_workbook_states_its_symbol_cash_and_period():
    header, *rows = tradingview(NEWER)
    dated = [[*row[:2], at(int(row[2][11:13])), *row[3:]] for row in rows]
    facts = [["Symbol", "BINANCE:BTCUSDT.P"], ["Initial capital", 200]]
    sheets = {
        "Performance": [["", "All USDT", "All %"], ["Net profit", 4, 2]],
        "List of trades": [header, *dated],
        "Properties": [["name", "value"], ["Backtesting range", "Jan 12, 2025, 02:00 — Jan 14, 2025, 02:00"], *facts],
    }
    run = read_run(xlsx(sheets), timezone="UTC+2")
    assert (run.start, run.end, run.return_pct) == (at(-24), at(24), pytest.approx(2))
    assert listed(run, "symbol", "entry_time")[0] == ("BTCUSDT.P", at(-2))
    with pytest.raises(InputError, match="add up to 9, but it states a total of 4"):
        read_run(xlsx(sheets | {"List of trades": [header, *dated[:2]]}))


@pytest.mark.parametrize(
    ("end", "pnl"),
    [(["Open", "", "—", 1, 100, 0, 0, 4], None), ([stamp(9), "Open", 90, 1, 100, -10, 0, -6], -10)],
    ids=["with no price", "valued"],
)
def test_tradingviews_open_trade(end, pnl):
    rows = [*tradingview(NEWER), [3, "Exit long", *end], [3, "Entry long", stamp(5), "Dip", 100, 1, 100, *end[-3:]]]
    run = read_run(as_csv(rows), cash=100)
    assert listed(run, "exit_time", "pnl", "reason")[-1] == (None, pnl, "open")
    assert run.final_equity == 104 + (pnl or 0)
    assert ("open_trades_unvalued" in codes(run)) == (pnl is None)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (tradingview(OLDER, total=40), "add up to 4, but it states a total of 40"),
        ([[3, *row[1:]] if row[0] == 2 else row for row in tradingview(OLDER)], "trade 2 is missing"),
        (tradingview(OLDER)[:-1], "line 4: a trade needs one entry"),
    ],
)
def test_a_tradingview_list_that_lost_rows_is_refused(rows, message):
    with pytest.raises(InputError, match=message):
        read_run(as_csv(rows))


def test_tradingviews_total_is_after_the_commission_on_what_is_still_held():
    rows = [
        f"1,Long-Ausstieg,{stamp(2)},TP,110,1,100,9.8,9.8,0.2,11,11,9.4",
        f"1,Long-Einstieg,{stamp(0)},Dip,100,1,100,9.8,9.8,0.2,11,11,9.4",
        f"2,Long-Ausstieg,{stamp(9)},Offen,90,4,400,-40.4,-10,0.4,44,11,-30.6",
        f"2,Long-Einstieg,{stamp(0)},Dip,100,4,400,-40.4,-10,0.4,44,11,-30.6",
    ]
    header = GERMAN.replace("Kumulativer", "Provision USD,Positive Exkursion USD,Positive Exkursion %,Kumulativer")
    assert listed(read_run(csv(header, *rows)), "exit_time", "pnl", "costs_usd") == [
        (at(2), 9.8, 0.2),
        (None, -40.4, 0.4),
    ]


def metatrader(deals, labels=("Expert:", "Period:", "Currency:", "Total Net Profit:"), total=None):
    """Each deal is a type, a direction, lots, a price and a profit. It pays 1, and each exit a swap of 0.5."""
    rows, balance = (
        [[stamp(0, "%Y.%m.%d %X"), 1, "", "balance", "", "", "", "", 0, 0, "1 000.00", "1 000.00", ""]],
        1000,
    )
    for n, (kind, direction, lots, price, pnl) in enumerate(deals, 1):
        swap = 0 if direction == "in" else -0.5
        balance += pnl + swap - 1
        rows.append([stamp(n, "%Y.%m.%d %X"), n, "XAUUSD", kind, direction, lots, price, n, -1, swap, pnl, balance, ""])
    values = ("GRID", "H1 (2025.01.13 - 2025.01.15)", "EUR", total or balance - 1000)
    return [
        *([label, "", value] for label, value in zip(labels, values, strict=True)),
        list("abcdefghijklm"),
        *rows,
        ["", 0],
    ]


def html(rows):
    cells = "".join(f"<tr>{''.join(f'<td><b>{cell}</b></td>' for cell in row)}</tr>" for row in rows)
    Path("report.html").write_text(f"<html><body><table>{cells}</table></body></html>", encoding="utf-16")
    return "report.html"


def workbook(rows):
    """MetaTrader writes each part in UTF-16."""
    with zipfile.ZipFile(xlsx({"Sheet1": rows})) as plain, zipfile.ZipFile("report.xlsx", "w") as report:
        for part in plain.namelist():
            report.writestr(part, plain.read(part).decode().replace("UTF-8", "UTF-16").encode("utf-16"))
    return "report.xlsx"


HEDGED = [("buy", "in", 0.1, 100, 0), ("sell", "out", 0.1, 101, 10)] * 3 + [
    ("buy", "in", 0.1, 100, 0),
    ("buy", "in", 0.2, 90, 0),
    ("sell", "out", 0.2, 95, 100),
    ("sell", "out", 0.1, 97, -30),
]


@pytest.mark.parametrize("save", [html, workbook])
@pytest.mark.parametrize("labels", [(), (("Советник:", "Период:", "Валюта:", "Чистая прибыль:"),)], ids=["en", "ru"])
def test_metatraders_exits_close_the_entries_that_explain_their_profits(save, labels):
    run = read_run(save(metatrader(HEDGED, *labels)))
    assert (run.strategy, run.currency, run.cash, run.end) == ("GRID", "EUR", 1000, at(48))
    assert listed(run, "entry_price", "stake_usd", "pnl", "costs_usd", "funding_usd")[-2:] == [
        (90, 1800, 97.5, 2, 0.5),
        (100, 1000, -32.5, 2, 0.5),
    ]


def test_metatraders_reversal_and_part_close():
    deals = [
        ("buy", "in", 2, 100, 0),
        ("sell", "out", 1, 101, 1),
        ("sell", "in/out", 2, 103, 3),
        ("buy", "out", 1, 99, 4),
    ]
    run = read_run(html(metatrader(deals)))
    assert listed(run, "side", "entry_price", "exit_price") == [
        ("long", 100, 101),
        ("long", 100, 103),
        ("short", 103, 99),
    ]
    assert run.final_equity == pytest.approx(1002.5)
    with pytest.raises(InputError, match="states a total of 77"):
        read_run(html(metatrader(deals, total=77)))


def test_backtesting_pys_indicators_are_not_features():
    header = ",Size,EntryBar,ExitBar,EntryPrice,ExitPrice,PnL,ReturnPct,EntryTime,ExitTime,Duration,Tag,Entry_SMA"
    run = read_run(csv(header, f"0,-2,3,5,100,90,20,0.1,{stamp(3)},{stamp(5)},0 days,,95"))
    assert listed(run, "side", "quantity", "return_pct", "costs_usd", "features") == [("short", 2, 10, None, "{}")]
    assert run.start == at(0)


def test_a_curve_that_holds_a_loss_which_the_trades_lack_comes_first():
    header = "Size,EntryBar,ExitBar,EntryPrice,ExitPrice,PnL,EntryTime,ExitTime"
    trades, data = csv(header, f"1,1,2,100,110,10,{stamp(1)},{stamp(2)}"), candles(100, 110, 110, 60)
    assert "open_trades_left_out" in codes(read_run(trades))
    curve = csv(",Equity", *(f"{stamp(n)},{value}" for n, value in enumerate((100, 110, 110, 60))), name="equity.csv")
    run = read_run(trades, equity=curve, data=data)
    assert (run.cash, run.final_equity, run.end, run.exposure) == (100, 60, at(4), None)
    assert codes(run) & {"curves_differ", "open_trades_left_out"} == {"curves_differ"}


VECTORBT = (
    "Exit Trade Id,Column,Size,Entry Timestamp,Avg Entry Price,Entry Fees,Exit Timestamp,Avg Exit Price,Exit Fees,"
    "PnL,Return,Direction,Status"
)


def vectorbt(first, second):
    closed, still_open = (
        f"1,{stamp(0)},100,1,{stamp(1)},110,1,8,0,Long,Closed",
        f"1,{stamp(1)},110,1,{stamp(2)},90,0,-21,0,Long,Open",
    )
    return csv(VECTORBT, f"0,{first},{closed}", f"1,{second},{still_open}")


def test_vectorbts_columns_are_symbols_or_else_separate_results():
    run = read_run(vectorbt("BTC-USD", "ETH-USD"), cash=100)
    assert listed(run, "symbol", "exit_time", "pnl") == [("BTC-USD", at(1), 8), ("ETH-USD", None, -21)]
    assert run.final_equity == 87
    assert read_run(vectorbt("close", "close"), cash=100, data=candles(100, 110, 90)).equity["equity"].to_list() == [
        99,
        107,
        87,
    ]
    with pytest.raises(InputError, match="2 results: 10, 20"):
        read_run(vectorbt(10, 20))


def test_vectorbts_orders_are_paired():
    rows = [f"0,close,{stamp(0)},1,100,1,Buy", f"1,close,{stamp(1)},1,110,1,Sell"]
    assert listed(read_run(csv("Order Id,Column,Timestamp,Size,Price,Fees,Side", *rows)), "side", "pnl") == [
        ("long", 8)
    ]
