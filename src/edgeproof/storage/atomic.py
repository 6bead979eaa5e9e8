"""Writes that a kill cannot leave half done."""

import errno
import glob
import io
import os
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from edgeproof.errors import InputError

METADATA_PREFIX = "edgeproof."

_FULL = "the disk is full. Free some space and try again. What was stored before is intact."
_ABANDONED_SECONDS = 3600


def write_parquet(frame: pl.DataFrame, path: Path, **metadata: str | int | bool) -> None:
    """Replaces `path` in one step. `simulated=True` is stored as `edgeproof.simulated: true`, and so on."""
    labels = {
        METADATA_PREFIX + key.removeprefix(METADATA_PREFIX): str(value).lower() if type(value) is bool else str(value)
        for key, value in metadata.items()
    }
    # By way of memory, since Polars' own write errors do not say that the disk is full.
    frame.write_parquet(buffer := io.BytesIO(), metadata=labels)
    write_bytes(buffer.getbuffer(), path)


def write_bytes(content: bytes | memoryview, path: Path) -> None:
    """Replaces `path` in one step, and makes its folder if need be."""
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned_drafts(path)
        try:
            with draft.open("xb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def _remove_abandoned_drafts(path: Path) -> None:
    for draft in path.parent.glob(f".{glob.escape(path.name)}.*.tmp"):
        with suppress(FileNotFoundError):
            if time.time() - draft.stat().st_mtime > _ABANDONED_SECONDS:
                draft.unlink()


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Words a failure to write `path` for the user."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise InputError(f"{path}: {_FULL}") from None
        cause = error.strerror or error
        raise InputError(f"{path}: cannot write it ({cause}). Check the folder and its permissions.") from None


def write_together(folder: Path, contents: Mapping[str, bytes | None]) -> None:
    """Writes all of the files or none, so that a failure never leaves a mixture of two results. None removes one.

    Even a kill cannot, since every old file goes before any new one comes. A JSON document goes first and comes last,
    so where there is one, the files that it describes are all there.
    """
    names = sorted(contents, key=lambda name: name.endswith(".json"))
    written = {name: content for name in names if (content := contents[name]) is not None}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".saving-", dir=folder) as staging, ExitStack() as undo:
            for name, content in written.items():
                Path(staging, name).parent.mkdir(parents=True, exist_ok=True)
                Path(staging, name).write_bytes(content)
            for name in reversed(names):
                target = folder / name
                target.parent.mkdir(parents=True, exist_ok=True)
                if target.is_dir():
                    raise InputError(f"Cannot write {target}: it is a folder. Move it, or save somewhere else.")
                if target.exists():
                    undo.callback(target.replace(Path(staging, f"{name}.earlier")).replace, target)
            for name in written:
                undo.callback(Path(staging, name).replace(folder / name).unlink)
            undo.pop_all()
    except OSError as error:
        problem = "It is a file" if isinstance(error, FileExistsError) else error.strerror or error
        raise InputError(f"Cannot write to {folder}: {problem}. Choose a folder that you can write to.") from error
