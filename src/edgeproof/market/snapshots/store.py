"""Recorded snapshots, in a folder that `read_snapshots` reads as it stands.

Each UTC hour is one Parquet file, replaced whole when a snapshot is added. That needs no compaction, whose separate
write and deletes would leave rows doubled after a kill.
"""

import io
import logging
from collections.abc import Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

import polars as pl

from edgeproof.errors import InputError
from edgeproof.market.clock import HOUR, NEVER, TIME_TYPE, floor_time, iso, parse_time, to_datetime
from edgeproof.market.snapshots.series import USUAL_SPACING
from edgeproof.market.tables.merging import merged
from edgeproof.market.tables.table import UnreadableFileError
from edgeproof.storage.atomic import METADATA_PREFIX, write_parquet
from edgeproof.storage.locks import file_lock

FORMAT_VERSION = 1

_NAMES = "[0-9][0-9][0-9][0-9]-[01][0-9]-[0-3][0-9]T[0-2][0-9].parquet"
_NO_ROWS = pl.DataFrame(schema={"time": TIME_TYPE, "token": pl.String, "price_usd": pl.Float64})
_MS = pl.col("time").dt.epoch("ms")


class SnapshotStore:
    """For any number of readers. Writers take turns."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._damaged: set[Path] = set()

    def add(self, time: int, frame: pl.DataFrame) -> bool:
        """Stores one row for each `token`. False if there are none, or if `time` is stored: history is not revised."""
        if frame.is_empty():
            return False
        if "token" not in frame or frame["token"].has_nulls() or frame["token"].is_duplicated().any():
            raise InputError(f"The snapshot at {iso(time)} needs a 'token' column that names each token once.")
        with self._locked():
            return self._add(time, frame)

    def _add(self, time: int, frame: pl.DataFrame) -> bool:
        stored = _read(path := self._path(time))
        if (stored["time"].dt.epoch("ms") == time).any():
            return False
        rows = plain_columns(frame.drop("time", strict=False)).with_columns(time=pl.lit(time, pl.Int64).cast(TIME_TYPE))
        for name, kind in rows.schema.items():
            if stored.schema.get(name, kind) != kind:
                raise InputError(f"{path}: {name!r} holds {stored.schema[name]}, so it cannot take {kind}. Rename it.")
        hour = pl.concat([stored, rows], how="diagonal").sort("time", "token")
        growing = int(hour["time"].dt.epoch("ms")[-1]) % HOUR < HOUR - USUAL_SPACING
        write_parquet(hour, path, format_version=FORMAT_VERSION, growing=growing, **_kept_label(path))
        return True

    def merge(self, frame: pl.DataFrame, *, replace: bool) -> int:
        """Imports rows of any times, and says how many were new. With `replace`, they win over stored ones."""
        rows = plain_columns(frame.drop("time")).insert_column(0, frame["time"])
        planned, added = {}, 0
        with self._locked():
            for (hour,), new in rows.group_by(_MS // HOUR * HOUR):
                path = self._path(hour)
                try:
                    stored = _read(path)
                except UnreadableFileError:
                    if not replace:
                        raise
                    stored = _NO_ROWS
                planned[path] = merged(stored, new, ("time", "token"), str(path), replace=replace)
                added += len(planned[path]) - len(stored)
            for path, whole in sorted(planned.items()):
                write_parquet(whole, path, format_version=FORMAT_VERSION, growing=False, imported=True)
        return added

    def _locked(self) -> AbstractContextManager[None]:
        return file_lock(self.folder.with_name(f".{self.folder.name}.lock"))

    def _path(self, time: int) -> Path:
        return self.folder / f"{to_datetime(time):%Y-%m-%dT%H}.parquet"

    def read(self, start: int = 0, end: int = NEVER, columns: Collection[str] | None = None) -> pl.DataFrame:
        """The rows from `start` up to `end`. Only the files of those hours are opened."""
        paths = [path for hour, path in self._hours().items() if floor_time(start, HOUR) <= hour < end]
        rows = pl.concat([_NO_ROWS, *(self._readable(path, columns) for path in paths)], how="diagonal_relaxed")
        return rows.filter(_MS.is_between(start, end, closed="left"))

    def times(self) -> list[int]:
        return self._last_times(NEVER, NEVER)

    def latest_time(self, before: int = NEVER) -> int | None:
        return next(iter(self._last_times(1, before)), None)

    def fields(self) -> dict[str, pl.DataType]:
        """Every column that any hour has."""
        schemas = (self._readable(path, rows=0).schema for path in self._hours().values())
        return {name: kind for schema in schemas for name, kind in schema.items()}

    def prune(self, before: int, keep: Iterable[tuple[int, int]] = ()) -> int:
        """Deletes the recorded hours before `before` that touch no span of `keep`, ends included. Gives how many."""
        spans = list(keep)
        old = [
            path
            for hour, path in self._hours().items()
            if hour + HOUR <= before and not any(start < hour + HOUR and hour <= end for start, end in spans)
            if not _kept_label(path)
        ]
        for path in old:
            with _handling(path):
                for file in (*self.folder.glob(f".{path.name}.*"), path):  # with any draft that a kill left
                    file.unlink(missing_ok=True)
        return len(old)

    def _readable(self, path: Path, columns: Collection[str] | None = None, rows: int | None = None) -> pl.DataFrame:
        """A damaged hour is a gap. It must not stop the recorder, since what that misses is lost for good."""
        try:
            return _read(path, columns, rows)
        except UnreadableFileError as error:
            if path not in self._damaged:
                self._damaged.add(path)
                logging.getLogger("edgeproof").warning("%s", error)
            return _NO_ROWS

    def _hours(self) -> dict[int, Path]:
        return {parse_time(path.stem, str(path)): path for path in sorted(self.folder.glob(_NAMES))}

    def _last_times(self, count: int, before: int) -> list[int]:
        times: list[int] = []
        for hour, path in reversed(self._hours().items()):
            if hour < before and len(times) < count:
                found = self._readable(path, ())["time"].dt.epoch("ms").unique()
                times += found.filter(found < before).sort(descending=True).to_list()
        return times[:count][::-1]


def stored_hour(path: Path) -> int | None:
    """The hour that a file holds, if it is named as the store's are."""
    return parse_time(path.stem, str(path)) if path.match(_NAMES) else None


