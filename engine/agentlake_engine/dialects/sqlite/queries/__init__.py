"""Queries: tables, joins, groups, compounds and the order of their rows."""
