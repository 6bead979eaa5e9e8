"""The data in a workspace, and uploads that add to it."""
