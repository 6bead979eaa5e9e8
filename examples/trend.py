"""Follow the price's side of its two-hour mean. It trades often, and shows what costs do to that."""

import edgeproof as ep


@ep.strategy(every="5m", risk=[ep.min_take_profit(pct=1), ep.min_reward_risk(2)])
def trend(market: ep.Market, lookback: int = 24) -> ep.Signal | None:
    price = market.price
    if price > market.candles("5m", lookback).close.mean():
        return ep.long(take_profit=price * 1.02, stop_loss=price * 0.99, minutes=360)
    return ep.short(take_profit=price * 0.98, stop_loss=price * 1.01, minutes=360)
