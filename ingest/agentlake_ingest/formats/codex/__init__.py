"""Codex's rollouts: ``files`` finds the session, ``messages`` maps its records, ``outputs`` judges tool results."""
