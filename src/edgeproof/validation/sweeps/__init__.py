"""Parameter sweeps that count their own trials."""

from edgeproof.validation.sweeps.search import sweep
from edgeproof.validation.sweeps.store import recorded_trials

__all__ = ["recorded_trials", "sweep"]
