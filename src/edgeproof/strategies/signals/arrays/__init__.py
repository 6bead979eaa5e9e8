"""The array form: one call gives the signals of all candles."""
