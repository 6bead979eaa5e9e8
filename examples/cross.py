"""A moving-average cross in the array form. The averages come from TA-Lib: pip install ta-lib"""

import numpy as np
import talib

import edgeproof as ep


@ep.array_strategy(take_profit_pct=2, stop_loss_pct=1)
def cross(candles: ep.Candles, fast: int = 20, slow: int = 100) -> np.ndarray:
    fast_mean, slow_mean = talib.SMA(candles.close, fast), talib.SMA(candles.close, slow)
    was_at_or_below = np.append(False, fast_mean[:-1] <= slow_mean[:-1])
    return was_at_or_below & (fast_mean > slow_mean)
