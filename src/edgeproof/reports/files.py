"""Writes several files as one."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from edgeproof.errors import InputError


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
