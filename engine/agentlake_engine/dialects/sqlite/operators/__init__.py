"""Operators on translated values: arithmetic, comparisons and choices."""
