"""Between them, these use every kind of order, exit, size and risk rule. No trail is nearer than its first stop."""

import numpy as np

import edgeproof as ep


def change(market, hours):
    return market.price / market.candles("1h", hours).close[0] - 1


@ep.strategy(every="2h", risk=[ep.min_take_profit(0.9), ep.min_reward_risk(1.2)])
def limits(market):
    price, side = market.price, -1 if change(market, 4) > 0 else 1
    reach = 0.006 + abs(change(market, 4))
    return (ep.long if side > 0 else ep.short)(
        entry=price * (1 - side * 0.003),
        take_profit=price * (1 + side * reach),
        stop_loss=price * (1 - side * 0.012),
        scale_out={price * (1 + side * 0.002): 0.5},
        size=0.6,
        note="fade",
        features={"reach": reach, "hour": market.time.hour},
    )


@ep.strategy(every="3h")
async def breakouts(market):
    side = 1 if change(market, 6) > 0 else -1
    return (ep.long if side > 0 else ep.short)(
        entry=market.price * (1 + side * 0.003),
        take_profit_pct=2.5,
        stop_loss_pct=1,
        trail_pct=1.1,
        breakeven_at_pct=0.8,
        scale_out_pct={0.6: 0.25, 1.2: 0.25},
        minutes=480,
    )


def manage(market, position, patience_minutes: int = 180):
    if position.minutes_open >= patience_minutes and position.pnl < 0:
        return ep.close()
    recent = market.candles("1h", 4)
    return ep.move_stop(recent.low.min() if position.side == "long" else recent.high.max())


@ep.risk_rule("No new trades at 04:00")
def awake(signal, market, account):
    return market.time.hour != 4 or "asleep"


@ep.strategy(every="2h", manage=manage, risk=[awake, ep.max_open_positions(1), ep.max_daily_loss(0.8)])
def managed(market):
    count = market.state["count"] = market.state.get("count", 0) + 1
    if count % 7 == 0:
        raise ValueError("every seventh call fails")
    if count % 5 == 0:
        return ep.long(take_profit=market.price * 0.9, stop_loss=market.price * 0.8)
    return (ep.long if change(market, 8) > 0 else ep.short)(take_profit_pct=2, stop_loss_pct=1.5, size=0.9)


@ep.strategy(every="12h")
def tight(market):
    """One candle often meets both levels, and the first symbol takes all the cash."""
    return (ep.long if market.time.hour else ep.short)(take_profit_pct=0.1, stop_loss_pct=0.15, size=1)


@ep.strategy
def ruined(market):
    return ep.short(take_profit_pct=90, stop_loss_pct=900)


@ep.array_strategy(
    take_profit_pct=3,
    stop_loss_pct=1,
    trail_pct=1.2,
    breakeven_at_pct=1,
    scale_out_pct={0.8: 0.5},
    size=0.4,
    risk=[ep.max_daily_loss(0.5)],
)
def channel(candles, lookback: int = 24):
    signals = np.zeros(len(candles))
    if len(candles) > lookback:
        earlier = np.lib.stride_tricks.sliding_window_view(candles.close[:-1], lookback)
        close = candles.close[lookback:]
        signals[lookback:] = (close > earlier.max(axis=1)) * 1.0 - (close < earlier.min(axis=1))
    return signals


@ep.array_strategy(take_profit_pct=2, stop_loss_pct=2, every="4h", manage=manage)
def rising(candles):
    return candles.close > candles.open
