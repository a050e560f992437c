"""Runs a statement on a Spark Connect server.

DuckDB binds the statement, which settles every name, type and implicit cast. Its logical plan is then written out as
Spark SQL, from a list of the operators and functions that are known to mean the same there. All else is refused.
"""
