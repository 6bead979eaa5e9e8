"""Judging changes: comparison, the gate, and replay of AI filters."""
