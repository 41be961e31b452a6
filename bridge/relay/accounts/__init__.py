"""The Matrix accounts that the bridge holds: running, linking and unlinking them."""
