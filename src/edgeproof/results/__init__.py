"""`Run`, its one builder, and its figures."""
