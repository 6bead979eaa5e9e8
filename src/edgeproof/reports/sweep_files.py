"""A sweep as plain data, and as files."""

from __future__ import annotations

import io
import os
from pathlib import Path

from edgeproof.reports.charts import line, time_chart
from edgeproof.reports.documents.encoding import to_json
from edgeproof.reports.documents.sweep import sweep_document
from edgeproof.reports.files import write_together
from edgeproof.reports.rules_files import rules_text
from edgeproof.reports.sweep_view import heat_maps, sweep_view
from edgeproof.reports.templating import render
from edgeproof.strategies.base import Definition
from edgeproof.strategies.functions import FunctionStrategy
from edgeproof.strategies.user_code import plain_default
from edgeproof.validation.sweeps.results import Sweep

MOST_HTML_ROWS = 1000


def save_sweep(sweep: Sweep, folder: str | os.PathLike[str]) -> Path:
    """Writes `sweep.json`, `equity.parquet`, the winner's rules and `report.html`, and returns the path of the last."""
    sweep.equity.write_parquet(equity := io.BytesIO())
    title = "The winner's equity, in sample" if sweep.ranking else "Equity, out of sample"
    chart = time_chart(title, "usd", [line("Equity", sweep.equity["time"], sweep.equity["equity"], "accent")])
    view = sweep_view(sweep, most_rows=MOST_HTML_ROWS)
    page = render("sweep.html", view=view, maps=heat_maps(sweep), chart=chart, ranked=bool(sweep.ranking))
    texts = {"sweep.json": f"{to_json(sweep_document(sweep))}\n", "report.html": page}
    path = Path(folder).expanduser()
    if definition := _writable(sweep):
        # In a folder of their own, so that the copy of the code cannot replace a user's file.
        texts |= {f"winner/{name}": text for name, text in definition.files.items()}
        texts[rules_path(sweep)] = rules_text(definition, "toml")
    write_together(path, {"equity.parquet": equity.getvalue()} | {name: text.encode() for name, text in texts.items()})
    if not definition:
        (path / rules_path(sweep)).unlink(missing_ok=True)  # an earlier winner must not pass for this one
    return path / "report.html"


def rules_path(sweep: Sweep) -> str:
    return f"winner/{sweep.winner.name}.toml"


def _writable(sweep: Sweep) -> Definition | None:
    """TOML cannot say none. Leaving a parameter out says it only where that is the default."""
    winner, definition = sweep.winner, sweep.definition
    if not (definition and isinstance(winner, FunctionStrategy)):
        return definition
    params = definition.rules["params"]
    kept = {name: value for name, value in params.items() if value is not None}
    if any(plain_default(winner.parameters.model_fields[name]) is not None for name in params.keys() - kept.keys()):
        return None
    return definition._replace(rules={**definition.rules, "params": kept})
