"""Tells a crypto trader whether a change to a strategy is really better."""
