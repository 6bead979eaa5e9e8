"""The commands that check, download and record data."""
