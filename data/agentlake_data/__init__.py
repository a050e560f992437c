"""Data that agentlake needs at run time."""
