"""The workspace, and what lives in it."""
