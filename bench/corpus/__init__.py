"""Seeded data: the same seed and size always give the same bytes."""
