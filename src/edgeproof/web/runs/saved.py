"""The results that are saved in a workspace. A request picks one from the listing, and never names a path."""

import os
import re
from pathlib import Path
from typing import TypeVar

from fastapi import HTTPException
from pydantic import BaseModel

from edgeproof.agents.workspace import Workspace
from edgeproof.errors import InputError
from edgeproof.storage.atomic import write_bytes

Note = TypeVar("Note", bound=BaseModel)

# The document that each type of result is saved as.
DOCUMENTS = {
    "run.json": "run",
    "comparison.json": "comparison",
    "confirm.json": "confirmation",
    "gate.json": "gate",
    "sweep.json": "sweep",
}
# Notes that the web app keeps beside a result that it made.
DRAFT = "form.json"  # what was typed in the form
RERUN = "rerun.json"  # the request, and the rules as they were
UPLOAD = "upload.json"  # how the uploaded file was read
SIDES = "sides.json"  # the runs that a verdict is about
UPLOADED_FILES = "upload"  # a folder, which must never pass for a result

_FILE_LINK = re.compile(r'<a href="\./([^"]*)">read</a>')


def runs_folder(workspace: Workspace) -> Path:
    return workspace.folder / "runs"


def run_folder(workspace: Workspace, run_id: str) -> Path:
    if not (folder := saved_folders(workspace).get(run_id)):
        raise HTTPException(404, "There is no such run.")
    return folder


def saved_folders(workspace: Workspace) -> dict[str, Path]:
    """By id: a folder's name, or `outer:inner` for one inside another."""
    places = {"demo-": runs_folder(Workspace(workspace.folder / "demo")), "": runs_folder(workspace)}
    return {
        prefix + os.fsencode(":".join(page.parent.relative_to(place).parts)).decode(errors="replace"): page.parent
        for prefix, place in places.items()
        for page in (*place.glob("[!.]*/[!.]*/report.html"), *place.glob("[!.]*/report.html"))
        if page.parent.name != UPLOADED_FILES and document_in(page.parent)
    }


def document_in(folder: Path) -> Path | None:
    """The newest, which is the one that the folder's report shows."""
    found = [path for name in DOCUMENTS if (path := folder / name).is_file()]
    return max(found, key=os.path.getmtime, default=None)


def report_body(folder: Path) -> str:
    """The saved report without its own frame and scripts. Its text was escaped when it was written."""
    body = (folder / "report.html").read_text(encoding="utf-8").partition("<main>")[2].partition("</main>")[0]
    # The files beside a report are not served, so a link to one becomes its path.
    return _FILE_LINK.sub(r"<code>\1</code>", body)


def keep_note(folder: Path, name: str, note: BaseModel) -> None:
    write_bytes(note.model_dump_json().encode(), folder / name)


def read_note(folder: Path, name: str, model: type[Note]) -> Note | None:
    try:
        return model.model_validate_json((folder / name).read_bytes())
    except FileNotFoundError:
        return None
    except (OSError, ValueError):
        raise InputError(f"{folder / name} is damaged, or from a later release. Make the run again.") from None
