"""All that knows the Matrix protocol and matrix-nio."""
