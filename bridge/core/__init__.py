"""Ids, values and decision rules. Nothing here does I/O, and time is always an argument."""
