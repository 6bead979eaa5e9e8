"""The kernel: the only code that fills orders on candles.

It is plain Python over the rows in `records`, which `compiling` hands to Numba. `steps.advance` is its one entry.
"""
