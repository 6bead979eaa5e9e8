"""Where a history folder keeps its parts."""

from pathlib import Path

from edgeproof.market.tables.opening import tables_in

SUFFIXES = (".parquet", ".csv")

_CANDLE_FOLDERS = ("spot", "perp")
_TABLES = ("funding", "pools", "gas", "gas_samples")


def table_file(root: Path, name: str) -> Path | None:
    return next((path for suffix in SUFFIXES if (path := root / f"{name}{suffix}").exists()), None)


def is_history(root: Path) -> bool:
    """Whether a folder is laid out as a history, and not as one of candles."""
    if not root.is_dir():
        return False
    has_tables = any(table_file(root, name) for name in _TABLES)
    has_candles = any((root / name).is_dir() and tables_in(root / name) for name in _CANDLE_FOLDERS)
    has_nothing_else = all(path.stem in _TABLES for path in tables_in(root))
    return (has_tables and has_candles) or (has_nothing_else and (has_tables or has_candles))


def candle_folders(root: Path) -> list[Path]:
    """Those of a history folder that have files, spot first. A folder with candles of its own is no history."""
    found = [folder for name in _CANDLE_FOLDERS if (folder := root / name).is_dir() and tables_in(folder)]
    return found if found and all(path.stem in _TABLES for path in tables_in(root)) else []


def funding_file(path: Path) -> Path | None:
    """That of the history whose candles are at `path`: the folder itself, its spot/ or perp/, or a file in those.

    A workspace's store of candles has that of the workspace's history.
    """
    path = path.expanduser().absolute()
    if candle_folders(path):
        return table_file(path, "funding")
    folder = path if path.is_dir() else path.parent
    if folder.parts[-2:] == ("data", "candles"):
        return table_file(folder.with_name("history"), "funding")
    return table_file(folder.parent, "funding") if folder.name in _CANDLE_FOLDERS else None
