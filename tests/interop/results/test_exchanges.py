"""Exchanges' lists of fills, paired into trades."""

import zipfile

import numpy as np
import pandas as pd
import pytest

from edgeproof.errors import InputError
from edgeproof.interop.results.reading import ResultReader, read_run
from tests.interop.results.files import as_json, at, candles, codes, csv, listed, ms, stamp, xlsx

FUTURES = "Date(UTC),Symbol,Side,Price,Quantity,Amount,Fee,Fee Coin,Realized Profit,Quote Asset"
BYBIT = "Contracts,Closing Direction,Qty,Entry Price,Exit Price,Closed P&L,Exit Type,Trade Time(UTC+0)"
SPOT = "Date(UTC),Pair,Side,Price,Executed,Amount,Fee"


def futures(*fills):
    """Newest first, as Binance writes them. Each fill is a side, a price, a quantity and its stated profit."""
    rows = [
        f"{stamp(n)},BTCUSDT,{side},{price},{size},0,1,USDT,{pnl},USDT"
        for n, (side, price, size, pnl) in enumerate(fills)
    ]
    return csv(FUTURES, *reversed(rows))


@pytest.mark.parametrize(
    ("fills", "trades"),
    [
        ([("BUY", 100, 1, 0), ("BUY", 110, 1, 0), ("SELL", 120, 1, 15), ("SELL", 100, 1, -5)], [("long", 105, 110, 6)]),
        (
            [("BUY", 100, 1, 0), ("SELL", 110, 4, 10), ("BUY", 100, 3, 30)],
            [("long", 100, 110, 8.75), ("short", 110, 100, 28.25)],
        ),
        (
            [("BUY", 100, 1, 0), ("SELL", 110, 2, 0), ("SELL", 120, 1, 20), ("BUY", 100, 2, 20)],
            [("long", 100, 120, 18), ("short", 110, 100, 18)],
        ),
        ([("BUY", 100, 1, 0), ("SELL", 100, 1, 0)], [("long", 100, 100, -2)]),
        (
            [("SELL", 110, 1, 7), ("SELL", 110, 1, 0), ("BUY", 100, 1, 10)],
            [("long", None, 110, 6), ("short", 110, 100, 8)],
        ),
        ([("BUY", 100, 1, 0), ("SELL", 110, 3, 50)], [("long", None, 110, 48)]),
        ([("BUY", 100, 2, 0), ("SELL", 110, 1, 10)], [("long", 100, None, 8)]),
    ],
    ids=["adds and part closes", "flip", "hedge mode", "break-even", "held before", "added to before", "ends open"],
)
def test_futures_fills_are_paired(fills, trades):
    assert listed(read_run(futures(*fills)), "side", "entry_price", "exit_price", "pnl") == trades


def test_the_fills_stay_reachable():
    fills = ResultReader().contents(futures(("BUY", 100, 1, 0), ("SELL", 110, 1, 10))).chosen.fills
    assert fills["time", "symbol", "side", "price", "quantity", "fee", "funding"].rows() == [
        (ms(0), "BTCUSDT", "buy", 100, 1, 1, None),
        (ms(1), "BTCUSDT", "sell", 110, 1, 1, None),
    ]


@pytest.mark.parametrize("seed", range(8))
def test_the_rebuilt_equity_is_that_of_the_account(seed):
    random = np.random.default_rng(seed)
    closes = 100 * np.exp(random.normal(0, 0.01, 120).cumsum())
    sizes = np.append(random.integers(-3, 4, 119), 0.5)
    rows = [
        {"timestamp": ms(n + 0.5), "symbol": "BTC/USDT:USDT", "side": "buy" if size > 0 else "sell", "price": close}
        | {"amount": abs(size), "fee": {"cost": 0.1, "currency": "USDT"}}
        for n, (size, close) in enumerate(zip(sizes.tolist(), closes.tolist(), strict=True))
        if size
    ]
    run = read_run(rows[::-1], data={"BTC": candles(*closes)}, cash=10_000, start=at(0))
    account = 10_000 + sizes.cumsum() * closes - (sizes * closes + 0.1 * (sizes != 0)).cumsum()
    assert run.equity["equity"].to_numpy() == pytest.approx(account)
    assert run.trades["pnl"].sum() == pytest.approx(account[-1] - 10_000)


