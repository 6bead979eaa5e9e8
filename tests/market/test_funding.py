"""Which funding rate falls due at each candle."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy import nan
from numpy.testing import assert_allclose

import edgeproof as ep
from edgeproof.market.candles.files import read_markets
from edgeproof.market.candles.funding import with_funding
from edgeproof.market.candles.series import PRICES, Candles
from edgeproof.market.clock import HOUR, parse_time
from edgeproof.market.symbols import matching_symbols
from edgeproof.market.tables.opening import DataFile

START = parse_time("2025-01-01", "")
BASIS_POINT = 1e-4


def candles(hours):
    return pl.DataFrame({"time": [START + hour * HOUR for hour in hours], **dict.fromkeys((*PRICES, "volume"), 1.0)})


def table(rates, symbol="BTC"):
    """From hours to basis points."""
    times = [START + round(hour * HOUR) for hour in rates]
    return pl.DataFrame({"time": times, "symbol": symbol, "rate": [rate * BASIS_POINT for rate in rates.values()]})


def funded(data, funding=None):
    return with_funding(read_markets(data), data, funding)


def due(hours, funding):
    return funded({"BTC": candles(hours)}, funding)["BTC"].funding / BASIS_POINT


@pytest.mark.parametrize(
    ("hours", "rates", "expected"),
    [
        pytest.param(range(4), {0: 9, 2: 1, 4: -2, 6: 9}, [0, 1, 0, -2], id="after the open and up to the close"),
        pytest.param(range(4), {0: 9, 2 + 24 / HOUR: 1, 4 + 1 / HOUR: 2}, [0, 1, 0, 2], id="stamped late"),
        pytest.param(range(4), {0.5: 1, 2.5: 2}, [1, 0, 2, 0], id="between closes"),
        pytest.param([0, 2], {1: 1, 2: 2, 3: 3, 4: 4}, [3, 7], id="several in a candle"),
        pytest.param([0, 1, 4, 5], dict.fromkeys(range(7), 1), [1, 1, 3, 1], id="a gap in the candles"),
        pytest.param(range(9), {4: 1, 6: 2}, [nan, nan, 0, 1, 0, 2, 0, nan, nan], id="before and after"),
        pytest.param(range(8), {0: 1, 2: 1, 6: 1, 8: 1}, [0, 1, 0, nan, 0, 1, 0, 1], id="one is missing"),
        pytest.param(range(8), {0: 1, 1: 1, 2: 1, 7: 1, 8: 1}, [1, 1, nan, nan, nan, nan, 1, 1], id="a long hole"),
        pytest.param(range(7), dict.fromkeys([-8, -4, 0, 4, 5, 6, 7], 1), [0, 0, 0, 1, 1, 1, 1], id="a new interval"),
        pytest.param(range(3), {2: 1}, [nan, 1, nan], id="one payment"),
        pytest.param(range(2), {-999: 1, 999: 1}, [nan, nan], id="two far apart"),
    ],
)
def test_a_candle_has_what_fell_due_since_the_last_close(hours, rates, expected):
    assert_allclose(due(hours, table(rates)), expected)


@pytest.mark.parametrize("seed", range(10))
def test_every_payment_is_charged_once_at_the_first_close_that_follows(seed):
    random = np.random.default_rng(seed)
    hours = sorted({*range(20), *random.choice(200, 120).tolist()})
    rates = {int(hour): random.normal() for hour in random.choice(np.arange(-16, 240, 4), 50)}
    expected = np.zeros(len(hours))
    for paid, rate in rates.items():
        if 0 < paid <= hours[-1] + 1:
            expected[next(row for row, hour in enumerate(hours) if paid <= hour + 1)] += rate
    assert_allclose(np.nan_to_num(due(hours, table(rates))), expected)


def test_a_candle_with_only_some_of_its_payments_pays_those_and_says_so():
    columns = funded({"BTC": candles([0, 24])}, table(dict.fromkeys([8, 16, 24, 32, 48, 56], 1)))["BTC"]
    assert_allclose(columns.funding / BASIS_POINT, [3, 2])
    assert [note.code for note in columns.notes] == ["funding_partial"]


@pytest.mark.parametrize(
    "spelling",
    [
        "ETH",
        "ethusdt",
        "ETH/USDT:USDT",
        "ETH-USDT-SWAP",
        "ETH-PERP",
        "ETHUSD_PERP",
        "ETHUSDTPERP",
        "ETHUSDT.P",
        "ETH_USDT_USDT",
    ],
)
def test_symbols_match_by_coin(spelling):
    others = ["ETHFI", "ETHW-PERP", "ETHBTC", "1000ETHUSDT"]
    assert matching_symbols("ETH/USDC", [spelling, *others]) == [spelling]
    assert matching_symbols(spelling, ["ETHUSDT", *others]) == ["ETHUSDT"]


def test_the_same_quote_settles_a_match_and_otherwise_it_is_refused():
    both = pl.concat([table({1: 1, 2: 1}, "BTC-USDT-SWAP"), table({1: 2, 2: 2}, "BTC-USDC-SWAP")])
    markets = funded({"BTC/USDC": candles(range(2)), "SOL": candles(range(2))}, both)
    assert_allclose(markets["BTC/USDC"].funding / BASIS_POINT, [2, 2])
    assert (markets["SOL"].funding, markets["SOL"].always_funded) == (None, True)
    assert funded(candles(range(2)), both)["ASSET"].funding is None
    with pytest.raises(ep.InputError, match="funding: BTC may be any of BTC-USDC-SWAP, BTC-USDT-SWAP"):
        due(range(2), both)


def test_unnamed_candles_take_a_table_of_one_symbol():
    assert_allclose(funded(candles(range(2)), table({1: 1, 2: 2}))["ASSET"].funding / BASIS_POINT, [1, 2])


def test_an_exchanges_own_table_is_read_with_repeats_and_another_symbols_faults():
    rows = [(START + 2 * HOUR, "btcusdt", "0.0002"), (START + HOUR + 3, "BTCUSDT", "0.0001"), (START, "ETHUSDT", "?")]
    frame = pd.DataFrame([*rows, (START + HOUR, "BTCUSDT", "0.0001")], columns=["fundingTime", "symbol", "fundingRate"])
    assert_allclose(due(range(2), frame), [1, 2])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,symbol,cost\n2025-01-01,BTC,0\n", "no 'rate' column"),
        ("time,symbol,rate\n2025-01-01,BTC,\n", "line 2: rate is empty"),
        ("time,symbol,rate\n2025-01-01,ETH,0\n2025-01-01,BTC,0.5\n", "line 3.*too large"),
        ("time,symbol,rate\n2025-01-01,BTC,0\n2025-01-01,BTC,0.001\n", "line 3.*different row"),
    ],
)
def test_a_bad_table_is_refused(text, message):
    Path("rates.csv").write_text(text)
    with pytest.raises(ep.InputError, match=f"rates.csv.*{message}"):
        due(range(2), "rates.csv")


def test_funding_travels_with_frozen_candles():
    columns = funded({"BTC": candles(range(3))}, table({1: 1, 2: 2, 3: 3}))["BTC"]
    again = funded(pickle.loads(pickle.dumps({"BTC": Candles(columns)[1:]})))["BTC"]
    assert again.always_funded
    assert_allclose(again.funding / BASIS_POINT, [2, 3])


def history(root="history", parts=("spot", "perp")):
    for part in parts:
        Path(root, part).mkdir(parents=True)
        for coin in ("BTC", "ETH"):
            candles(range(2 if part == "spot" else 3)).write_csv(f"{root}/{part}/{coin}.csv")
    table({1: 1, 2: 2, 3: 3}).write_csv(f"{root}/funding.csv")


@pytest.mark.parametrize(
    "data", ["history", "history/spot", ["history/perp/BTC.csv"], {"BTC": DataFile("history/perp")}], ids=str
)
def test_a_history_folders_own_funding_is_found_for_positions_with_leverage(data):
    history()
    columns = funded(data)["BTC"]
    assert not columns.always_funded
    assert_allclose(columns.funding[:2] / BASIS_POINT, [1, 2])
    assert_allclose(funded(data, table({1: 5, 2: 6}))["BTC"].funding[:2] / BASIS_POINT, [5, 6])


def test_a_damaged_or_doubtful_found_file_is_only_a_warning():
    history()
    history("other")
    doubtful = funded(["history/perp/BTC.csv", "other/perp/ETH.csv"])["BTC"]
    Path("history/funding.parquet").write_text("damaged")
    for columns, cause in ((doubtful, "several such folders"), (funded("history/perp")["BTC"], "funding.parquet")):
        [note] = columns.notes
        assert (columns.funding, note.code, cause in note) == (None, "funding_unread", True)


@pytest.mark.parametrize(
    ("parts", "count", "ending"),
    [
        (("spot", "perp"), 2, "spot/ candles are used. For the perps, give --data history/perp."),
        (("perp",), 3, "perp/ candles are used."),
    ],
)
def test_a_history_folder_gives_its_spot_candles_or_else_its_perps(parts, count, ending):
    history(parts=parts)
    markets = read_markets("history")
    assert {symbol: len(columns) for symbol, columns in markets.items()} == {"BTC": count, "ETH": count}
    notes = [note for columns in markets.values() for note in columns.notes]
    assert (
        notes == list(read_markets("history", "ETH")["ETH"].notes) == [f"history is a history folder, so its {ending}"]
    )


def test_a_folder_with_candles_of_its_own_is_no_history():
    history()
    Path("history/funding.csv").unlink()
    candles(range(5)).write_csv("history/SOL.csv")
    assert list(funded("history")) == ["SOL"]


@pytest.mark.parametrize(("name", "every"), [("funding_binance.parquet", 8), ("history/funding.parquet", 1)])
def test_recorded_funding_is_all_charged(real_data, name, every):
    rates = pl.read_parquet(real_data / name).filter(pl.col("symbol").str.starts_with("BTC"))["rate"].to_numpy()
    funding = funded(real_data / "history/spot/BTC.parquet", real_data / name)["BTC"].funding
    covered = len(rates) * every - 1
    assert_allclose(funding[every - 1 : covered : every], rates[1:])
    assert np.nansum(funding) == pytest.approx(rates[1:].sum())
    assert np.isnan(funding).tolist() == [False] * covered + [True] * (len(funding) - covered)


@pytest.mark.parametrize("cell", ["0.01", "0.01%"])
def test_a_heading_with_a_percent_sign_gives_the_unit(cell):
    Path("rates.csv").write_text(f"Time,Symbol,Funding Rate (%)\n2025-01-01 01:00,BTC,{cell}\n")
    assert_allclose(due(range(3), "rates.csv"), due(range(3), table({1: 1})))