def _kept_label(path: Path) -> dict[str, bool]:
    """An hour that has imported rows is never pruned."""
    with suppress(OSError, pl.exceptions.PolarsError), path.open("rb") as file:
        if pl.read_parquet_metadata(file).get(f"{METADATA_PREFIX}imported") == "true":
            return {"imported": True}
    return {}


def plain_columns(frame: pl.DataFrame) -> pl.DataFrame:
    """Every number as a float, so that a field's type does not depend on one snapshot's values."""
    return frame.select(
        pl.col(name).cast(pl.Float64 if kind.is_numeric() else pl.Boolean if kind == pl.Boolean else pl.String)
        for name, kind in frame.schema.items()
        if kind != pl.Null
    )


def _read(path: Path, columns: Collection[str] | None = None, rows: int | None = None) -> pl.DataFrame:
    with _handling(path), suppress(FileNotFoundError):
        # In one read, since the file may be replaced between two.
        content = path.read_bytes()
        version = pl.read_parquet_metadata(io.BytesIO(content)).get(f"{METADATA_PREFIX}format_version")
        if version != str(FORMAT_VERSION):
            raise InputError(f"{path}: this release did not write it. Upgrade edgeproof, or move the file away.")
        scan = pl.scan_parquet(io.BytesIO(content), n_rows=rows)
        names = [name for name in scan.collect_schema() if columns is None or name == "time" or name in columns]
        return scan.select(names).collect()
    return _NO_ROWS


@contextmanager
def _handling(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}. Check the folder and its permissions.") from None
    except pl.exceptions.PolarsError:
        raise UnreadableFileError(
            f"{path}: the file is damaged. Move it away, and that hour becomes a gap, or import over it with --replace."
        ) from None
