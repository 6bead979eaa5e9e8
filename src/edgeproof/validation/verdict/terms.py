"""Whether two runs had the same terms. If not, their gap may say nothing of their rules."""

from collections.abc import Iterator

from edgeproof.notices import Notice, abridged
from edgeproof.results.run import IMPORTED, Recipe, Run
from edgeproof.strategies.base import COST_RULES
from edgeproof.validation.curves import CASH, HOLD, Curve
from edgeproof.validation.statistics.pairing import Pair

_COSTS = (
    *("fee_bps", "maker_fee_bps", "slippage_bps", "instruments", "gas_usd", "chain_gas_usd", "bridge_bps"),
    *("write_off_hours", "step_cap_bps", *COST_RULES),
)
_MORE_TRAILED = 0.2  # a rise in the share of trailed exits that shows a change in custom_stoploss


def unfairness(baseline: Curve, candidate: Curve, shared: Pair) -> Notice | None:
    """Why a gain may come from how the two were backtested, and not from their rules."""
    return (
        _unequal_costs(baseline, candidate)
        or _gain_of_fills(baseline, candidate)
        or _other_trails(baseline, candidate)
        or _trades_cut_off(baseline, candidate, shared)
    )


def _trades_cut_off(baseline: Curve, candidate: Curve, shared: Pair) -> Notice | None:
    """A list of trades seems to end with its last fill, which cuts off what the other side did after that."""
    if not any(each.recipe and each.recipe.settings.get("period_from_fills") for each in (baseline, candidate)):
        return None
    before, after = (100 * float(each.equity[-1] / each.equity[0] - 1) for each in (baseline, candidate))
    if (gain := 100 * float(shared.candidate[-1] - shared.baseline[-1])) <= 0 or after - before > gain / 2:
        return None
    return Notice(
        "trades_cut_off",
        f"With all their trades it returned {after:+.1f}% against {before:+.1f}%, and only the dates that both lists "
        "span were compared. Give the period that was tested, with --start and --end.",
    )


def _gain_of_fills(baseline: Curve, candidate: Curve) -> Notice | None:
    """Candles cannot tell which of a freqtrade strategy's two fills is nearer the truth, so a gain needs both."""
    if (after := candidate.other_fills_return_pct) is None:
        return None
    own, other = (100 * float(each.equity[-1] / each.equity[0] - 1) for each in (candidate, baseline))
    before = other if baseline.other_fills_return_pct is None else baseline.other_fills_return_pct
    if own <= other or after > before:
        return None
    return Notice(
        "gain_depends_on_fills",
        f"With freqtrade's fills it returned {after:+.1f}% against {before:+.1f}%, so its gain depends on the order of "
        "prices inside candles. Use a shorter timeframe, or a wider trailing stop.",
    )


def _other_trails(baseline: Curve, candidate: Curve) -> Notice | None:
    """freqtrade's backtest takes a candle's high first, and sells a trail's width below it. So tighter looks better."""
    if not (baseline.recipe and candidate.recipe and baseline.kind == candidate.kind == IMPORTED):
        return None
    if not (share := _trailed_share(candidate)) or candidate.recipe.params.get("timeframe_detail"):
        return None
    before, after = (
        {name: value for name, value in params.items() if name.startswith("trailing_")}
        for params in (baseline.recipe.params, candidate.recipe.params)
    )
    if before == after and share - _trailed_share(baseline) < _MORE_TRAILED:
        return None
    return Notice(
        "trails_differ",
        "The two results differ in their trailing stops, and freqtrade's backtest flatters a tight one. Backtest both "
        "with its --timeframe-detail, or run both strategies in edgeproof.",
    )


def _trailed_share(curve: Curve) -> float:
    if curve.trades is None:
        return 0.0
    return float((curve.trades["reason"] == "trailing_stop_loss").sum()) / max(len(curve.trades), 1)


def _unequal_costs(baseline: Curve, candidate: Curve) -> Notice | None:
    if baseline.recipe is None or candidate.recipe is None:
        return None
    if IMPORTED in (baseline.kind, candidate.kind):
        # Another tool's result does not state its terms, but it shows if it paid nothing.
        before, after = (any(each.code == "no_costs" for each in curve.doubts) for curve in (baseline, candidate))
        is_free = after and not before and baseline.kind not in (HOLD, CASH)
        text = "Only the new result paid no fees, so backtest both at the same costs." if is_free else ""
    elif changes := list(_differences(baseline.recipe, candidate.recipe, same_kind=baseline.kind == candidate.kind)):
        text = f"The two runs were charged differently ({'; '.join(changes)}), so backtest both at the same costs."
    else:
        text = funding_fault(baseline, candidate)
    return Notice("costs_differ", text) if text else None


def other_terms(baseline: Curve, candidate: Curve) -> Iterator[Notice]:
    """These may be the very change that is asked about, so they are no bar to a next step."""
    if baseline.kind in (HOLD, CASH) or baseline.recipe is None or candidate.recipe is None:
        return
    before, after = baseline.recipe.symbols, candidate.recipe.symbols
    if baseline.kind == candidate.kind != IMPORTED and before != after:
        text = f"The two runs had different data ({abridged(after)} against {abridged(before)})"
        yield Notice("markets_differ", f"{text}, so the gap may come from that, and not from their rules.")
    old, new = (each.recipe.settings.get("cash") for each in (baseline, candidate) if each.recipe)
    if old and new and old != new:
        text = f"The two runs started with different cash ({new:,.10g} against {old:,.10g})"
        yield Notice("cash_differs", f"{text}. With fixed stakes, gas or price impact, that alone changes a return.")


def _differences(old: Recipe, new: Recipe, *, same_kind: bool) -> Iterator[str]:
    """A recipe leaves out the settings that its kind does not read, and some that have their default."""
    before, after = ({**recipe.params, **recipe.settings} for recipe in (old, new))
    for name in _COSTS:
        if (same_kind or name in before.keys() & after.keys()) and before.get(name) != after.get(name):
            figures = [terms.get(name) for terms in (after, before)]
            are_numbers = all(isinstance(figure, int | float) for figure in figures)
            yield f"{name} {figures[0]:g} against {figures[1]:g}" if are_numbers else name
    if same_kind and always_pays_funding(old) != always_pays_funding(new):
        yield "only one pays funding on every position"


def always_pays_funding(recipe: Recipe) -> bool:
    return any(name.endswith(" funding") for name in recipe.data_hashes)


def funding_fault(current: Run | Curve, fix: Run | Curve) -> str:
    """Where only positions with leverage pay funding, a fix could gain just by taking leverage up or dropping it."""
    sides = []
    for run in (current, fix):
        if run.trades is None or "leverage" not in run.trades or not run.recipe or always_pays_funding(run.recipe):
            return ""
        sides.append(run.trades)
    if not any(trades["funding_usd"].abs().sum() for trades in sides):
        return ""
    for side in ("long", "short"):
        before, after = (set(trades.filter(side=side)["leverage"].is_null()) for trades in sides)
        if before and after and before != after:
            return (
                f"It changes which {side}s have leverage, and only those pay funding here, so its costs differ. "
                "Give --funding, which every position pays."
            )
    return ""
