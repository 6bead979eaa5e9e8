"""A starter strategy: buy a break above the recent high, and sell short a break below the recent low.

It shows how a strategy is written. It is not known to make money.
"""

from typing import Annotated

from pydantic import Field

import edgeproof as ep


# Asked each hour, while there is no position and no order. Risk rules can veto a signal.
@ep.strategy(every="1h", risk=[ep.min_reward_risk(1.5), ep.max_daily_loss(pct=3)])
def breakout(
    market: ep.Market,
    # Keyword arguments are parameters: try --set lookback=48. Bounds are optional.
    lookback: Annotated[int, Field(ge=2, le=500)] = 24,
    target_pct: float = 3.0,
    stop_pct: float = 1.5,
) -> ep.Signal | None:
    # Only closed candles can be seen. The last one is the hour that has just ended.
    earlier = market.candles("1h", lookback + 1)[:-1]
    if market.price > earlier.high.max():
        return ep.long(take_profit_pct=target_pct, stop_loss_pct=stop_pct, minutes=24 * 60)
    if market.price < earlier.low.min():
        return ep.short(take_profit_pct=target_pct, stop_loss_pct=stop_pct, minutes=24 * 60)
    return None  # wait
