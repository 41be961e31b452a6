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
_PAGE_SIZE, _PAGE_COUNT = slice(16, 18), slice(28, 32)  # Fields of SQLite's header.


class Damaged(StoreError):
    def __init__(self, location: Location, sign: str) -> None:
        mend = _RESTORE if location.config_file else "Use another backup."
        super().__init__(f"{location} is not a store, or is damaged ({sign}). {mend}")


def refuse_if_cut(location: Location) -> bool:
    """True if it is short but its log may hold the rest, as after a crash or a full disk.

    Call it before SQLite opens the file: SQLite takes an empty one for a new database, and
    deletes its log.
    """
    with location.file.open("rb") as file:
        header, size = file.read(_SMALLEST_PAGE), file.seek(0, os.SEEK_END)
    if size < _SMALLEST_PAGE:
        raise Damaged(location, f"it has {size} bytes")
    if size >= int.from_bytes(header[_PAGE_SIZE]) * int.from_bytes(header[_PAGE_COUNT]):
        return False
    if not os.path.lexists(f"{location.file}-wal"):
        raise Damaged(location, "it is shorter than its header says")
    return True


def refuse_if_unsound(connection: Connection, location: Location) -> None:
    """Reads every page. Otherwise SQLite notices a missing one only when a query needs it."""
    if connection.exec_driver_sql("PRAGMA quick_check(1)").scalar() != "ok":
        raise Damaged(location, "some of its pages are unreadable")


def is_damage(error: BaseException | None) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT"))
