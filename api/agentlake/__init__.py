"""Read-only SQL, search and export over everything AI agents did."""

__version__ = "0.1.0"
