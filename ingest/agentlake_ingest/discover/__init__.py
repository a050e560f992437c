"""Finds what changed in the sources since the last sync."""
