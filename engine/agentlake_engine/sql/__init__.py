"""DuckDB's SQL as text and as a parse tree, and the guard that allows only reading."""
