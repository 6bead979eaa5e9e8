"""A channel breakout on perps. Each entry risks a fixed share of equity, and new extremes add to the position."""

import numpy as np
import talib

import edgeproof as ep


def before(values: np.ndarray) -> np.ndarray:
    """Each candle gets the value of the one before it."""
    return np.append(np.nan, values[:-1])


@ep.array_strategy(risk_pct=0.5, leverage=3, max_entries=3, max_open=4, every="4h")
def breakout(candles: ep.Candles, channel: int = 55, exit_channel: int = 20, stop_atrs: float = 2.5) -> ep.Signals:
    close, atr = candles.close, talib.ATR(candles.high, candles.low, candles.close, 20)
    top, bottom = before(talib.MAX(candles.high, channel)), before(talib.MIN(candles.low, channel))
    up, down = close > top, close < bottom
    return ep.Signals(
        enter_long=up,
        exit_long=close < before(talib.MIN(candles.low, exit_channel)),
        enter_short=down,
        exit_short=close > before(talib.MAX(candles.high, exit_channel)),
        stop_loss=np.where(up, close - stop_atrs * atr, close + stop_atrs * atr),
        rank=np.where(up, close - top, bottom - close) / atr,
    )
