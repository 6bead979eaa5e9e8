"""Picks few rows of a long series without smoothing it."""

from itertools import pairwise

import numpy as np

from edgeproof.market.clock import Floats


def extreme_rows(values: Floats, most: int) -> list[int]:
    """At most `most` rows, in order: both ends, and the lowest and highest of each equal stretch."""
    if len(values) <= most:
        return list(range(len(values)))
    rows = {0, len(values) - 1}
    for first, stop in pairwise(np.linspace(0, len(values), most // 2, dtype=np.int64).tolist()):
        stretch = values[first:stop]
        low, high = first + int(stretch.argmin()), first + int(stretch.argmax())
        # A flat stretch keeps both its ends, so that it is drawn flat.
        rows.update((low, high if high != low else stop - 1))
    return sorted(rows)
