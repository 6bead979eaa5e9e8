"""Results as plain data: what `--json` prints, and what is saved beside a report."""
