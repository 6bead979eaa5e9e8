"""A lock between processes."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edgeproof.errors import InputError
from edgeproof.storage.atomic import writing

_GLANCE_SECONDS = 0.25  # `is_held` takes a free lock for a moment, which must not turn away one who wants it


class LockHeldError(InputError):
    """Another thread or process holds the lock."""


@contextmanager
def file_lock(path: Path, *, wait: bool = True) -> Iterator[None]:
    """Admits one holder at a time, of any thread or process, and ends with its process.

    `path` is a file kept for this purpose alone.
    """
    import filelock

    lock = filelock.FileLock(path, thread_local=False)
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(timeout=-1 if wait else _GLANCE_SECONDS)
        except filelock.Timeout:
            raise LockHeldError(
                f"{path}: another edgeproof process holds this lock. Stop it, or wait for it."
            ) from None
    try:
        yield
    finally:
        lock.release()


def is_held(path: Path) -> bool:
    import filelock

    try:
        with filelock.FileLock(path, blocking=False):
            return False
    except filelock.Timeout:
        return True
