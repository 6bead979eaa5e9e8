import numpy as np

import edgeproof as ep


@ep.array_strategy(take_profit_pct=2.5, stop_loss_pct=1.5, minutes=720, every="1h")
def cross(candles, lookback: int = 6):
    signals = np.zeros(len(candles))
    signals[lookback:] = np.sign(candles.close[lookback:] - candles.close[:-lookback])
    return signals
