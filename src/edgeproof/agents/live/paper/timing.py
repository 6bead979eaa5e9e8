"""When a live step is late, and how long it waits for data."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from edgeproof.market.clock import MINUTE, Times


def max_delay(spacing: int) -> int:
    """A step taken later than this is late, and may only exit."""
    return min(max(spacing, 2 * MINUTE), 30 * MINUTE)


def is_stale(age: int, spacing: int) -> bool:
    """Whether the step after one of this age is overdue."""
    return age > spacing + 2 * max_delay(spacing)


@dataclass
class Stragglers:
    """One symbol's candles may come after another's, and a step that is taken without them never checks their stops."""

    waiting: bool = False
    _behind_since: dict[tuple[int, int], int] = field(default_factory=dict)  # by series and its last time

    def until(self, series: Sequence[Times], now: int, longest_wait: int) -> int:
        """How far it may step. A symbol that has stopped holds up the others only once."""
        lasts = [min(int(times[-1]), now) for times in series if len(times)]
        behind = [(place, last) for place, last in enumerate(lasts) if last < max(lasts)]
        self._behind_since = {key: self._behind_since.get(key, now) for key in behind}
        awaited = [last for (_, last), since in self._behind_since.items() if now - since < longest_wait]
        self.waiting = bool(awaited)
        return min(awaited, default=now)
