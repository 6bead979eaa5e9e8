"""How much of a result could be luck."""
