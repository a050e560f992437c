"""Reading SQLite's SQL: tokens, parameters and the tree."""
