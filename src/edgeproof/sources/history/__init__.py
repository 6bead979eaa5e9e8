"""Downloads the history that portfolio engines run on."""

from edgeproof.sources.history.refresh import PARTS, Refreshed, refresh_history

__all__ = ["PARTS", "Refreshed", "refresh_history"]
