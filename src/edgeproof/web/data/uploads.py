"""Uploaded files, and how their sender says to read them. Only readers of tables ever open one."""

import re
import shutil
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from fastapi import UploadFile
from pydantic import BaseModel, Field

from edgeproof.errors import InputError
from edgeproof.market.candles.files import UNNAMED
from edgeproof.market.tables.opening import DataFile
from edgeproof.storage.atomic import writing

_DEEPEST = 6
_CODE = (".py", ".pyc", ".ipynb", ".toml")


class ReadingOptions(BaseModel, extra="forbid", allow_inf_nan=False):
    symbol: str | None = Field(default=None, max_length=80, description="What was traded, if the file does not say.")
    timezone: str | None = Field(default=None, max_length=80, description="The clock of times with no offset.")
    date_format: str | None = Field(default=None, max_length=80, description="How dates are written, as in %d/%m/%Y.")
    skip_bad_rows: bool = Field(default=False, description="Leave out rows that cannot be right, and count them.")

    def file(self, name: str) -> DataFile:
        return DataFile(name, self.timezone, self.date_format, self.skip_bad_rows)


class DataOptions(ReadingOptions):
    replace: bool = Field(default=False, description="Overwrite stored values that differ.")


class ResultOptions(ReadingOptions):
    cash: float | None = Field(default=None, gt=0, description="The starting cash, if the file does not say.")
    strategy: str | None = Field(default=None, max_length=80, description="One of a file's results, or a title.")
    start: str | None = Field(default=None, description="When the test began, if before the first trade.")
    end: str | None = Field(default=None, description="When it ended, if after the last trade.")


class DataUpload(DataOptions):
    files: list[UploadFile] = Field(default=[], description="Candles, snapshots, funding, or a history folder's files.")


class ResultUpload(ResultOptions):
    files: list[UploadFile] = Field(default=[], description="Other tools' results.")
    equity: UploadFile | None = Field(default=None, description="The tool's own equity curve, to go with its trades.")


def new_folder(held: ExitStack) -> Path:
    """A file whose name has no symbol takes its folder's, so this one's name says that there is none."""
    return Path(held.enter_context(TemporaryDirectory(prefix="edgeproof-")), UNNAMED)


def receive(uploads: Iterable[UploadFile], folder: Path, *, with_folders: bool) -> list[str]:
    """Writes them into `folder`, and names the files and folders that are new there."""
    entries = []
    for upload in uploads:
        parts = [part for part in re.split(r"[/\\]", upload.filename or "") if part]
        # A form sends a nameless file for a field that was left empty, and a folder comes with its hidden files.
        if not parts or any(part[0] in ".~" for part in parts[1:]):
            continue
        parts = [_tidy(part) for part in parts[-_DEEPEST if with_folders else -1 :]]
        if len(parts) == 1 and parts[0].lower().endswith(_CODE):
            raise InputError(
                f"{parts[0]}: an upload is never run as a strategy. Copy it to the workspace's `strategies` folder."
            )
        if (path := folder.joinpath(*parts)).exists():
            raise InputError(f"Two of the files are called {'/'.join(parts)}. Rename one.")
        with writing(Path(*parts)):
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:
                shutil.copyfileobj(upload.file, file)
        entries.append(parts[0])
    if not entries:
        raise InputError("There is no file to read. Choose one.")
    return list(dict.fromkeys(entries))


def _tidy(name: str) -> str:
    """A name that any system takes as it stands, and that cannot lead out of its folder."""
    return re.sub(r'[\x00-\x1f<>:"|?*]', "_", name).lstrip(".~ ").rstrip(". ")[-120:].lstrip(".~ ") or "file"
