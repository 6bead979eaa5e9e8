"""When snapshots are taken."""

from __future__ import annotations

from edgeproof.market.clock import SECOND
from edgeproof.market.snapshots.series import USUAL_SPACING

# Whatever is started on a boundary, by cron or by a user's indexer, gets here a little after it.
GRACE = 10 * SECOND


def next_boundary(time: int) -> int:
    """The first at or after `time`."""
    return time + -time % USUAL_SPACING
