"""The companions that answer, behind one protocol."""
