"""Runs a plan on a locked DuckDB, and gives its rows in each format."""
