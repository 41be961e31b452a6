"""Refusing a SQLite file that is cut short or damaged."""

import os

from sqlalchemy import Connection

from bridge.store.errors import StoreError
from bridge.store.places import Location

NO_TABLES = "it has none of dailiao's tables"
_RESTORE = (
    "Move it away, with any -wal and -shm beside it, and restore a backup with "
    "`dailiao copy-database --from BACKUP`."
)
_SMALLEST_PAGE = 512


class Damaged(StoreError):
    def __init__(self, location: Location, sign: str) -> None:
        mend = _RESTORE if location.config_file else "Use another backup."
        super().__init__(f"{location} is not a store, or is damaged ({sign}). {mend}")


def refuse_if_cut(location: Location) -> None:
    """Comes before SQLite, which takes an empty file for a new database and deletes its log."""
    size, has_log = location.file.stat().st_size, os.path.lexists(f"{location.file}-wal")
    # A full disk can leave a part of a page, whose whole is then in the log.
    if size < _SMALLEST_PAGE or (size % _SMALLEST_PAGE and not has_log):
        raise Damaged(location, f"it has {size:,} bytes")


def refuse_if_unsound(connection: Connection, location: Location) -> None:
    """Reads every page. Otherwise SQLite notices a missing one only when a query needs it."""
    if connection.exec_driver_sql("PRAGMA quick_check(1)").scalar() != "ok":
        raise Damaged(location, "some of its pages are unreadable")


def is_damage(error: BaseException | None) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT"))
