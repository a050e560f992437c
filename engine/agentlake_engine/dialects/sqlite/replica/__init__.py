"""SQLite itself, holding no data: it judges a statement, plans it, and describes the source."""
