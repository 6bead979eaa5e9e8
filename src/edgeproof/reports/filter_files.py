"""A filter trial as plain data, and as files."""

from __future__ import annotations

import io
import os
from pathlib import Path

import polars as pl

from edgeproof.ai_filters.train import FilterTrial
from edgeproof.reports.documents.ai_filter import filter_document
from edgeproof.reports.documents.encoding import to_json
from edgeproof.reports.files import write_together
from edgeproof.reports.filter_view import profit_chart, trial_view
from edgeproof.reports.templating import render

MOST_HTML_ROWS = 1000


def save_trial(trial: FilterTrial, folder: str | os.PathLike[str]) -> Path:
    """Writes `trial.json`, `answers.parquet` and `report.html` to `folder`, and returns the path of the last."""
    answers = io.BytesIO()
    pl.concat(each.answers.with_columns(variant=pl.lit(each.name)) for each in trial.variants).write_parquet(answers)
    page = render("filter.html", view=trial_view(trial, most_rows=MOST_HTML_ROWS), chart=profit_chart(trial))
    contents = {
        "trial.json": f"{to_json(filter_document(trial))}\n".encode(),
        "answers.parquet": answers.getvalue(),
        "report.html": page.encode(),
    }
    path = Path(folder).expanduser()
    write_together(path, contents)
    return path / "report.html"
