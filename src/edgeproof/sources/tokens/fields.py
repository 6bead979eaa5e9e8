"""Values from outside, as fields. Whatever is absent or malformed is unknown, never zero."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import polars as pl

Row = dict[str, Any]

LONGEST_TEXT = 200
# Our name for each period of a reply, and the services' name.
PERIODS = {"5m": "m5", "15m": "m15", "30m": "m30", "1h": "h1", "6h": "h6", "24h": "h24"}


def dig(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def number(value: Any, times: float = 1.0) -> float | None:
    try:
        result = float(value) * times
    except (TypeError, ValueError, OverflowError):
        return None
    return result if math.isfinite(result) else None


def text(value: Any) -> str | None:
    """Anyone can name a token, so its text may be endless, or not even Unicode."""
    fits = isinstance(value, str) and 0 < len(value) <= LONGEST_TEXT
    return value.encode(errors="replace").decode() if fits else None


def address(value: Any) -> str | None:
    """One spelling for each address. Only hexadecimal ones are alike in either case."""
    if not isinstance(value, str) or not re.fullmatch(r"[\w:-]{1,180}", value, re.ASCII):
        return None
    return value.lower() if re.fullmatch(r"0[xX][0-9a-fA-F]+", value) else value


def activity(counts: Any, volumes: Any, changes: Any) -> Row:
    """Trades, volume and price change in each period that a reply has."""
    row: Row = {}
    for ours, theirs in PERIODS.items():
        tally = {what: number(dig(counts, theirs, what)) for what in ("buys", "sells", "buyers", "sellers")}
        buys, sells = tally["buys"], tally["sells"]
        row |= {f"{what}_{ours}": count for what, count in tally.items()}
        row[f"trades_{ours}"] = None if buys is None or sells is None else buys + sells
        row[f"volume_{ours}_usd"] = number(dig(volumes, theirs))
        row[f"change_{ours}_pct"] = number(dig(changes, theirs))
    return row


def known(row: Row) -> Row:
    return {name: value for name, value in row.items() if value is not None}


def batches(items: Sequence[str], size: int) -> Iterator[Sequence[str]]:
    return (items[at : at + size] for at in range(0, len(items), size))


def frame_of(rows: Iterable[Row]) -> pl.DataFrame:
    listed = list(rows)
    return pl.DataFrame(listed, infer_schema_length=None) if listed else pl.DataFrame(schema={"token": pl.String})
