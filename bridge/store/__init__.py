"""All that knows SQL. The same queries serve SQLite and PostgreSQL."""

from bridge.store.database import Database, Transaction
from bridge.store.errors import StoreError, StoreUnavailable
from bridge.store.opening import open_database

__all__ = ["Database", "StoreError", "StoreUnavailable", "Transaction", "open_database"]
