"""Buy a dip while the daily trend is up, and sell on an exit signal, a shrinking target or a late trail."""

import talib

import edgeproof as ep


@ep.array_strategy(stop_loss_pct=6, take_profit_pct={0: 8, 720: 4}, trail_pct=1.5, trail_after_pct=3, every="1h")
def pullback(candles: ep.Candles, dip: float = 35, recovered: float = 65, trend_days: int = 50) -> ep.Signals:
    daily = candles.resample("1d")
    rising = candles.align(daily, daily.close > talib.SMA(daily.close, trend_days))
    rsi = talib.RSI(candles.close, 14)
    return ep.Signals(enter_long=rising & (rsi < dip), exit_long=rsi > recovered, exit_reason="recovered")
