"""Agents and their proposals, as pages and as JSON."""
