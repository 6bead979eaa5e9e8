"""Signals from a language model."""
