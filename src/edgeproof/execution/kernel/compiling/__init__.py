"""All that knows of Numba."""
