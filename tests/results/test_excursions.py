"""The best excursion counts only what surely came while a trade was open, and the worst all that may have."""

import numpy as np
import polars as pl
import pytest

import edgeproof as ep
from edgeproof.market.clock import HOUR, parse_time, time_column
from edgeproof.results.excursions import BEST, WORST
from tests.strategies.signals.test_properties import SCENARIOS

START = parse_time("2025-01-01", "start")
FLAT = (100, 100, 100, 100)


def frame(candles):
    columns = pl.DataFrame(candles, dict.fromkeys(("open", "high", "low", "close"), pl.Float64), orient="row")
    return columns.with_columns(time_column("time", START + HOUR * np.arange(len(candles))), volume=1.0)


def mirrored(candle):
    return tuple(200 - candle[at] for at in (0, 2, 1, 3))


@pytest.mark.parametrize("side", ["long", "short"])
@pytest.mark.parametrize(
    ("terms", "candles", "expected"),
    [
        pytest.param({"take_profit": 110}, [(100, 104, 99, 101), (101, 115, 93, 112)], (10, -7), id="low, then target"),
        pytest.param({"stop_loss": 95}, [(100, 104, 99, 101), (101, 109, 80, 90)], (4, -5), id="stop, then high"),
        pytest.param({"stop_loss": 95}, [(100, 109, 90, 108)], (0, -5), id="stopped in the entry candle"),
        pytest.param({"stop_loss": 95}, [(100, 101, 99, 100), (90, 120, 70, 90)], (1, -10), id="a gap past the stop"),
        pytest.param({"take_profit": 110}, [FLAT, (120, 125, 90, 112)], (10, 0), id="a gap past the target"),
        pytest.param({"stop_loss": 95}, [(100, 100, 90, 92)], (0, -5), id="the close before the entry"),
        pytest.param({"minutes": 60}, [(100, 102, 98, 101), (103, 150, 50, 100)], (3, -2), id="sold at the open"),
        pytest.param({"entry": 100}, [(105, 130, 97, 102)], (2, -3), id="the high may precede a limit"),
        pytest.param({"entry": 100}, [(100, 130, 97, 102)], (2, -3), id="a limit at the open's own price"),
        pytest.param({}, [(100, 130, 97, 102), (102, 103, 91, 92)], (30, -9), id="still open"),
    ],
)
def test_our_own_fills(terms, candles, expected, side):
    if side == "short":
        terms = {name: value if name == "minutes" else 200 - value for name, value in terms.items()}
        candles = list(map(mirrored, candles))
    first = (101,) * 4 if side == "long" else (99,) * 4
    signals = iter([getattr(ep, side)(**terms)])

    @ep.strategy(every="1h")
    def once(market):
        return next(signals, None)

    (trade,) = ep.backtest(once, frame([first, *candles]), fee_bps=0, slippage_bps=0).trades.iter_rows(named=True)
    assert (trade[BEST], trade[WORST]) == pytest.approx(expected)


def test_after_an_add_they_are_measured_from_the_new_average():
    signals = iter([ep.long(size=0.2, scale_in_pct={20: 0.8})])

    @ep.strategy(every="1h")
    def ladder(market):
        return next(signals, None)

    candles = frame([FLAT, (100, 101, 99, 100), (100, 100, 79, 80), (80, 90, 80, 85)])
    run = ep.backtest(ladder, candles, fee_bps=0, slippage_bps=0)
    (trade,) = run.trades.iter_rows(named=True)
    assert run.fills["price"].to_list() == pytest.approx([100, 80])
    # The early high of 101 is far above the final average, but the trade was then only 1% ahead.
    assert trade[BEST] == pytest.approx(max(1, 100 * (90 / trade["entry_price"] - 1)))
    assert trade[WORST] == pytest.approx(-21)


@pytest.mark.parametrize(
    ("entered", "left", "expected"),
    [
        pytest.param(0, 2, (6, -20), id="stamped with their candles"),
        pytest.param(0.5, 1.5, (2, -10), id="stamped inside them"),
        pytest.param(0.25, 0.75, (1, -10), id="within one candle"),
        pytest.param(0, 9, (None, None), id="past the last candle"),
    ],
)
def test_another_tools_fills_may_lie_anywhere_in_their_candles(entered, left, expected, tmp_path):
    frame([(100, 140, 90, 102), (102, 106, 95, 103), (103, 150, 80, 100), FLAT]).write_parquet(tmp_path / "ETH.parquet")
    entry_time, exit_time = time_column("time", [START + int(HOUR * each) for each in (entered, left)])
    trade = {"symbol": "ETH", "side": "long", "entry_time": entry_time, "exit_time": exit_time, "pnl": 1.0}
    listed = pl.DataFrame([trade | {"entry_price": 100.0, "exit_price": 101.0, "quantity": 1.0}])
    trades = ep.read_run(listed, cash=1000, data=tmp_path / "ETH.parquet").trades
    assert trades.select(BEST, WORST).row(0) == pytest.approx(expected)


def test_a_real_stop_in_a_crash_is_no_deeper_than_its_fill(real_data):
    trades = ep.read_run(real_data / "results/freqtrade_pullback.zip", data=real_data / "history/spot").trades
    stops = trades.filter(pl.col("reason") == "stop_loss", pl.col("exit_time") > pl.col("entry_time"))
    assert len(stops) > 20
    assert stops[WORST].to_list() == pytest.approx((100 * (stops["exit_price"] / stops["entry_price"] - 1)).to_list())


@pytest.mark.parametrize("scenario", SCENARIOS[::3], ids=str)
def test_they_never_flatter_beside_the_kernels_own_record(scenario):
    run = scenario.run()
    trades = run.trades.filter(pl.col("entries") == 1)
    assert (trades[BEST] <= trades["best_pct"] + 1e-9).all()
    assert (trades[WORST] <= trades["worst_pct"] + 1e-9).all()
    assert not run.trades[BEST].has_nulls()
    averages = run.fills.group_by("trade", is_entry=pl.col("quantity") > 0).agg(
        (pl.col("price") * pl.col("quantity")).sum() / pl.col("quantity").sum()
    )
    entries = averages.filter("is_entry").sort("trade")["price"]
    assert entries.to_list() == pytest.approx(run.trades["entry_price"].to_list())
