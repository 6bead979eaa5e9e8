"""The built-in filters, which need no model. The checklist is a baseline to beat, and was fitted to no data."""

import re
from collections.abc import Iterator
from typing import Any

from edgeproof.ai_filters.payload import Payload
from edgeproof.errors import InputError
from edgeproof.market.clock import parse_interval

Check = tuple[bool, str]  # whether it passed, and what was found
Distance = float | None  # to a level, in percent. None if the signal has no such level

_FRAME = re.compile(r"[1-9][0-9]{0,5}[smhdw]")
FEWEST_BUYERS = 15
MOST_FROM_ONE_PCT = 50


def local_rules(payload: Payload) -> dict[str, Any]:
    """Quality is 5, less one for each failed check. It is at most 3 plus the number passed."""
    signal = _part(payload, "signal")
    direction, prices = str(signal.get("direction")).upper(), _part(signal, "prices")
    side = {"LONG": 1, "SHORT": -1}.get(direction, 0)
    price = _number(prices, "entryPrice") or _number(prices, "currentPrice")
    target, stop = _number(prices, "takeProfitPrice"), _number(prices, "stopLossPrice")
    # In edgeproof's rows, a figure of null says that the signal has no such level. It is not unknown.
    left_out = {name for name, figure in _part(payload, "figures").items() if figure is None}
    levels = {"take_profit_pct": target, "stop_loss_pct": stop}
    if not side or not price or any(level is None and name not in left_out for name, level in levels.items()):
        return {"direction": "NONE", "quality": 1, "reason": "The direction, price, target or stop is unknown."}
    reward_pct = None if target is None else 100 * side * (target / price - 1)
    risk_pct = None if stop is None else 100 * side * (1 - stop / price)
    if any(pct is not None and pct <= 0 for pct in (reward_pct, risk_pct)):
        return {"direction": "NONE", "quality": 1, "reason": "The target or the stop is on the wrong side."}

    indicators = _part(payload, "indicators")
    checks = [
        *_level_checks(reward_pct, risk_pct),
        *_candle_checks(indicators, side, reward_pct, risk_pct),
        *_indicator_checks(indicators, side, price, risk_pct),
        *_token_checks(_part(payload, "additionalIndicators"), reward_pct),
    ]
    passed, failed = ([found for ok, found in checks if ok is wanted] for wanted in (True, False))
    reason = " ".join(
        f"{title}: {', '.join(found)}." for title, found in (("Against", failed), ("For", passed)) if found
    )
    return {"direction": direction, "quality": max(1, min(5 - len(failed), 3 + len(passed))), "reason": reason}


def _level_checks(reward_pct: Distance, risk_pct: Distance) -> Iterator[Check]:
    if reward_pct and risk_pct:
        ratio = round(reward_pct / risk_pct, 2)
        yield ratio >= 1.5, f"reward {ratio:g}x the risk"


def _candle_checks(indicators: dict[str, Any], side: int, reward_pct: Distance, risk_pct: Distance) -> Iterator[Check]:
    """For the shortest and the longest time frame in edgeproof's rows."""
    names = [name for name, frame in indicators.items() if _FRAME.fullmatch(name) and isinstance(frame, dict)]
    if not names:
        return
    near_name, far_name = min(names, key=parse_interval), max(names, key=parse_interval)
    near, far = indicators[near_name], indicators[far_name]
    if risk_pct and (range_pct := _number(near, "mean_range_pct")) is not None:
        yield _beyond_noise(risk_pct, range_pct)
    if (trend := _number(far, "change_pct")) is not None:
        yield side * trend > 0, f"{far_name} trend {trend:+.1f}%"
    if reward_pct and (recent := _number(near, "change_pct")) is not None:
        yield side * recent < reward_pct, f"already moved {recent:+.1f}% on {near_name}"
    if (volume := _number(near, "volume_ratio")) is not None:
        yield volume >= 1, f"volume {volume:.1f}x usual"


def _indicator_checks(indicators: dict[str, Any], side: int, price: float, risk_pct: Distance) -> Iterator[Check]:
    """For the series in TradeJS's rows."""
    if (fast := _number(indicators, "maFast")) and (slow := _number(indicators, "maSlow")):
        yield side * (fast - slow) > 0, f"fast average {'above' if fast > slow else 'not above'} the slow"
    if risk_pct and (atr := _number(indicators, "atr")):
        yield _beyond_noise(risk_pct, 100 * atr / price)
    if (momentum := _number(indicators, "macdHistogram")) is not None:
        yield side * momentum > 0, f"MACD histogram {momentum:+.3g}"


def _token_checks(row: dict[str, Any], reward_pct: Distance) -> Iterator[Check]:
    if (depth := _number(row, "depth_usd")) is None:
        return
    yield depth >= 10_000, f"depth ${depth:,.0f}"
    costs_pct = 2 * ((_number(row, "fee_bps") or 0) + (_number(row, "tax_bps") or 0)) / 100
    if reward_pct:
        yield costs_pct <= reward_pct / 10, f"fees and tax {costs_pct:.1f}%"
    if (change := _number(row, "change_1h_pct")) is not None:
        yield 0 < change < 100, f"{change:+.0f}% in an hour"
    if (top := _number(row, "top_buyer_pct")) is not None:
        yield top <= 30, f"top buyer {top:.0f}%"


def _beyond_noise(risk_pct: float, range_pct: float) -> Check:
    return risk_pct >= 1.5 * range_pct, f"stop {risk_pct:.2f}% against candles of {range_pct:.2f}%"


def _part(values: dict[str, Any], key: str) -> dict[str, Any]:
    return part if isinstance(part := values.get(key), dict) else {}


def _number(values: object, key: str) -> float | None:
    """A number, or the latest of a series."""
    value = values.get(key) if isinstance(values, dict) else None
    if isinstance(value, list) and value:
        value = value[-1]
    return float(value) if isinstance(value, int | float) and abs(value) < 1e200 else None


def wallet_evidence(payload: Payload) -> dict[str, Any]:
    """Is a token's recent buying broad, or is it a few wallets?"""
    row = payload["additionalIndicators"]
    buyers, top_pct = row.get("buyers_1h"), row.get("top_buyer_pct")
    if buyers is None and top_pct is None:
        raise InputError("its row has neither buyers_1h nor top_buyer_pct")
    if buyers is not None and buyers < FEWEST_BUYERS:
        return {"quality": 1, "reason": f"Only {buyers:g} wallets bought in the last hour."}
    if top_pct is not None and top_pct > MOST_FROM_ONE_PCT:
        return {"quality": 1, "reason": f"One wallet did {top_pct:.4g}% of the last hour's buying."}
    if buyers is None or top_pct is None:
        return {"quality": 5, "reason": "One of the two figures is unknown, and the other is within its bound."}
    return {"quality": 5, "reason": "The buying is broad."}
