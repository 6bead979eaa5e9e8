"""The runs that are saved in a workspace. A request picks one from the listing, and never names a path."""

import json
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from fastapi import HTTPException

from edgeproof.agents.workspace import Workspace
from edgeproof.market.clock import iso

DRAFT = "form.json"  # what was typed, in the folder of a run that the form made

_FIGURES = ("return_pct", "max_drawdown_pct", "closed_trades")
_SUMMARY = ("strategy", "kind", "simulated", "complete", "start", "end", *_FIGURES, "warnings")
_FILE_LINK = re.compile(r'<a href="\./([^"]*)">read</a>')


def runs_folder(workspace: Workspace) -> Path:
    return workspace.folder / "runs"


def run_folder(workspace: Workspace, run_id: str) -> Path:
    if not (folder := _folders(workspace).get(run_id)):
        raise HTTPException(404, "There is no such run.")
    return folder


def run_summaries(workspace: Workspace) -> list[dict[str, Any]]:
    """The newest first. One that cannot be read is left out."""
    found = []
    for run_id, folder in _folders(workspace).items():
        with suppress(HTTPException):
            found.append({"id": run_id, **run_summary(folder)})
    return sorted(found, key=lambda run: (run["saved_at"], run["id"]), reverse=True)


def run_summary(folder: Path) -> dict[str, Any]:
    file = folder / "run.json"
    try:
        return _summary(file, file.stat().st_mtime_ns)
    except (OSError, ValueError, KeyError, TypeError):
        raise HTTPException(404, "This run's run.json cannot be read. Save the run again.") from None


def report_body(folder: Path) -> str:
    """The saved report without its own frame and scripts. Its text was escaped when it was written."""
    body = (folder / "report.html").read_text(encoding="utf-8").partition("<main>")[2].partition("</main>")[0]
    # The files beside a report are not served, so a link to one becomes its path.
    return _FILE_LINK.sub(r"<code>\1</code>", body)


@lru_cache(maxsize=4096)
def _summary(file: Path, changed_ns: int) -> dict[str, Any]:
    run = json.loads(file.read_bytes())
    summary = {key: run[key] for key in _SUMMARY}
    if "warning_codes" in run:  # an earlier release saved none
        summary["warning_codes"] = run["warning_codes"]
    return {**summary, "saved_at": iso(changed_ns // 10**9 * 1000)}


def _folders(workspace: Workspace) -> dict[str, Path]:
    places = {"demo-": runs_folder(Workspace(workspace.folder / "demo")), "": runs_folder(workspace)}
    return {
        prefix + file.parent.name: file.parent
        for prefix, place in places.items()
        for file in place.glob("*/run.json")
        if re.fullmatch(r"\w[\w .-]*", file.parent.name) and file.with_name("report.html").is_file()
    }
