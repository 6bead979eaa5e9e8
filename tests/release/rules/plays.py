"""Each `play` holds a different order or position at noon on the third day. AAA is bought, and BBB sold."""

from datetime import UTC, datetime

import edgeproof as ep

NOON = datetime(2025, 1, 3, 12, tzinfo=UTC)
RICH = {"scale_out_pct": {0.7: 0.4}, "trail_pct": 2, "breakeven_at_pct": 1, "minutes": 900, "size": 0.3}

# For each: the hours before noon at which it starts, how far ahead of the price it enters, and its terms.
PLAYS = {
    "market": (0, 0, RICH),
    "limit": (0.5, -0.006, RICH),
    "breakout": (0.5, 0.009, RICH),
    "scaled": (4, 0, {"scale_out_pct": {0.5: 0.3, 2.8: 0.3}, "minutes": 1200}),
    "trailing": (4, 0, {"trail_pct": 2, "breakeven_at_pct": 3}),
    "breakeven": (4, 0, {"breakeven_at_pct": 1}),
    "managed": (4, 0, {}),
}


def hours_since_noon(market):
    return (market.time - NOON).total_seconds() / 3600


def manage(market, position, play: str = "market"):
    if play != "managed":
        return None
    market.state["looks"] = market.state.get("looks", 0) + 1
    if market.symbol == "AAA" and hours_since_noon(market) % 6 == 0:
        return ep.close()
    recent = market.candles("1h", 3)
    return ep.move_stop(recent.low.min() if position.side == "long" else recent.high.max())


@ep.risk_rule("Reads the day's first equity")
def day_began_with_cash(signal, market, account):
    market.state["day_start_equity"] = account.day_start_equity
    return account.day_start_equity > 0


@ep.strategy(every="30m", manage=manage, risk=[day_began_with_cash])
def plays(market, play: str = "market"):
    lead, ahead, terms = PLAYS[play]
    state = market.state
    if not -lead <= hours_since_noon(market) < 18 or len(state.setdefault("prices", [])) >= 3:
        return None
    state["prices"].append(market.price)
    is_long = market.symbol == "AAA"
    # The state goes into the features, so a state that is lost shows in the messages.
    features = {"signals": len(state["prices"]), "first": state["prices"][0], "looks": state.get("looks", 0)}
    terms = {"take_profit_pct": 4, "stop_loss_pct": 2, "note": play, "features": features, **terms}
    terms["features"]["day_start_equity"] = state.get("day_start_equity")
    if ahead:
        terms["entry"] = market.price * (1 + ahead if is_long else 1 - ahead)
    return ep.long(**terms) if is_long else ep.short(**terms)
