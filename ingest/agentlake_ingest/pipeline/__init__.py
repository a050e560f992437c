"""Turns the copies of each changed session into rows of the core tables."""
