"""Comparing and confirming runs, and the trials and the seal that every verdict allows for."""
