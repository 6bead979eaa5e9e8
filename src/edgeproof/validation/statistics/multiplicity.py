"""What a family of trials costs, as a number of independent ones.

The chance that the largest t of the family passes a bar, over one trial's chance, is its effective number. This is
the first step of Romano and Wolf (2005), "Stepwise multiple testing as formalized data snooping". The blocks are
resampled by random rotation, as in Langsrud (2005), "Rotation tests", so each t alone follows Student's exactly.
"""

import math
from functools import lru_cache

import numpy as np

from edgeproof.market.clock import Floats
from edgeproof.validation.statistics.significance import LEVEL, NOISE, student_tail

_ROTATIONS = 10_000
# Twice the error that so many rotations leave. It also makes a few independent trials cost one each.
_MARGIN = 1.1
_ROWS_AT_ONCE = 500


def effective_trials(gains: Floats, seed: int, explained_by: Floats | None = None) -> float:
    """From 1 up to the number of rows. `gains` has a row for each trial, and a column for each block of time.

    What the rows of `explained_by` account for is taken out of every trial first.
    """
    count, blocks = gains.shape
    if count < 2:
        return float(count)
    # Without the mean: trials that pay the same costs are not alike in their luck.
    known = np.ones((1, blocks)) if explained_by is None else np.vstack([np.ones(blocks), explained_by])
    # Their null space. Importing SciPy's function for it would take a third of a second.
    rest = np.linalg.svd(_unit(known))[2][np.linalg.matrix_rank(_unit(known)) :].T
    rows = _unit(gains @ rest).astype(np.float32)
    dimensions = rows.shape[1]
    directions = _directions(dimensions, seed)
    nearest = np.max(
        [(rows[at : at + _ROWS_AT_ONCE] @ directions).max(axis=0) for at in range(0, count, _ROWS_AT_ONCE)], axis=0
    )
    cosine = min(float(np.quantile(nearest, 1 - LEVEL)), 1 - NOISE)
    alone = student_tail(cosine * math.sqrt((dimensions - 1) / (1 - cosine**2)), dimensions - 1)
    return min(max(1.0, _MARGIN * LEVEL / max(alone, NOISE)), float(count))


def _unit(rows: Floats) -> Floats:
    unit: Floats = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), NOISE)
    return unit


@lru_cache(maxsize=4)
def _directions(dimensions: int, seed: int) -> Floats:
    """A column for each rotation."""
    return _unit(np.random.default_rng(seed).standard_normal((_ROTATIONS, dimensions))).T.astype(np.float32)
