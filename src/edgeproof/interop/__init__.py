"""Other tools: their results as runs, and their strategies on our kernel."""
