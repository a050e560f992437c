"""Copies a snapshot to a folder or an object store, for others to read."""
