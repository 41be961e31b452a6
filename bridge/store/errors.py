class StoreError(Exception):
    """The store cannot be used as it is. The message says why, and how to mend it."""
