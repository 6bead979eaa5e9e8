"""Checks that an array strategy's signals do not depend on later candles."""
