"""Portfolio engines: each says what it wants to hold, and one shared book does the rest."""
