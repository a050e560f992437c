"""Reads sources and writes them into a store."""
