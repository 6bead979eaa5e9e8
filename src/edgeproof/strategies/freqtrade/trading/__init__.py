"""Trades a loaded freqtrade strategy: its settings and signals go to the kernel, which asks its callbacks."""
