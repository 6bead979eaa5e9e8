"""Judging changes: comparison, the gate and sweeps."""
