"""Sets a run beside the same run under the other fills."""

from collections import Counter
from dataclasses import replace

import polars as pl

from edgeproof.notices import Notice
from edgeproof.results.builder import with_warnings
from edgeproof.results.run import Run, RunTable

_FAR_APART_PCT = 2
_SAME_TRADE = ["symbol", "side", "entry_time"]
_EXIT = ("reason", "exit_time", "return_pct")


def with_other_fills(run: Run, other: Run) -> Run:
    """Adds both returns, and the trades that began alike and ended differently."""
    strict, hopeful = (other, run) if run.recipe.settings["fills"] == "freqtrade" else (run, other)
    both = _exits(strict, "strict").join(_exits(hopeful, "freqtrade"), on=_SAME_TRADE, maintain_order="left")
    gap = pl.col("freqtrade_return_pct") - pl.col("strict_return_pct")
    differing = both.filter(
        pl.col("strict_reason") != "open",
        pl.any_horizontal(pl.col(f"strict_{name}") != pl.col(f"freqtrade_{name}") for name in _EXIT[:2]),
    ).sort(gap.abs(), descending=True, maintain_order=True)
    figures = {
        "strict_fills_return_pct": strict.return_pct,
        "freqtrade_fills_return_pct": hopeful.return_pct,
        "exits_that_differ": len(differing),
    }
    note = (
        f"Our strict fills made {len(strict.trades):,} trades, and freqtrade's made {len(hopeful.trades):,}. Of the "
        f"{len(both):,} that began alike, these ended at another time or for another reason. The largest gap is first."
    )
    tables = {"differing_exits": RunTable(differing, note), **run.tables}
    run = replace(run, figures={**figures, **run.figures}, tables=tables)
    if differing.is_empty() or abs(strict.return_pct - hopeful.return_pct) < _FAR_APART_PCT:
        return run
    reason, count = Counter(differing["freqtrade_reason"]).most_common(1)[0]
    text = (
        f"The return is {strict.return_pct:+.2f}% with strict fills and {hopeful.return_pct:+.2f}% with freqtrade's. "
        f"Count on no more than the lower. Exits that differ: {len(differing):,}, of which freqtrade calls {count:,} "
        f"{reason:.60}. --out and --json list them."
    )
    return with_warnings(run, Notice("fills_disagree", text))


def _exits(run: Run, fills: str) -> pl.DataFrame:
    return run.trades.select(*_SAME_TRADE, pl.col(*_EXIT).name.prefix(f"{fills}_"))
