"""Strategies that give long and short signals on candles."""
