"""Writes the files of a store."""
