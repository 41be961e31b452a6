"""Finding damage: a SQLite file that is cut short or unsound, and values that do not open."""

import os
from collections import Counter

from sqlalchemy import Connection, LargeBinary, select, type_coerce

from bridge.store.columns import SEALERS, Sealed
from bridge.store.errors import StoreError
from bridge.store.places import Location
from bridge.store.sealing import BrokenSeal
from bridge.store.tables import metadata

NO_TABLES = "it has none of dailiao's tables"
_RESTORE = (
    "Move it away, with any -wal and -shm beside it, and restore a backup with "
    "`dailiao copy-database --from BACKUP`."
)
SEALED_COLUMNS = [
    (column, column.type.purpose)
    for table in metadata.sorted_tables
    for column in table.columns
    if isinstance(column.type, Sealed)
]
_VALUES_PER_FETCH = 1000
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
    """Reads every page and index. Otherwise SQLite notices a bad one only when a query needs it."""
    if connection.exec_driver_sql("PRAGMA integrity_check(1)").scalar() != "ok":
        raise Damaged(location, "some of its pages are unreadable")


def count_broken_seals(connection: Connection) -> Counter[str]:
    """How many values of each purpose do not open. A database cannot notice a bit that flips."""
    sealer, broken = SEALERS[connection.dialect], Counter[str]()
    for column, purpose in SEALED_COLUMNS:
        query = select(type_coerce(column, LargeBinary)).where(column.is_not(None))
        for sealed in connection.scalars(query.execution_options(yield_per=_VALUES_PER_FETCH)):
            try:
                sealer.open(sealed, purpose)
            except BrokenSeal:
                broken[purpose] += 1
    return broken


def is_damage(error: BaseException | None) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT"))