def test_a_spot_fee_in_the_coin_reduces_what_is_held():
    file = csv(
        SPOT,
        f"{stamp(1)},1INCHUSDT,SELL,3,99.81INCH,0USDT,0.3USDT",
        f"{stamp(0)},1INCHUSDT,BUY,2,1001INCH,200USDT,0.11INCH",
    )
    assert listed(read_run(file), "exit_time", "costs_usd", "pnl") == [(at(1), 0.5, 99.3)]


def test_a_fee_in_another_coin_is_valued_by_its_candles_or_said_to_be_missing():
    file = csv(
        SPOT, f"{stamp(0)},ETHUSDT,BUY,100,1ETH,100USDT,0.01BNB", f'{stamp(1)},ETHUSDT,SELL,110,1ETH,"1,10USDT",0.01BNB'
    )
    unvalued = read_run(file)
    assert (listed(unvalued, "pnl", "costs_usd"), unvalued.statistics.costs_usd) == ([(10, None)], None)
    assert "fees_left_out" in codes(unvalued)
    assert listed(read_run(file, data={"BNB": candles(200, 200), "ETH": candles(100, 110)}), "pnl", "costs_usd") == [
        (6, 4)
    ]


def test_a_sale_of_coins_from_before_the_file_is_no_profit():
    header = "Date(UTC),Market,Type,Price,Amount,Total,Fee,Fee Coin"
    run = read_run(csv(header, f"{stamp(0)},ETHUSDT,BUY,100,1,100,0,USDT", f"{stamp(1)},ETHUSDT,SELL,110,5,550,5,USDT"))
    assert listed(run, "side", "pnl") == [("long", 9)]
    assert "sales_left_out" in codes(run)


def test_amounts_in_different_currencies_are_never_added():
    rows = [
        f"{stamp(n)},{pair},{side},{price},1,1,0"
        for pair in ("ETHBTC", "ETHUSDT")
        for n, side, price in ((0, "BUY", 1), (1, "SELL", 2))
    ]
    with pytest.raises(InputError, match="2 results: BTC, USDT"):
        read_run(csv(SPOT, *rows))
    assert read_run("result.csv:BTC").currency == "BTC"


def test_a_rare_quote_and_another_letter_case():
    rows = [f"{stamp(0)},BTCIDR,BUY,100,1BTC,100IDR,0.1BTC", f"{stamp(1)},btcidr,Sell,200,0.9BTC,180IDR,1IDR"]
    run = read_run(csv(SPOT, *rows))
    assert (run.currency, listed(run, "symbol", "pnl")) == ("IDR", [("BTCIDR", 79)])


def test_binances_newer_export_has_its_zone_in_its_name():
    header = "Uid,Time,Symbol,Side,Price,Quantity,Amount,Fee,Realized Profit,Buyer,Maker"
    rows = [
        "1,25-01-13 02:00:00,BTCUSDC,SELL,110,1,110,0.5 USDC,10,false,false",
        "1,25-01-12 18:00:00,BTCUSDC,BUY,100,1,100,0.5 USDC,0,true,false",
    ]
    run = read_run(csv(header, *rows, name="Binance-Futures-Trade-History-202501140520(UTC--6).csv"))
    assert listed(run, "entry_time", "exit_time", "pnl") == [(at(0), at(8), 9)]
    assert "timezone_unknown" not in codes(run)


