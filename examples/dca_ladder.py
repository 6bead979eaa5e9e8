"""Start small on a dip, buy more at each step down, and sell it all a little above the average cost.

Such a ladder wins most of its trades and loses rarely and heavily, so look at the drawdown and not the win rate.
"""

import talib

import edgeproof as ep


@ep.strategy(every="1h", risk=[ep.max_open_positions(4)])
def dca_ladder(market: ep.Market, dip: float = 30, first_size: float = 0.025, step_pct: float = 3) -> ep.Signal | None:
    if talib.RSI(market.candles("1h", 100).close, 14)[-1] >= dip:
        return None
    ladder = {step * step_pct: first_size * step for step in (1, 2, 3)}
    return ep.long(size=first_size, scale_in_pct=ladder, take_profit_pct=2, stop_loss_pct=6 * step_pct)
