"""Which of a run's warnings every verdict on it repeats, and which of those mean that it cannot be trusted."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from edgeproof.llm.bill import TOLERATED_FAILURES_PCT
from edgeproof.notices import Notice

# The run may have used the future.
LOOK_AHEAD = ("unchecked_signals", "implausible_accuracy")
SUSPECT_CANDLES = ("wild_candles", "price_jumps")
UNRELIABLE = frozenset(
    {
        *LOOK_AHEAD,
        *("model_unreliable", "filter_unreliable", "often_failed", "mostly_no_data", "ragged_stamps"),
        *("freqtrade_fills", "held_at_suspect_price", "wild_snapshot_prices"),
    }
)
SERIOUS = UNRELIABLE | {
    # Decisions that were not made as the rules say.
    *("model_failures", "filter_checks_failed", "filter_live_only", "strategy_errors", "risk_rule_errors"),
    *("failed_decisions", "strategy_down", "callback_errors", "before_model_cutoff"),
    # Data that is missing or wrong.
    *("low_coverage", "trades_across_gaps", "data_ends_early", "funding_missing", "unlikely_funding"),
    *("held_without_price", *SUSPECT_CANDLES, "checked_prices", "swapped_volume", "unmatched_symbols"),
    "damaged_hours",
    # Equity that could not have been had.
    *("equity_capped", "stale_fills", "fills_disagree", "fills_without_volume", "fills_over_volume"),
    # Risks and costs that the backtest leaves out. Unseen dates leave them out too.
    *("survivorship", "pools_never_fail", "full_range_lp", "pegged_pairs", "doubtful_trails", "costs_assumed"),
    # What another tool's result leaves out, or disagrees with.
    *("equity_at_exits", "open_trades_unvalued", "open_trades_left_out", "fees_left_out", "sales_left_out"),
    *("funding_left_out", "no_costs", "fills_outside_candles", "candles_unused", "curves_differ", "imported_past_seal"),
    "twin_rows",
}
_LEAST_COVERAGE_PCT = 50


class Doubts(NamedTuple):
    serious: tuple[Notice, ...]
    unreliable: tuple[Notice, ...]  # some of the serious ones


def doubts_about(warnings: Iterable[Notice], coverage_pct: float, funnel: Mapping[str, int]) -> Doubts:
    """A few failures or gaps are worth a warning. The figures tell whether there were too many."""
    serious = [warning for warning in warnings if getattr(warning, "code", None) in SERIOUS]
    failed, asked = funnel.get("failed", 0), funnel.get("asked", 0) - funnel.get("warming_up", 0)
    if 100 * failed > TOLERATED_FAILURES_PCT * max(asked, failed):
        text = f"This run is unreliable: {failed:,} of its {max(asked, failed):,} decisions failed."
        serious.append(Notice("often_failed", text))
    if coverage_pct < _LEAST_COVERAGE_PCT:
        text = f"This run is unreliable: {100 - coverage_pct:.0f}% of its steps have no data."
        serious.append(Notice("mostly_no_data", text))
    return Doubts(tuple(serious), tuple(doubt for doubt in serious if doubt.code in UNRELIABLE))
