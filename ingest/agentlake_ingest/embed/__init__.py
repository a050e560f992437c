"""Embeds what was said, after a snapshot is committed: `sync --embed`."""
