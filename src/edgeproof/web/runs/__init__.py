"""Saved runs, as pages and as JSON."""
