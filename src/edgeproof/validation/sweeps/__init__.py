"""Parameter sweeps that count their own trials."""

from edgeproof.validation.sweeps.search import sweep

__all__ = ["sweep"]
