"""A run as plain data: what `--json` prints and `run.json` holds."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from edgeproof.notices import Notice
from edgeproof.reports.documents.encoding import attributes, json_safe, with_codes
from edgeproof.reports.thinning import extreme_rows
from edgeproof.results.breakdown import GROUPS, run_returns, trade_groups
from edgeproof.results.run import Run

FORMAT_VERSION = 1
CURVE_POINTS = 200


def run_document(run: Run) -> dict[str, Any]:
    """Everything about `run` but its full equity and decisions, in types that JSON can hold."""
    benchmark = run.benchmark and {"name": run.benchmark.name, "return_pct": run.benchmark_return_pct}
    head = {
        "format_version": FORMAT_VERSION,
        "edgeproof_version": version("edgeproof"),
        **attributes(run, "strategy", "kind", "market", "simulated", "complete", "start", "end"),
        **attributes(run, "currency", "cash", "final_equity", "return_pct"),
        **attributes(run, "max_drawdown_pct", "time_in_position_pct", "coverage_pct"),
        **asdict(run.statistics),
        **({} if run.trades_known else dict.fromkeys(("closed_trades", "costs_usd"))),
        "benchmark": benchmark,
    }
    tail = {
        **attributes(run, "funnel", "warnings"),
        "recipe": vars(run.recipe),
        "tables": {name: {"note": table.note, "rows": table.rows} for name, table in run.tables.items()},
        "breakdown": _breakdown(run),
        "trades": run.trades if run.trades_known else None,
        "equity_curve": equity_curve(run),
    }
    tail = with_codes(tail)
    if taken := sorted(run.figures.keys() & {*head, *tail}):
        raise ValueError(f"A kind's own figures may not replace the common keys: {', '.join(taken)}.")
    return {key: json_safe(value) for key, value in {**head, **run.figures, **tail}.items()}


def _breakdown(run: Run) -> dict[str, Any]:
    periods = {"by_month": run_returns(run, 1), "by_year": run_returns(run, 12)}
    return periods | {f"by_{key}": trade_groups(run.trades, key) for key in GROUPS}


def imports_document(runs: Sequence[tuple[Path, Run]], warnings: Sequence[Notice]) -> dict[str, Any]:
    """A line for each of a folder's results."""
    lines = [
        {
            "file": str(path),
            "name": None if run.strategy == str(path) else run.strategy,
            **attributes(run, "simulated", "start", "end", "currency", "cash", "return_pct", "max_drawdown_pct"),
            "closed_trades": run.statistics.closed_trades if run.trades_known else None,
            "total_pnl": run.trades["pnl"].sum() if run.trades_known else run.final_equity - run.cash,
            **with_codes(attributes(run, "warnings")),
        }
        for path, run in runs
    ]
    return with_codes({"format_version": FORMAT_VERSION, "runs": json_safe(lines), "warnings": list(warnings)})


def equity_curve(run: Run) -> list[tuple[datetime, float]]:
    if math.isnan(run.cash):
        return []
    opening = [(run.start, run.cash)] if run.drawdown.peak is None else []
    if run.equity.is_empty():
        return opening
    _, peak, trough = run.drawdown
    rows = sorted({*extreme_rows(run.equity["equity"].to_numpy(), CURVE_POINTS), peak or 0, trough})
    return [*opening, *zip(run.equity["time"].gather(rows), run.equity["equity"].gather(rows), strict=True)]
