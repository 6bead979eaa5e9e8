"""Running agents forward on paper."""
