"""The SQLite catalog, and the indexes derived from it."""
