"""Always in the market: long while the fast average is above the slow one, and short while it is below."""

import numpy as np
import talib

import edgeproof as ep


@ep.array_strategy(on_opposite="reverse", every="4h")
def reversal(candles: ep.Candles, fast: int = 20, slow: int = 100) -> np.ndarray:
    return np.sign(talib.EMA(candles.close, fast) - talib.EMA(candles.close, slow))
