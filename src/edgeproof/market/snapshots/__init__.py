"""Token snapshots: reading and storing them."""
