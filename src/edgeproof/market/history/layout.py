"""Where a history folder keeps its parts."""

from pathlib import Path

from edgeproof.market.tables.opening import tables_in

SUFFIXES = (".parquet", ".csv")

_CANDLE_FOLDERS = ("spot", "perp")
_TABLES = ("funding", "pools", "gas", "gas_samples")


def table_file(root: Path, name: str) -> Path | None:
    return next((path for suffix in SUFFIXES if (path := root / f"{name}{suffix}").exists()), None)


def candle_folders(root: Path) -> list[Path]:
    """Those of a history folder that have files, spot first. A folder with candles of its own is no history."""
    found = [folder for name in _CANDLE_FOLDERS if (folder := root / name).is_dir() and tables_in(folder)]
    return found if found and all(path.stem in _TABLES for path in tables_in(root)) else []


def funding_file(path: Path) -> Path | None:
    """That of the history whose candles are at `path`: the folder itself, its spot/ or perp/, or a file in those."""
    path = path.expanduser().absolute()
    if candle_folders(path):
        return table_file(path, "funding")
    folder = path if path.is_dir() else path.parent
    return table_file(folder.parent, "funding") if folder.name in _CANDLE_FOLDERS else None
