"""Filters that hold at most one freshly launched DEX token."""
