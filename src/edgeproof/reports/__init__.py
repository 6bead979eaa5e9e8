"""Results as reports. `views` makes blocks from a result, `render` lays them out, and `saving` writes the files."""
