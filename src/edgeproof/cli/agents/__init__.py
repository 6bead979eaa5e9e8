"""The commands that manage and run agents."""
