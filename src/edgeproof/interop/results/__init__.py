"""Other tools' results, read as runs."""
