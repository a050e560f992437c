"""Sources that hold the core tables themselves: pond's JSONL copy, and a SQLite file. ``rows`` maps both."""
