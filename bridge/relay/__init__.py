"""The way of a message: intake, turns and delivery. docs/architecture.md draws it."""
