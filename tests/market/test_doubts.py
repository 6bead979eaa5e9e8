"""The check for candles that are probably wrong."""

from dataclasses import replace

import numpy as np
import pytest

from edgeproof.market.candles.doubts import suspects
from edgeproof.market.candles.files import read_series
from edgeproof.market.candles.series import PRICES, VALUES, columns_of
from edgeproof.market.clock import iso
from edgeproof.market.simulation.candles import simulate_candles
from edgeproof.market.tables.opening import DataFile

CLEAN = columns_of(simulate_candles(10, interval="1h"))


def scaled(rows, factor, names=PRICES, columns=CLEAN):
    values = {name: getattr(columns, name).copy() for name in VALUES}
    for name in names:
        values[name][rows] *= factor
    return replace(columns, **values)


def found(columns):
    return [(each.fault, int(np.searchsorted(CLEAN.time, each.time))) for each in suspects(columns)]


@pytest.mark.parametrize(
    ("rows", "factor", "names", "expected"),
    [
        (50, 1, PRICES, []),
        (50, 0.01, PRICES, [("wild", 50)]),
        (50, 1.5, PRICES, [("wild", 50)]),
        (50, 0.1, ["low"], [("wild", 50)]),
        (50, 2, ["high"], [("wild", 50)]),
        (50, 0.01, ["low", "close"], [("wild", 50)]),
        (50, 10, ["open", "high"], [("wild", 50)]),
        (slice(50, None), 1000, PRICES, [("jump", 50)]),
        (slice(50, None), 0.5, PRICES, [("jump", 50)]),
        (slice(50, 60), 100, PRICES, [("jump", 50), ("jump", 60)]),
        (-1, 10, PRICES, [("jump", 239)]),
    ],
)
def test_broken_prices(rows, factor, names, expected):
    assert found(scaled(rows, factor, names)) == expected


def test_a_crash_with_volume_may_be_real_but_a_slipped_decimal_mark_may_not():
    busy = scaled(50, 20, ["volume"])
    assert found(scaled(50, 0.25, ["low"], busy)) == []
    assert found(scaled(50, 0.1, ["low"], busy)) == [("wild", 50)]


@pytest.mark.parametrize(("factor", "expected"), [(1.3, []), (1000, [("jump", 200)])])
def test_a_price_may_drift_over_a_gap(factor, expected):
    columns, kept = scaled(slice(200, None), factor), np.r_[:50, 200:240]
    assert found(replace(columns, **{name: getattr(columns, name)[kept] for name in ("time", *VALUES)})) == expected


@pytest.mark.parametrize("quote", ["Volume USD", "Volume"])
def test_swapped_volumes(tmp_path, quote):
    rows = [f"2024-01-0{day},COIN/USD,500,510,490,500,{'20,10000' if day > 3 else '10000,20'}" for day in range(1, 10)]
    (tmp_path / "a.csv").write_text("\n".join([f"date,symbol,open,high,low,close,Volume COIN,{quote}", *rows]))
    assert [each.fault for each in suspects(*read_series("a.csv"))] == ["swapped_volume"] * 3


def test_an_average_of_volume_is_not_taken_for_the_quote_volume():
    cheap = scaled(slice(None), 0.02)
    assert found(replace(cheap, extra={"volume_ma": np.full(len(cheap), cheap.volume.mean())})) == []


def test_honest_data_raises_no_alarm(real_data):
    files = [path for pattern in ("candles/*", "history/*/*", "exports/*/*") for path in real_data.glob(pattern)]
    series = [each for path in files for each in read_series(DataFile(path, skip_bad_rows=True))]
    assert len(series) > 30
    # CoinMarketCap gives Bitcoin a low of $104.62 in a month that it spent above $10,000.
    found = [(each.symbol, iso(each.time)) for columns in series for each in suspects(columns)]
    assert found == [("Bitcoin", "2020-08-01T00:00:00Z")]
