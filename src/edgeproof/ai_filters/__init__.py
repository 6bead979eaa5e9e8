"""Filters that approve or veto a strategy's entries, and their replay on past trades."""
