"""The built-in wallet-evidence filter: is a token's recent buying broad, or is it a few wallets?"""

from __future__ import annotations

from typing import Any

from edgeproof.ai_filters.payload import Payload
from edgeproof.errors import InputError

FEWEST_BUYERS = 15
MOST_FROM_ONE_PCT = 50


def wallet_evidence(payload: Payload) -> dict[str, Any]:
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
