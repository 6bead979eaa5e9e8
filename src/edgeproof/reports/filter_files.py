"""A filter trial as plain data, and as files."""

from __future__ import annotations

import io
import os
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import polars as pl

from edgeproof.ai_filters.train import FilterTrial
from edgeproof.ai_filters.variant import Variant
from edgeproof.market.clock import iso
from edgeproof.reports.document import json_safe, to_json
from edgeproof.reports.files import write_together
from edgeproof.reports.filter_view import profit_chart, trial_view
from edgeproof.reports.templating import render

FORMAT_VERSION = 1
MOST_HTML_ROWS = 1000


def trial_document(trial: FilterTrial) -> dict[str, Any]:
    """The first variant's figures are also at the top level."""
    variants = [_variant(variant) for variant in trial.variants]
    document = {
        "format_version": FORMAT_VERSION,
        "edgeproof_version": version("edgeproof"),
        "dataset": trial.dataset,
        "strategy": trial.strategy,
        "simulated": trial.simulated,
        "dataset_rows": trial.dataset_rows,
        "rows": len(trial.trades),
        "start": trial.trades["time"][0],
        "end": trial.trades["time"][-1],
        **variants[0],
        "variants": variants,
        "warnings": trial.warnings,
    }
    return {key: json_safe(value) for key, value in document.items()}


def save_trial(trial: FilterTrial, folder: str | os.PathLike[str]) -> Path:
    """Writes `trial.json`, `answers.parquet` and `report.html` to `folder`, and returns the path of the last."""
    answers = io.BytesIO()
    pl.concat(each.answers.with_columns(variant=pl.lit(each.name)) for each in trial.variants).write_parquet(answers)
    page = render("filter.html", view=trial_view(trial, most_rows=MOST_HTML_ROWS), chart=profit_chart(trial))
    contents = {
        "trial.json": f"{to_json(trial_document(trial))}\n".encode(),
        "answers.parquet": answers.getvalue(),
        "report.html": page.encode(),
    }
    path = Path(folder).expanduser()
    write_together(path, contents)
    return path / "report.html"


def _variant(variant: Variant) -> dict[str, Any]:
    split = {side: asdict(score) for side, score in variant.cutoff_split.items()}
    return {
        "name": variant.name,
        "model": variant.model,
        "blind": variant.blind,
        "verdict": variant.verdict,
        "beats_chance": variant.beats_chance,
        "reliable": not variant.score.unreliable,
        **asdict(variant.score),
        "profit_after_bill": variant.profit_after_bill,
        "expectancy_per_signal_after_bill": variant.expectancy_per_signal_after_bill,
        "flip_rate_pct": variant.flip_rate_pct,
        "by_quality": list(map(asdict, variant.by_quality)),
        "thresholds": list(map(asdict, variant.thresholds)),
        "model_cutoff": None if variant.cutoff is None else {"date": iso(variant.cutoff), **split},
        "bill": variant.bill,
    }
