"""Writes a run to a folder."""

from __future__ import annotations

import io
import os
import shutil
from collections.abc import Mapping
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from edgeproof.errors import InputError
from edgeproof.reports.documents.encoding import to_json
from edgeproof.reports.documents.run import run_document
from edgeproof.reports.pages import html_report, markdown_report
from edgeproof.results.run import Run


def save_run(run: Run, folder: str | os.PathLike[str]) -> Path:
    """Writes the run's data and reports to `folder`, and returns the path of `report.html`."""
    contents = {
        "trades.parquet": _parquet(run.trades),
        "equity.parquet": _parquet(run.equity),
        "decisions.parquet": _parquet(run.decisions),
        "run.json": f"{to_json(run_document(run))}\n".encode(),
        "report.md": markdown_report(run).encode(),
        "report.html": html_report(run).encode(),
    }
    path = Path(folder).expanduser()
    # These come first, since the reports link to them. In batches, since there may be very many.
    attachments = ((name, text.encode()) for name, text in run.attachments())
    kept = set()
    while batch := dict(islice(attachments, 1000)):
        write_together(path, batch)
        kept |= {(path / name).parent for name in batch}
    write_together(path, contents)
    # An earlier run's conversations would pass for this one's.
    for earlier in set(path.glob(f"conversations/{'[0-9]' * 8}T{'[0-9]' * 6}-*")) - kept:
        shutil.rmtree(earlier, ignore_errors=True)
    return path / "report.html"


def write_together(folder: Path, contents: Mapping[str, bytes]) -> None:
    """Writes all of the files or none, so that a failure never leaves a mixture of two results."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".saving-", dir=folder) as staging, ExitStack() as undo:
            for name, content in contents.items():
                Path(staging, name).parent.mkdir(parents=True, exist_ok=True)
                Path(staging, name).write_bytes(content)
            for name in contents:
                target = folder / name
                target.parent.mkdir(parents=True, exist_ok=True)
                if target.is_dir():
                    raise InputError(f"Cannot write {target}: it is a folder. Move it, or save somewhere else.")
                if target.exists():
                    undo.callback(target.replace(Path(staging, f"{name}.earlier")).replace, target)
                undo.callback(Path(staging, name).replace(target).unlink)
            undo.pop_all()
    except OSError as error:
        problem = "It is a file" if isinstance(error, FileExistsError) else error.strerror or error
        raise InputError(f"Cannot write to {folder}: {problem}. Choose a folder that you can write to.") from error


def _parquet(frame: pl.DataFrame) -> bytes:
    buffer = io.BytesIO()
    frame.write_parquet(buffer)
    return buffer.getvalue()
