"""Writes any result to a folder."""

import io
import os
import shutil
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path

import polars as pl

from edgeproof.ai_filters.train import FilterResult
from edgeproof.errors import InputError
from edgeproof.reports.blocks import Report
from edgeproof.reports.documents.ai_filter import filter_document
from edgeproof.reports.documents.comparison import comparison_document, confirmation_document
from edgeproof.reports.documents.encoding import Document, to_json
from edgeproof.reports.documents.gate import gate_document
from edgeproof.reports.documents.run import run_document
from edgeproof.reports.documents.sweep import sweep_document
from edgeproof.reports.render.html import html_page
from edgeproof.reports.render.markdown import markdown
from edgeproof.reports.rules_files import winner_files, winner_path
from edgeproof.reports.views.ai_filter import filter_report
from edgeproof.reports.views.comparison import comparison_report
from edgeproof.reports.views.gate import gate_report
from edgeproof.reports.views.run import run_report
from edgeproof.reports.views.sweep import sweep_report
from edgeproof.results.run import Run
from edgeproof.storage.atomic import write_together
from edgeproof.validation.comparison import Comparison
from edgeproof.validation.gate.results import GateResult
from edgeproof.validation.sweeps.results import Sweep

Content = Document | pl.DataFrame | str | None  # None removes an earlier result's file


def save(
    result: Run | Sweep | GateResult | FilterResult | Comparison | Sequence[Comparison], folder: str | os.PathLike[str]
) -> Path:
    """Writes what the command's `--out` would, and returns the path of `report.html`."""
    match result:
        case Run():
            return _save_run(result, Path(folder).expanduser())
        case Sweep():
            winner = winner_files(result)
            files: dict[str, Content] = {"sweep.json": sweep_document(result), "equity.parquet": result.equity}
            page = save_report(sweep_report(result), {**files, **winner}, folder)
            if not winner:  # an earlier winner must not pass for this one
                (page.parent / winner_path(result)).unlink(missing_ok=True)
            return page
        case GateResult():
            document = gate_document(result)
            return save_report(gate_report(document), {"gate.json": document}, folder).resolve()
        case FilterResult():
            answers = pl.concat(each.answers.with_columns(variant=pl.lit(each.name)) for each in result.variants)
            files = {"trial.json": filter_document(result), "answers.parquet": answers}
            return save_report(filter_report(result), files, folder)
        case Comparison(look=None):
            return save([result], folder)
        case Comparison():
            return save_report(comparison_report([result]), {"confirm.json": confirmation_document(result)}, folder)
        case [_, *_] if all(isinstance(each, Comparison) for each in result):
            return save_report(comparison_report(result), {"comparison.json": comparison_document(result)}, folder)
    raise InputError(
        f"save takes the result of backtest, sweep, compare, gate, confirm or ai_train, not a {type(result).__name__}."
    )


def save_report(report: Report, files: Mapping[str, Content], folder: str | os.PathLike[str]) -> Path:
    """Writes `files` and `report.html`, all or none, and returns the path of the page."""
    path, contents = Path(folder).expanduser(), {**files, "report.html": html_page(report)}
    write_together(path, {name: _encoded(content) for name, content in contents.items()})
    return path / "report.html"


def _save_run(run: Run, folder: Path) -> Path:
    report = run_report(run)
    files: dict[str, Content] = {
        "trades.parquet": run.trades,
        "equity.parquet": run.equity,
        "decisions.parquet": run.decisions,
        "exposure.parquet": run.exposure,
        "benchmark.parquet": None if run.benchmark is None else run.benchmark.equity,
        "run.json": run_document(run),
        "report.md": markdown(report),
    }
    # These come first, since the reports link to them. In batches, since there may be very many.
    attachments = ((name, text.encode()) for name, text in run.attachments())
    kept = set()
    while batch := dict(islice(attachments, 1000)):
        write_together(folder, batch)
        kept |= {(folder / name).parent for name in batch}
    page = save_report(report, files, folder)
    # An earlier run's conversations would pass for this one's.
    for earlier in set(folder.glob(f"conversations/{'[0-9]' * 8}T{'[0-9]' * 6}-*")) - kept:
        shutil.rmtree(earlier, ignore_errors=True)
    return page


def _encoded(content: Content) -> bytes | None:
    if content is None:
        return None
    if isinstance(content, pl.DataFrame):
        content.write_parquet(buffer := io.BytesIO())
        return buffer.getvalue()
    return (content if isinstance(content, str) else f"{to_json(content)}\n").encode()
