"""Candle files with the quirks that vendors leave in them."""

import gzip
from pathlib import Path

import pytest

from edgeproof.errors import InputError
from edgeproof.market.candles.files import read_markets, read_series
from edgeproof.market.candles.store import CandleStore
from edgeproof.market.clock import DAY, HOUR, MINUTE, MONTH, iso, parse_time

START = parse_time("2024-01-01", "start")


def write(times, name="COIN.csv", values="10,11,9,10,5", **changed):
    Path(name).parent.mkdir(exist_ok=True)
    rows = [f"{time},{changed.get(f'at_{at}', values)}" for at, time in enumerate(times)]
    Path(name).write_text("\n".join(["time,open,high,low,close,volume", *rows]))
    return name


def every(step, count, start=START):
    return [start + step * at for at in range(count)]


def read(data="COIN.csv", **options):
    (columns,) = read_markets(data, **options).values()
    return columns


def codes(columns):
    return [note.code for note in columns.notes]


def test_one_pair_at_two_intervals_is_two_series():
    write(every(HOUR, 3), "pairs/COIN_USDT-1h.csv", "10,12,9,10,60")
    write(every(5 * MINUTE, 36), "pairs/COIN_USDT-5m.csv")
    assert [(each.interval, len(each)) for each in read_series("pairs")] == [(5 * MINUTE, 36), (HOUR, 3)]
    assert (len(read("pairs")), codes(read("pairs"))) == (36, ["coarser_candles_unused"])
    write(every(HOUR, 3), "pairs/OTHER_USDT-1h.csv")
    assert [each.interval for each in read_markets("pairs").values()] == [HOUR, HOUR]


@pytest.mark.parametrize("skip", [False, True])
def test_two_markets_under_one_name_are_not_called_bad_rows(skip):
    write(every(HOUR, 9), "pairs/COIN-1h-futures.csv")
    write(every(HOUR, 9), "pairs/COIN-1h-mark.csv", "10.1,11,9,10,0")
    with pytest.raises(InputError, match="two markets") as refusal:
        read("pairs", skip_bad_rows=skip)
    assert "elete" not in str(refusal.value)


@pytest.mark.parametrize(
    ("odd", "count"),
    [
        (every(MINUTE, 8, START + 30 * MINUTE + 14_789), 8),
        (every(MINUTE, 20, START + 30 * MINUTE + 20_799), 20),
        ([START + 30_000], 1),
        ([START, START + MINUTE], 2),
    ],
)
def test_rows_off_the_grid_or_repeated_with_other_prices_can_be_skipped(odd, count):
    good = every(MINUTE, 30) + every(MINUTE, 30, START + HOUR)
    write(good + odd, **{f"at_{60 + at}": "10.01,11,9,10,5" for at in range(count)})
    with pytest.raises(InputError, match="--skip-bad-rows"):
        read()
    columns = read(skip_bad_rows=True)
    assert (columns.time.tolist(), columns.interval, set(columns.open)) == (good, MINUTE, {10})
    assert any(note.code == "bad_rows_skipped" and f"({count})" in note for note in columns.notes)


def test_days_that_daylight_saving_moves_are_never_skipped():
    write(every(DAY, 20) + every(DAY, 5, START + 20 * DAY - HOUR))
    with pytest.raises(InputError, match="daylight saving"):
        read(skip_bad_rows=True)


def test_the_repeated_autumn_hour_asks_for_the_clock_and_is_then_read():
    write([f"2024-10-27 0{hour}:00" for hour in (0, 1, 2, 2, 3, 4)], at_3="10,12,9,10,5")
    with pytest.raises(InputError, match="--timezone"):
        read()
    columns = read(timezone="Europe/Berlin")
    assert (len(columns), iso(columns.time[3]), columns.high[3]) == (6, "2024-10-27T01:00:00Z", 12)


@pytest.mark.parametrize("blank", ["null", "", "-", "N/A", "NaN"])
def test_placeholders_are_missing_values(blank):
    write(every(DAY, 6), at_2=",".join([blank] * 5), at_4=f"10,11,9,10,{blank}")
    columns = read()
    assert (columns.volume.tolist(), codes(columns)) == ([5, 5, 5, 0, 5], ["empty_candles", "volume_unknown"])
    write(every(DAY, 6), at_2=f"10,{blank},9,10,5")
    with pytest.raises(InputError, match=r"line 4: high.*--skip-bad-rows"):
        read()
    assert len(read(skip_bad_rows=True)) == 5


@pytest.mark.parametrize(
    ("times", "interval", "code"),
    [
        ([f"2024-01-0{day} 23:59:59" for day in (1, 2, 3, 5)], DAY, "closing_stamps"),
        (every(HOUR, 4, START + HOUR - 1), HOUR, "closing_stamps"),
        ([f"2024-{day} 23:59:59" for day in ("01-31", "02-29", "03-31")], MONTH, "closing_stamps"),
        ([time + late for time, late in zip(every(HOUR, 4), (50, 0, 9000, -20), strict=True)], HOUR, "stamps_aligned"),
    ],
)
def test_stamps_near_the_grid_are_moved_onto_it(times, interval, code):
    columns = read(write(times))
    assert (columns.time[0], columns.interval, len(columns), codes(columns)) == (START, interval, len(times), [code])


def test_freqtrades_packed_json():
    Path("COIN_USDT-1h.json.gz").write_bytes(
        gzip.compress(str([[t, 10, 11, 9, 10, 3] for t in every(HOUR, 5)]).encode())
    )
    assert (read(".").symbol, len(read("."))) == ("COIN_USDT", 5)


def test_damage_to_one_stored_series_stays_there():
    store = CandleStore("store")
    for symbol in ("BTC/USDT:USDT", "ETH/USDT"):
        store.add(read(write(every(HOUR, 3)), symbol=symbol))
    path = store.path("BTC/USDT:USDT", HOUR)
    path.write_bytes(path.read_bytes()[:200])
    assert (len(read("store", symbol="ETH/USDT")), store.series()) == (3, [("ETH/USDT", HOUR)])
    for symbol in (None, "BTC/USDT:USDT"):
        with pytest.raises(InputError, match=r"damaged.*--replace"):
            read("store", symbol=symbol)
