"""Made-up rows in TradeJS's format."""

import json
from pathlib import Path

START = 1_717_200_000_000  # 2024-06-01
HOUR = 3_600_000


def row(number, profit=1.0, direction="LONG", facts=None, symbol="SOLUSDT", **others):
    side = 1 if direction == "LONG" else -1
    head = {"signalId": f"id-{number}", "symbol": symbol, "direction": direction, "timestamp": START + number * HOUR}
    prices = {"currentPrice": 163.27, "takeProfitPrice": 163.27 + 6 * side, "stopLossPrice": 163.27 - 3 * side}
    payload = {
        "signal": {**head, "strategy": "TrendLine", "interval": "15", "prices": prices},
        "figures": {},
        "indicators": {},
        "additionalIndicators": facts or {},
    }
    return {**head, "strategyName": "TrendLine", "profit": profit, "payload": payload, **others}


def old_row(number):
    prompts = {"systemPrompt": "Judge it.", "humanPrompt": f"SOLUSDT at 163.27, number {number}"}
    return {key: value for key, value in row(number).items() if key != "payload"} | prompts


def write(rows, name="rows.jsonl"):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{json.dumps(each)}\n" for each in rows))
    return path


def read(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def graded(qualities, profits):
    """Rows that carry the quality that `by_score` and `echo` will give them."""
    pairs = enumerate(zip(qualities, profits, strict=True))
    return [row(at, float(profit), facts={"score": int(quality)}) for at, (quality, profit) in pairs]


def by_score(payload):
    return payload["additionalIndicators"]["score"]


def echo(messages):
    """A model that agrees with each signal."""
    payload = json.loads(messages[-1]["content"])
    quality = payload["additionalIndicators"].get("score", 4)
    return {"direction": payload["signal"]["direction"], "quality": quality, "reason": "As told."}
