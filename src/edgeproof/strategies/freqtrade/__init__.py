"""Strategies written for freqtrade, run unchanged. Nothing here imports freqtrade until such a strategy has."""
