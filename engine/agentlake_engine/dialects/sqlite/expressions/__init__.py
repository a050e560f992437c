"""Expressions: names, operators and subqueries."""
