"""The moving-average cross in vectorbt. As a script, it is the whole process to compare with."""

import sys

import numpy as np
import pandas as pd
import polars as pl
import talib
import vectorbt as vbt


def as_pandas(frame: pl.DataFrame) -> pd.DataFrame:
    # vectorbt is much slower on an index with a time zone.
    index = pd.DatetimeIndex(frame["time"].dt.replace_time_zone(None).to_numpy())
    return pd.DataFrame({name: frame[name].to_numpy() for name in frame.columns[1:]}, index)


def backtest(candles: pd.DataFrame) -> tuple[vbt.Portfolio, dict[str, float]]:
    close = candles["close"].to_numpy()
    fast, slow = talib.SMA(close, 20), talib.SMA(close, 100)
    entries = np.zeros(len(close), dtype=bool)
    entries[2:] = (fast[:-2] <= slow[:-2]) & (fast[1:-1] > slow[1:-1])  # on the candle after the cross
    portfolio = vbt.Portfolio.from_signals(
        candles["close"],
        entries,
        price=candles["open"],
        open=candles["open"],
        high=candles["high"],
        low=candles["low"],
        sl_stop=0.01,
        tp_stop=0.02,
        stop_entry_price="fillprice",
        fees=0.001,
        init_cash=1000,
        freq="1min",
        engine="rust",
    )
    summary = {
        "final_equity": portfolio.value().iloc[-1],
        "max_drawdown": portfolio.max_drawdown(),
        "win_rate": portfolio.trades.win_rate(),
        "profit_factor": portfolio.trades.profit_factor(),
    }
    return portfolio, summary


if __name__ == "__main__":
    print(backtest(as_pandas(pl.read_parquet(sys.argv[1])))[1])
