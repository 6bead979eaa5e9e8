"""Candles: reading, checking and storing them, and what was known of them at one moment."""
