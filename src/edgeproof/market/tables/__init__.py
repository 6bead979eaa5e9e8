"""Opens the tables that users have, in files and frames."""
