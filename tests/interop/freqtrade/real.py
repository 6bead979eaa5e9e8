"""Real freqtrade, run offline, and the files that it needs."""

import json
import os
import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import polars as pl

from edgeproof.market.clock import HOUR, floor_time

OFFLINE = Path(__file__).with_name("offline")


def write_data(folder, candles, timeframes=(), funding=None, suffix="feather"):
    """Writes freqtrade's data folder from `{pair: Candles}`, at their own interval and at `timeframes`.

    A pair such as BTC/USDT:USDT is a perp. Its hourly candles serve as its mark prices, and `funding[pair]` is a frame
    of `time` and `rate`. Without one, it pays 0.01% every eight hours.
    """
    for pair, own in candles.items():
        is_perp = ":" in pair
        stem = Path(folder, "futures" if is_perp else "", re.sub("[/:]", "_", pair))
        stem.parent.mkdir(parents=True, exist_ok=True)
        kind = "-futures" if is_perp else ""
        frames = {f"{each}{kind}": own.resample(each).to_frame() for each in {own.interval, *timeframes}}
        if is_perp:
            frames["1h-mark"] = own.resample("1h").to_frame()
            rates = (funding or {}).get(pair, _steady_funding(own))
            zeros = dict.fromkeys(("high", "low", "close", "volume"), 0.0)
            frames["1h-funding_rate"] = rates.select("time", open="rate", **zeros)
        for name, frame in frames.items():
            _write(frame, Path(f"{stem}-{name}.{suffix}"))
    return Path(folder)


def _steady_funding(candles):
    first, last = candles.time[[0, -1]].astype(np.int64)
    times = np.arange(floor_time(int(first), 8 * HOUR), last + 8 * HOUR, 8 * HOUR)
    return pl.DataFrame({"time": pl.Series(times).cast(pl.Datetime("ms", "UTC")), "rate": 0.0001})


def _write(frame, path):
    frame = frame.select(pl.col("time").alias("date"), "open", "high", "low", "close", "volume").to_pandas()
    if path.suffix in (".json", ".gz"):
        frame["date"] = frame["date"].dt.as_unit("ms").astype("int64")
        frame.to_json(path, orient="values", double_precision=15)
    else:
        getattr(frame, f"to_{path.suffix[1:]}")(path)


def write_config(path, pairs, **changes):
    """A config that freqtrade accepts. It is for isolated futures if the pairs are perps."""
    pricing = {"price_side": "other", "use_order_book": True, "order_book_top": 1}
    config = {
        "dry_run": True,
        "dry_run_wallet": 1000,
        "stake_currency": "USDT",
        "stake_amount": "unlimited",
        "max_open_trades": 3,
        "entry_pricing": pricing,
        "exit_pricing": pricing,
        "exchange": {"name": "binance", "pair_whitelist": list(pairs)},
        "pairlists": [{"method": "StaticPairList"}],
    }
    if any(":" in pair for pair in pairs):
        config |= {"trading_mode": "futures", "margin_mode": "isolated"}
    Path(path).write_text(json.dumps(config | changes))
    return Path(path)


def command(name, strategy, config, data, user_folder, *flags):
    """The command line of `backtesting` or `hyperopt`. `strategy` is `File.py:Class`, and the fee is 0.1%."""
    file, _, named = str(strategy).rpartition(":")
    where = ["--userdir", user_folder, "--datadir", data, "--strategy-path", Path(file).resolve().parent]
    return [*map(str, [name, "--config", config, "--strategy", named, *where, "--fee", 0.001, *flags])]


def run(*commands):
    """Runs command lines in one process with no network, and gives what they printed."""
    done = subprocess.run(
        [sys.executable, OFFLINE / "commands.py"],
        input=json.dumps(commands),
        env=os.environ | {"PYTHONPATH": str(OFFLINE)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr[-4000:]
    return done.stdout + done.stderr


def backtests(*jobs, keep=None):
    """freqtrade's result for each `(strategy, config, data, *flags)`, with `trades`, `final_balance` and so on.

    The result zips stay under the folder `keep`, if one is given, in `0/backtest_results`, `1/...` and so on.
    """
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(keep or scratch, str(at)) for at in range(len(jobs))]
        commands = []
        for folder, (strategy, config, data, *flags) in zip(folders, jobs, strict=True):
            (folder / "backtest_results").mkdir(parents=True)
            commands.append(command("backtesting", strategy, config, data, folder, "--cache", "none", *flags))
        printed = run(*commands)
        return [_result(folder, printed) for folder in folders]


def _result(folder, printed):
    zips = list((folder / "backtest_results").glob("*.zip"))
    assert zips, printed[-4000:]
    with zipfile.ZipFile(zips[0]) as archive:
        (result,) = json.loads(archive.read(f"{zips[0].stem}.json"))["strategy"].values()
    return result
