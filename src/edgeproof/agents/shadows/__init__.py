"""Other rules and filters that follow an agent, and can change nothing in it."""
