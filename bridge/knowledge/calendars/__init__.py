"""An owner's calendar: its address, its busy times, and the file for a meeting."""
