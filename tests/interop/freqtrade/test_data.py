from pathlib import Path

import polars as pl
import pytest

import edgeproof as ep
from edgeproof.market.candles.files import read_markets
from tests.interop.freqtrade import real
from tests.interop.freqtrade.user_data import PAIRS, backtest, candles, entries, strategy

INFORMED = """
    @informative("4h", "BTC/{stake}")
    def populate_btc(self, dataframe, metadata):
        return dataframe.assign(up=dataframe["close"] > dataframe["open"])

    def allowed(self, dataframe, metadata):
        return dataframe["btc_usdt_up_4h"] == True
"""


@pytest.mark.parametrize("suffix", ["feather", "parquet", "json", "json.gz"])
def test_every_format_of_the_data_folder_trades_as_the_candles_do(suffix):
    real.write_data("user_data/data/binance", candles(), ["4h"], suffix=suffix)
    found = entries(backtest(INFORMED, "user_data"))
    assert found == entries(backtest(INFORMED)) != entries(backtest())


def test_ordinary_data_gets_the_pair_names():
    plain = {"ETH": candles()["ETH/USDT"], "BTCUSDT": candles()["BTC/USDT"]}
    assert entries(backtest(INFORMED, plain)) == entries(backtest(INFORMED))


@pytest.mark.parametrize(
    ("exchange", "traded", "warned"),
    [
        ({"pair_whitelist": [".*/USDT"], "pair_blacklist": ["B.*"]}, {"ETH/USDT"}, False),
        ({"pair_whitelist": ["BTC/USDT", "SOL/USDT", "ETH/BTC"]}, {"BTC/USDT"}, True),
    ],
)
def test_the_lists_choose_the_pairs(exchange, traded, warned):
    run = backtest(INFORMED, settings={"exchange": exchange})
    assert set(run.trades["symbol"]) == traded
    assert ("pairs_without_data" in [each.code for each in run.warnings]) == warned


def test_missing_informative_candles_are_named():
    with pytest.raises(ep.InputError, match="no 4h spot candles of BTC/USDT"):
        backtest(INFORMED, {"ETH/USDT": candles()["ETH/USDT"]})


@pytest.mark.parametrize("suffix", ["feather", "json"])
def test_futures_pay_the_funding_in_their_folder(suffix):
    perps = {f"{pair}:USDT": each for pair, each in candles().items()}
    real.write_data("data", candles() | perps, suffix=suffix)
    options = {"config": real.write_config("futures.json", perps), "check_look_ahead": False}
    run = ep.backtest(strategy(), "data", **options)
    assert set(run.trades["symbol"]) == set(perps)
    assert run.trades["funding_usd"].sum() > 0
    next(Path("data/futures").glob("BTC*funding*")).unlink()
    with pytest.raises(ep.InputError, match="no funding rates of BTC/USDT:USDT"):
        ep.backtest(strategy(), "data", **options)


def test_the_strategy_gets_freqtrades_warm_up_with_gaps_filled(capsys):
    body = """
        def more(self, frame, metadata):
            slow = self.dp.get_pair_dataframe(metadata["pair"], "4h")
            print(frame["date"].iloc[0], slow["date"].iloc[0], len(frame), (frame["volume"] == 0).sum())
            return frame
    """
    frame = candles()[PAIRS[0]].to_frame()
    start, holed = frame["time"][240], pl.concat([frame[:300], frame[303:]])
    backtest(body, {PAIRS[0]: holed}, start=start)
    assert capsys.readouterr().out == f"{frame['time'][210]} {frame['time'][120]} {len(frame) - 210} 3\n"


def test_any_strategy_reads_the_finest_timeframe_that_the_pairs_share():
    real.write_data("data", candles(), ["4h"])
    real.write_data("data", {PAIRS[0]: ep.simulate_candles(1, interval="5m")})
    markets = read_markets("data")
    assert {pair: len(columns) for pair, columns in markets.items()} == dict.fromkeys(PAIRS, 960)
