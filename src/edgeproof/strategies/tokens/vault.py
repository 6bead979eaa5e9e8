"""Equity as a vault shows it when it books only so much gain or loss at each step."""

import numpy as np

from edgeproof.market.clock import Floats

USUAL_CAP_BPS = 1000.0


def capped(equity: Floats, cash: float, cap_bps: float) -> Floats:
    """The excess is dropped."""
    before = np.append(cash, equity[:-1])[: len(equity)]
    growth = np.divide(equity, before, out=np.where(equity > 0, np.inf, 1.0), where=before > 0)
    booked: Floats = cash * np.cumprod(np.clip(growth, 1 - cap_bps / 10_000, 1 + cap_bps / 10_000))
    return booked


def carried(equity: Floats, cash: float, cap_bps: float) -> Floats:
    """The excess is carried into later steps, so the books catch up with the truth."""
    booked, cap = [cash], cap_bps / 10_000
    for value in equity.tolist():
        booked.append(min(max(value, booked[-1] * (1 - cap)), booked[-1] * (1 + cap)))
    return np.array(booked[1:])
