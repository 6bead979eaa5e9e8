import json
import re

import pytest

import edgeproof as ep
from edgeproof.ai_filters.blind import blinded
from edgeproof.ai_filters.export import EntryLog, write_chunk
from edgeproof.ai_filters.train import ai_train
from edgeproof.cli.init import STARTERS
from edgeproof.errors import InputError
from tests.ai_filters.rows import HOUR, START, read, row, write


def foreign(symbol, scale, time):
    """The same shape of market under another name, at another price and time."""
    made = row(0, symbol=symbol)
    signal = made["payload"]["signal"]
    signal |= {"timestamp": time, "signalId": f"{symbol}-{time}", "strategy": f"{symbol} scalper", "venue": symbol}
    signal["prices"] = {name: price * scale for name, price in signal["prices"].items()}
    made["payload"] |= {
        "figures": {"trendline": {"points": [{"timestamp": time - HOUR, "value": 160 * scale}], "id": symbol}},
        "indicators": {
            "maFast": [161 * scale, 162 * scale],
            "atrPct": [0.4, 0.5],
            "atr": [2 * scale],
            "btcMaFast": [67_000 + scale],
            "candles15m": [{"timestamp": time - HOUR, "close": 163 * scale, "volume": 9000 / scale}],
            "matrix": [[time, 163 * scale]],
        },
        "additionalIndicators": {
            f"{symbol[:-4].lower()}DominancePct": scale,
            symbol: {"changePct": scale},
            str(time): True,
            "note": f"{symbol} broke {163 * scale}",
            "mystery": 170 * scale,
            "dayOfYear": time // (24 * HOUR),
            "confirmed": True,
        },
    }
    return made


def test_a_blind_prompt_is_the_same_for_any_name_price_level_and_date(model, model_server):
    for market in (("SOLUSDT", 1, START), ("DOGEUSDT", 0.001, START + 9999 * HOUR)):
        result = ai_train(write([foreign(*market)]), model=model(blind=True, fresh=True))
    first, second = model_server.requests
    assert first.body == second.body
    payload = json.loads(first.messages[1]["content"])
    assert payload["signal"]["prices"] == {"currentPrice": 100, "takeProfitPrice": 103.675, "stopLossPrice": 98.163}
    assert payload["indicators"] == {
        "maFast": [98.61, 99.222],
        "atrPct": [0.4, 0.5],
        "candles15m": [{"timestamp": -HOUR, "close": 99.835}],
    }
    assert payload["additionalIndicators"] == {"confirmed": True}
    assert "Blinding withheld" in result.warnings[0]


def test_an_adapter_gets_the_blinded_payload(model, model_server):
    ai_train(write([foreign("SOLUSDT", 1, START)]), model=model(blind=True), adapter=json.dumps)
    assert not re.search(r"(?i)sol|163\.|17172", model_server.requests[0].text)


def exported(strategy, data):
    log = EntryLog()
    return [each["payload"] for each in read(write_chunk(ep.backtest(strategy, data, entry_gate=log), log))]


def test_our_signal_rows_lose_nothing_but_their_identity():
    withheld = set()
    for payload in exported(STARTERS / "strategy.py", ep.simulate_candles(10)):
        text = json.dumps(blinded(payload, withheld))
        assert payload["signal"]["symbol"] not in text
        assert max(map(float, re.findall(r"\d+\.?\d*", text))) < 130
    assert not withheld


def test_a_token_row_hides_its_name_price_and_market_cap():
    payload = exported(STARTERS / "rules.toml", ep.simulate_launches(1))[0]
    withheld = set()
    facts = blinded(payload, withheld)["additionalIndicators"]
    assert withheld - {"simulated"} == {"token", "symbol", "market_cap_usd"}
    assert (facts["price_usd"], facts["depth_usd"]) == (100, payload["additionalIndicators"]["depth_usd"])


def test_a_payload_without_a_price_is_refused(model):
    made = row(1)
    del made["payload"]["signal"]["prices"]
    with pytest.raises(InputError, match="line 1: this payload cannot be blinded"):
        ai_train(write([made]), model=model(blind=True))