def test_a_zone_in_a_workbooks_heading_outranks_the_flag():
    header = ["Time(UTC+8)", *FUTURES.split(",")[1:]]
    rows = [
        [at(9), "BTCUSDT", "SELL", 110, 1, 110, 1, "USDT", 10, "USDT"],
        [at(8), "BTCUSDT", "BUY", 100, 1, 100, 1, "USDT", 0, "USDT"],
    ]
    run = read_run(xlsx({"sheet1": [["Trade history"], [], header, *rows]}), timezone="UTC-5")
    assert listed(run, "entry_time", "pnl") == [(at(0), 8)]


def test_hyperliquids_export_states_profit_after_the_fee_and_its_api_before():
    exported = csv(
        "time,coin,dir,px,sz,ntl,fee,closedPnl",
        "13/01/2025 - 00:00:00,ETH,Open Long,100,1,100,1,-1",
        "13/01/2025 - 01:00:00,ETH,Long > Short,110,2,220,2,8",
        "13/01/2025 - 02:00:00,ETH,Liquidated Isolated Short,130,1,130,1,-21",
    )
    fills = [
        ("B", "Open Long", 100, 1, 0, 0),
        ("A", "Long > Short", 110, 2, 1, 10),
        ("B", "Close Short", 130, 1, -1, -20),
    ]
    answered = [
        {"coin": "ETH", "side": side, "dir": action, "px": str(price), "sz": str(size), "fee": str(size)}
        | {"startPosition": str(before), "closedPnl": str(pnl), "time": ms(n), "feeToken": "USDC"}
        for n, (side, action, price, size, before, pnl) in enumerate(fills)
    ]
    for file in (exported, as_json(answered[::-1])):
        assert listed(read_run(file), "side", "entry_time", "pnl") == [("long", at(0), 8), ("short", at(1), -22)]
    # Without its first fill, the list starts with a position.
    assert listed(read_run(as_json(answered[1:])), "side", "entry_time") == [("long", None), ("short", at(1))]


def test_hyperliquids_spot_fee_is_in_the_coin_that_was_bought():
    rows = ["13/01/2025 00:00:00,HYPE/USDC,Buy,10,10,100,0.1,-1", "13/01/2025 01:00:00,HYPE/USDC,Sell,20,9.9,198,2,97"]
    assert listed(read_run(csv("time,coin,dir,px,sz,ntl,fee,closedPnl", *rows)), "pnl", "costs_usd") == [(96, 3)]


@pytest.mark.parametrize(
    ("lines", "costs"),
    [
        ((BYBIT, f"BTCUSDT,Close Short,1,100,90,9,Trade,{stamp(1)}"), None),
        ((BYBIT, f"BTCUSDT,BUY,1,100,90,9,Trade,{stamp(1)}"), None),
        (
            (
                "Contracts,Trade Type,Qty,Entry Price,Realized P&L,Filled Price,Exit Type,"
                "Filled/Settlement Time(UTC+0)",
                f"BTCUSDT,SELL,1,100,9,90,Trade,{stamp(1)}",
            ),
            None,
        ),
        (
            (
                "Market,Order Quantity,Entry Price,Exit Price,Opening Fee,Closing Fee,Funding Fee,"
                "Trade Type,Realized P&L,Trade time",
                "BTCUSDT,1,100,90,0.4,0.4,0.2,Trade,9,01:00 2025-01-13",
            ),
            0.8,
        ),
    ],
)
def test_bybits_layouts(lines, costs):
    run = read_run(csv(*lines))
    assert listed(run, "side", "entry_time", "exit_time", "pnl", "costs_usd") == [("short", None, at(1), 9, costs)]
    assert np.isnan(run.time_in_position_pct)


