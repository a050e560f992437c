"""Runs tasks in warm worker processes, within limits of time, memory, disk and concurrency."""
