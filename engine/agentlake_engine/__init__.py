"""The store format and the query engine. Nothing in this package opens a source."""
