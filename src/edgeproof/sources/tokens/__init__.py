"""Sources of token snapshots, and the recorder that polls them."""
