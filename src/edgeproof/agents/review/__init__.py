"""From an agent's losses to a proposal."""
