"""Column types that read the same on SQLite and PostgreSQL."""

from datetime import UTC, datetime, timedelta
from enum import StrEnum
from weakref import WeakKeyDictionary

import structlog
from sqlalchemy import BigInteger, Dialect, Integer, LargeBinary, Text, TypeDecorator

from bridge.store.sealing import BrokenSeal, Sealer

log = structlog.get_logger()

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)

SEALERS: WeakKeyDictionary[Dialect, Sealer] = WeakKeyDictionary()
"""Each engine has a dialect object of its own, and that is all that a column type is handed."""

# SQLite numbers rows by itself only in a column declared exactly INTEGER.
Serial = BigInteger().with_variant(Integer(), "sqlite")


class Sealed(TypeDecorator[str]):
    """Text that is sealed on its way in, so that no query can forget to.

    A damaged value raises `BrokenSeal`, which stops whoever reads it. A column that one sync reads
    for many people must not do that, and names a harmless value to read instead: `if_damaged`.
    """

    impl = LargeBinary
    cache_ok = True

    def __init__(self, purpose: str, if_damaged: str | None = None) -> None:
        super().__init__()
        self.purpose, self.if_damaged = purpose, if_damaged

    def process_bind_param(self, value: str | None, dialect: Dialect) -> bytes | None:
        if value is None:
            return None
        return SEALERS[dialect].seal(value.encode(errors="replace"), self.purpose)

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> str | None:
        try:
            return None if value is None else SEALERS[dialect].open(value, self.purpose).decode()
        except BrokenSeal:
            if self.if_damaged is None:
                raise
            log.error("a stored value is damaged", what=self.purpose, mend="Run `dailiao check`.")
            return self.if_damaged


class Moment(TypeDecorator[datetime]):
    """Microseconds since 1970."""

    impl = BigInteger
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> int | None:
        return None if value is None else (value - _EPOCH) // _MICROSECOND

    def process_result_value(self, value: int | None, dialect: Dialect) -> datetime | None:
        return None if value is None else _EPOCH + value * _MICROSECOND


class Numbers(TypeDecorator[frozenset[int]]):
    """With spaces between."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: frozenset[int] | None, dialect: Dialect) -> str | None:
        return " ".join(map(str, sorted(value))) if value else None

    def process_result_value(self, value: str | None, dialect: Dialect) -> frozenset[int]:
        return frozenset(map(int, (value or "").split()))


class Word(TypeDecorator[StrEnum]):
    """An enumeration as plain text, so that a new member needs no migration."""

    impl = Text
    cache_ok = True

    def __init__(self, enumeration: type[StrEnum]) -> None:
        super().__init__()
        self.enumeration = enumeration

    def process_bind_param(self, value: StrEnum | None, dialect: Dialect) -> str | None:
        return None if value is None else value.value

    def process_result_value(self, value: str | None, dialect: Dialect) -> StrEnum | None:
        return None if value is None else self.enumeration(value)
