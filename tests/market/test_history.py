from pathlib import Path

import pytest

from edgeproof import InputError, simulate_history
from edgeproof.market.clock import HOUR
from edgeproof.market.history.files import read_history
from edgeproof.market.simulation.history import as_files
from edgeproof.market.symbols import coin_name
from edgeproof.market.tables.opening import DataFile

MIDNIGHT = 1_735_689_600_000
FUNDING, POOLS = "time,symbol,rate\n", "time,pool,chain,symbol,kind,apy_pct,tvl_usd\n"


def candles(count, step=HOUR, first=MIDNIGHT):
    rows = (f"{first + n * step},{n + 10},{n + 12},{n + 9},{n + 11},1\n" for n in range(count))
    return "time,open,high,low,close,volume\n" + "".join(rows)


def read(parts, files, **options):
    for name, content in files.items():
        (path := Path("history", name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_history(DataFile("history", **options), parts)


@pytest.mark.parametrize(
    ("text", "coin"),
    [("btc", "BTC"), ("BTCUSDT", "BTC"), ("ETH/USDC:USDC", "ETH"), ("OP-USDT", "OP"), ("USDT", "USDT")],
)
def test_a_market_is_named_by_its_coin(text, coin):
    assert coin_name(text) == coin


def test_finer_candles_become_hourly():
    btc = read(["spot"], {"spot/btcusdt.csv": candles(8, HOUR // 4), "spot/notes.txt": "not candles"}).spot["BTC"]
    assert (btc.open.tolist(), btc.high.tolist(), btc.close.tolist()) == ([10, 14], [15, 19], [14, 18])


def test_funding_is_sorted_and_a_payment_recorded_twice_counts_once():
    rows = [(MIDNIGHT + 8 * HOUR + 7, 0.0002), (MIDNIGHT, 0.0001), (MIDNIGHT + 8 * HOUR, 0.0002)]
    text = FUNDING + "".join(f"{time},BTCUSDT,{rate}\n" for time, rate in rows)
    funding = read(["perp"], {"perp/BTC.csv": candles(3), "funding.csv": text}).funding
    assert funding.rows() == [("BTC", MIDNIGHT, 0.0001), ("BTC", MIDNIGHT + 8 * HOUR, 0.0002)]


def test_a_point_without_usable_figures_is_left_out():
    figures = ["5,100", ",100", "5,", "NaN,100", "5,-1", "-100,100"]
    text = POOLS + "".join(f"2025-01-0{day},A,Base,USDC,Lending,{pair}\n" for day, pair in enumerate(figures, 1))
    history = read(["lending"], {"pools.csv": text})
    assert history.pools.rows() == [("A", MIDNIGHT, "Base", "USDC", "lending", 5, 100)]
    assert history.notes[0].endswith("left out: 5.")


def test_a_folder_s_options_reach_every_file():
    rows = "".join(f"01/02/2025 0{hour}:00,2,3,{low},2\n" for hour, low in [(3, 1), (4, 1), (5, 0), (6, 1)])
    files = {"perp/BTC.csv": "time,open,high,low,close\n" + rows, "funding.csv": FUNDING + "01/02/2025 03:00,BTC,0\n"}
    history = read(["perp"], files, timezone="UTC+3", date_format="%m/%d/%Y", skip_bad_rows=True)
    start = MIDNIGHT + 24 * HOUR
    assert history.perp["BTC"].time.tolist() == [start, start + HOUR, start + 3 * HOUR]
    assert any("bad rows" in note for note in history.perp["BTC"].notes)
    assert history.funding["time"].to_list() == [start]


@pytest.mark.parametrize(
    ("time", "zone", "hours"),
    [
        ("2025-01-01", "UTC+3", 21),
        ("2025-01-01", "America/New_York", 29),
        ("2025-01-01", "UTC", 0),
        ("2025-01-01 12:00", "UTC+3", 9),
        ("2025-01-01T00:00:00Z", "UTC+3", 0),
    ],
)
def test_a_pool_s_local_date_is_not_known_before_that_day_ends(time, zone, hours):
    pools = read(["lending"], {"pools.csv": f"{POOLS}{time},A,Base,USDC,lending,5,100\n"}, timezone=zone).pools
    assert pools["time"].to_list() == [MIDNIGHT + hours * HOUR]


def test_gas_is_read_and_parts_that_are_not_needed_are_not():
    files = {"spot/BTC.csv": candles(3), "pools.csv": "broken", "gas.csv": "chain,gas_usd\nBase,0.5\n"}
    assert read(["spot"], files).gas_usd == {"base": 0.5}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("perp/BTC.csv", candles(3, 4 * HOUR), "4h candles"),
        ("perp/BTC.csv", candles(3, first=MIDNIGHT + HOUR // 2), "UTC boundaries"),
        ("perp/BTCUSDT.csv", candles(3), "same coin"),
        ("funding.csv", FUNDING + "2025-01-01,BTC,0.5\n", "line 2.*too large"),
        ("funding.csv", FUNDING + "2025-01-01,BTC,0.001\n2025-01-01,BTC,0.002\n", "line 3.*different row"),
        ("pools.csv", POOLS + "2025-01-01,A,Base,USDC,farm,5,1\n", "line 2.*lending or lp"),
        ("pools.csv", "time,pool,chain,symbol,kind,apy_pct\n2025-01-01,A,Base,USDC,lp,5\n", "tvl_usd"),
        ("gas.csv", "chain,gas_usd\nBase,1\nbase,2\n", "line 3.*one gas_usd"),
    ],
)
def test_a_bad_file_is_refused_with_its_place_and_the_mend(name, text, message):
    sound = {
        "perp/BTC.csv": candles(3),
        "funding.csv": FUNDING + "2025-01-01,BTC,0.0001\n",
        "pools.csv": POOLS + "2025-01-01,A,Base,USDC,lending,5,1\n",
    }
    with pytest.raises(InputError, match=f"{Path(name).name}.*{message}"):
        read(["perp", "lending"], sound | {name: text})


def test_a_simulated_history_follows_its_seed_and_keeps_its_label_on_disk():
    simulated = simulate_history(3, seed=1)
    stored = read(["spot", "perp", "lending", "lp"], as_files(simulated))
    assert stored.simulated
    assert stored.fingerprints() == simulated.fingerprints() == simulate_history(3, seed=1).fingerprints()
    assert simulated.fingerprints() != simulate_history(3, seed=2).fingerprints()
