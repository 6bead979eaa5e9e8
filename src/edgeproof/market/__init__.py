"""Market data: tables, point-in-time views, file readers and simulated markets."""
