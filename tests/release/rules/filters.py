def deep_pools(payload):
    return (payload["additionalIndicators"].get("depth_usd") or 0) >= 6_000


def longs(payload):
    return payload["signal"]["direction"] == "LONG"


def flat_candles(symbol, interval, start, end):
    return [(start, 100, 102, 99, 101, 5)]
