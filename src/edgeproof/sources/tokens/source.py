"""What the recorder asks of a source, and when."""

from collections.abc import Collection
from typing import Protocol

import polars as pl

from edgeproof.market.clock import SECOND
from edgeproof.market.snapshots.series import USUAL_SPACING

# Whatever is started on a boundary, by cron or by a user's indexer, gets here a little after it.
GRACE = 10 * SECOND


class TokenSource(Protocol):
    @property
    def name(self) -> str:
        """A short word, such as "chain", that is stored with its rows."""

    def snapshot(self, time: int, followed: Collection[str]) -> pl.DataFrame:
        """One row for each token that is trading or `followed`, as known at `time` (milliseconds, UTC).

        The column `token` holds "chain:address", and any others are fields, null where unknown.
        Raises `ServiceError` on failure, and never answers with old values instead.
        """


def next_boundary(time: int) -> int:
    """The first at or after `time`."""
    return time + -time % USUAL_SPACING