def test_ccxts_list_in_contracts_and_hedge_mode_however_it_is_saved():
    fills = [("buy", "long", 100), ("sell", "short", 100), ("sell", "long", 110), ("buy", "short", 120)]
    rows = [
        {"info": {"posSide": position}, "timestamp": ms(n), "symbol": "BTC/USDT:USDT", "side": side, "price": price}
        | {"amount": 20, "cost": 0.2 * price, "fee": None, "fees": [{"currency": "USDT", "cost": 0.25}]}
        for n, (side, position, price) in enumerate(fills)
    ]
    pd.DataFrame(rows).to_csv("trades.csv")
    for source in (rows, as_json(rows), "trades.csv", pd.DataFrame(rows)):
        assert listed(read_run(source), "side", "pnl", "stake_usd") == [("long", 1.5, 20), ("short", -4.5, 20)]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (f"{stamp(0)},BTCUSDT,HOLD,1,1,1,1,USDT,0,USDT", "line 2: Side 'HOLD' is unknown"),
        (f"{stamp(0)},BTCUSDT,BUY,0,1,1,1,USDT,0,USDT", "line 2: Price must be above 0"),
        (f"{stamp(0)},BTCUSDT,BUY,1,1,1,1,USDT,,USDT", "line 2: Realized Profit is empty"),
        ("soon,BTCUSDT,BUY,1,1,1,1,USDT,0,USDT", "line 2: .* is not a time"),
        ("", "there are no trades"),
    ],
)
def test_a_bad_fill_is_refused_by_its_place(row, message):
    with pytest.raises(InputError, match=message):
        read_run(csv(FUTURES, row))


def test_a_workbook_keeps_every_digit_of_a_small_price():
    header = ["Date(UTC)", "Market", "Type", "Price", "Amount", "Fee"]
    rows = [[at(0), "BABYUSDT", "BUY", 1.2345e-9, 1e12, 0], [at(1), "BABYUSDT", "SELL", 1.1345e-9, 1e12, 0]]
    assert listed(read_run(xlsx({"Sheet1": [header, *rows]})), "exit_time", "pnl") == [(at(1), -100)]


def test_binances_zip_in_chinese_has_its_zone_in_the_name_inside():
    rows = ["时间,交易对,方向,价格,已执行,金额,手续费", f"{stamp(8)},ETHUSDT,买入,100,1ETH,100USDT,1USDT"]
    with zipfile.ZipFile("export.zip", "w") as archive:
        archive.write(csv(*rows, f"{stamp(9)},ETHUSDT,卖出,110,1ETH,110USDT,1USDT"), "History(UTC+8).csv")
    assert listed(read_run("export.zip"), "exit_time", "pnl") == [(at(1), 8)]


def test_ccxts_repeats_and_funding_rows_are_no_fills():
    def fill(hour, side, price, kind="Trade"):
        known = {"symbol": "ETH/USDT:USDT", "amount": 1, "fee": {"cost": 1, "currency": "USDT"}}
        return known | {"id": hour, "timestamp": ms(hour), "side": side, "price": price, "info": {"execType": kind}}

    fills = [fill(0, "buy", 100), fill(1, "buy", 105, "Funding"), fill(2, "sell", 110), fill(2, "sell", 110)]
    assert listed(read_run(fills), "side", "quantity", "pnl") == [("long", 1, 8)]


@pytest.mark.parametrize("order", [1, -1])
def test_hyperliquids_forced_close_ends_what_was_held(order):
    rows = [f"{stamp(0)},ETH,Open Short,100,1,100,1,-1", f"{stamp(1)},ETH,Auto-Deleveraging,80,1,80,0,20"][::order]
    run = read_run(csv("time,coin,dir,px,sz,ntl,fee,closedPnl", *rows))
    assert listed(run, "side", "exit_time", "pnl") == [("short", at(1), 19)]


@pytest.mark.parametrize(("heading", "cell", "total"), [(",Order No.", ",9871b976", 2), ("", "", 4)])
def test_a_repeated_row_counts_once_if_it_has_an_id_and_is_pointed_out_if_not(heading, cell, total):
    row = f"OPUSDT,Close Long,100,1,1.02,2,Trade,{stamp(1)}{cell}"
    run = read_run(csv(BYBIT + heading, row, row))
    assert (run.trades["pnl"].sum(), "twin_rows" in codes(run)) == (total, not cell)
