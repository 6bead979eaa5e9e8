"""Token snapshots from a chain's own logs: Pons curves, and the Uniswap V4 pools that they graduate to."""
