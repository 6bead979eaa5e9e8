"""A run as plain data: what `--json` prints and `run.json` holds."""

from dataclasses import asdict
from datetime import datetime
from importlib.metadata import version
from typing import Any

from edgeproof.reports.documents.encoding import attributes, json_safe, with_codes
from edgeproof.reports.thinning import extreme_rows
from edgeproof.results.run import Run

FORMAT_VERSION = 1
CURVE_POINTS = 200


def run_document(run: Run) -> dict[str, Any]:
    """Everything about `run` but its full equity and decisions, in types that JSON can hold."""
    benchmark = run.benchmark and {"name": run.benchmark.name, "return_pct": run.benchmark_return_pct}
    head = {
        "format_version": FORMAT_VERSION,
        "edgeproof_version": version("edgeproof"),
        **attributes(run, "strategy", "kind", "simulated", "complete", "start", "end"),
        **attributes(run, "cash", "final_equity", "return_pct"),
        **attributes(run, "max_drawdown_pct", "time_in_position_pct", "coverage_pct"),
        **asdict(run.statistics),
        "benchmark": benchmark,
    }
    tail = {
        **attributes(run, "funnel", "warnings"),
        "recipe": vars(run.recipe),
        "tables": {name: {"note": table.note, "rows": table.rows} for name, table in run.tables.items()},
        "trades": run.trades,
        "equity_curve": equity_curve(run),
    }
    tail = with_codes(tail)
    if taken := sorted(run.figures.keys() & {*head, *tail}):
        raise ValueError(f"A kind's own figures may not replace the common keys: {', '.join(taken)}.")
    return {key: json_safe(value) for key, value in {**head, **run.figures, **tail}.items()}


def equity_curve(run: Run) -> list[tuple[datetime, float]]:
    opening = [(run.start, run.cash)] if run.drawdown.peak is None else []
    if run.equity.is_empty():
        return opening
    _, peak, trough = run.drawdown
    rows = sorted({*extreme_rows(run.equity["equity"].to_numpy(), CURVE_POINTS), peak or 0, trough})
    return [*opening, *zip(run.equity["time"].gather(rows), run.equity["equity"].gather(rows), strict=True)]
