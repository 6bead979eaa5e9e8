"""Each symbol's fee and slippage, as real fills show them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgeproof.agents.agent import SymbolCosts
from edgeproof.agents.reconciling.gap import size_ratio, split_gap, stated_fees
from edgeproof.agents.reconciling.pairs import TradePair, is_timely
from edgeproof.execution.settings import Settings
from edgeproof.market.symbols import find_symbol

FEWEST_TRADES = 15  # that is 30 fills
_MOST_BPS = 1000.0  # that a setting can hold


@dataclass(frozen=True)
class MeasuredCost:
    """Its interval is one of 95%. With too few trades it has none, and nothing to adopt."""

    trades: int
    assumed_bps: float
    measured_bps: float | None = None
    low_bps: float | None = None
    high_bps: float | None = None
    adopt_bps: float | None = None


@dataclass(frozen=True)
class MeasuredCosts:
    symbol: str
    fee: MeasuredCost
    slippage: MeasuredCost


def measure_costs(
    pairs: Sequence[TradePair], within: int, settings: Mapping[str, Any], kept: Mapping[str, SymbolCosts]
) -> list[MeasuredCosts]:
    """`settings` are the agent's now. `kept` are the costs that it has adopted before."""
    by_symbol: dict[str, list[TradePair]] = defaultdict(list)
    for pair in pairs:
        if pair.reference and pair.real and pair.real.exit_time:
            by_symbol[pair.reference.symbol].append(pair)
    measured, terms = [], Settings(**settings)
    for symbol, own in sorted(by_symbol.items()):
        fees, slips, assumed_fees = [], [], []
        for pair in own:
            ours, theirs = pair
            assert ours and theirs  # noqa: PT018
            assumed_fees.append((ours.fees or 0.0, ours.turnover or 0.0))
            if theirs.turnover and (paid := stated_fees(ours, theirs)) is not None:
                fees.append((paid, theirs.turnover))
            if is_timely(pair, within) and (part := split_gap(pair)["slippage"]) is not None:
                # A backtest charges slippage at market only, so those fills must carry all that was lost.
                scale = size_ratio(ours, theirs) or 1.0
                slips.append((scale * ours.slippage - part, scale * ours.at_market))
        instrument = terms.instruments.get(find_symbol(symbol, terms.instruments) or "")
        slippage = terms.slippage_bps if not instrument or instrument.slippage_bps is None else instrument.slippage_bps
        fee = kept[symbol].fee_bps if symbol in kept else _ratio_bps(np.array(assumed_fees))
        measured.append(MeasuredCosts(symbol, _estimate(fees, round(fee, 2)), _estimate(slips, slippage)))
    return measured


def _estimate(samples: Sequence[tuple[float, float]], assumed: float) -> MeasuredCost:
    """Each sample is one trade's cost and what it was paid on, so large trades weigh more.

    A higher cost is adopted as it was measured. A lower one may be luck, so only as far as its interval rules out.
    """
    from scipy.special import stdtrit

    rows = np.array(samples).reshape(-1, 2)
    count = int((rows[:, 1] > 0).sum())
    if not count:
        return MeasuredCost(0, assumed)
    mean = _ratio_bps(rows)
    if count < FEWEST_TRADES:
        return MeasuredCost(count, assumed, mean)
    shares = rows[:, 1] / rows[:, 1].sum()
    errors = (10_000 * rows[:, 0] - mean * rows[:, 1]) / rows[:, 1].sum() / np.maximum(1 - shares, 1e-9)
    # A few large trades are less evidence than as many equal ones.
    freedom = max(1 / np.square(shares).sum() - 1, 1)
    reach = float(stdtrit(freedom, 0.975) * np.sqrt(np.square(errors).sum()))
    adopt = min(max(mean if mean >= assumed else min(mean + reach, assumed), 0.0), _MOST_BPS)
    return MeasuredCost(count, assumed, mean, mean - reach, mean + reach, round(adopt, 2))


def _ratio_bps(rows: np.ndarray) -> float:
    cost, base = rows.sum(axis=0)
    return float(10_000 * cost / base) if base else 0.0


def costs_to_adopt(measured: Sequence[MeasuredCosts]) -> dict[str, SymbolCosts]:
    """A symbol with enough evidence for one of its two costs keeps the other as it is."""

    def chosen(cost: MeasuredCost) -> float:
        return cost.assumed_bps if cost.adopt_bps is None else cost.adopt_bps

    return {
        each.symbol: SymbolCosts(fee_bps=chosen(each.fee), slippage_bps=chosen(each.slippage))
        for each in measured
        if each.fee.adopt_bps is not None or each.slippage.adopt_bps is not None
    }
