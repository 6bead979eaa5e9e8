"""What the recorder asks of a source."""

from __future__ import annotations

from collections.abc import Collection
from typing import Protocol

import polars as pl


class TokenSource(Protocol):
    @property
    def name(self) -> str:
        """A short word, such as "chain", that is stored with its rows."""

    def snapshot(self, time: int, followed: Collection[str]) -> pl.DataFrame:
        """One row for each token that is trading or `followed`, as known at `time` (milliseconds, UTC).

        The column `token` holds "chain:address", and any others are fields, null where unknown.
        Raises `ServiceError` on failure, and never answers with old values instead.
        """
