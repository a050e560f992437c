"""SQLite's built-in functions, by family."""
