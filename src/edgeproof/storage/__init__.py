"""Files and databases that survive a kill: atomic writes, locks and SQLite."""
