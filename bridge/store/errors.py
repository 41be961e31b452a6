"""How the store fails.

StoreError          it cannot be used as it is; the message has the mend
StoreUnavailable    the database is down, busy or full: try again
├── Conflict        two transactions were in each other's way; the database is well
└── Fenced          this replica has lost its lease, and may write nothing more
"""

import sqlite3

from sqlalchemy.exc import DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from bridge.core.failures import PassingFault

OUTAGES = (DBAPIError, sqlite3.Error, PoolTimeout, OSError)
"""What a database that is down, busy or full raises. A time-out is an OSError too."""


class StoreError(Exception):
    pass


class StoreUnavailable(PassingFault):
    pass


class Conflict(StoreUnavailable):
    pass


class Fenced(StoreUnavailable):
    pass


class NotAccepted(ConnectionError):
    """PostgreSQL takes no new connection for now, as when it is starting or full. It says why."""


def cause_of(error: BaseException) -> str:
    """A name for the log. A database's own words may quote what a statement held."""
    cause = error.orig if isinstance(error, DBAPIError) else error
    if isinstance(cause, NotAccepted):
        return str(cause)
    name = getattr(cause, "sqlite_errorname", None) or getattr(cause, "sqlstate", None)
    return name or type(cause).__name__
