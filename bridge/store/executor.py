"""What the queries need of a transaction, and the plain way to give it: through SQLAlchemy."""

from collections.abc import Iterable, Mapping
from typing import Any, Protocol

from sqlalchemy import Delete, Insert, Select, Update
from sqlalchemy.ext.asyncio import AsyncConnection

Write = Insert | Update | Delete
Statement = Select[*tuple[Any, ...]] | Write
Values = Mapping[str, object]
NO_VALUES: Values = {}


class Rows(list[Any]):
    """Named tuples. `rowcount` is how many rows a write has changed."""

    def __init__(self, rows: Iterable[Any], rowcount: int) -> None:
        super().__init__(rows)
        self.rowcount = rowcount

    def first(self) -> Any:
        return self[0] if self else None

    def scalar(self) -> Any:
        return self[0][0] if self else None

    def scalars(self) -> list[Any]:
        return [row[0] for row in self]


class Executor(Protocol):
    @property
    def is_sqlite(self) -> bool: ...

    async def run(self, statement: Statement, values: Values = ...) -> Rows: ...

    async def write(self, statement: Write, *rows: Values) -> None:
        """Once for each row. It may be put off, and so fail, until the next `run` or the commit."""

    def go_last(self) -> None:
        """No other transaction runs before this one returns, so what it has read is still so."""


class PlainExecutor:
    def __init__(self, connection: AsyncConnection) -> None:
        self._connection = connection
        self.is_sqlite = connection.dialect.name == "sqlite"

    async def run(self, statement: Statement, values: Values = NO_VALUES) -> Rows:
        result = await self._connection.execute(statement, values)
        return Rows(result if result.returns_rows else (), result.rowcount)

    async def write(self, statement: Write, *rows: Values) -> None:
        if rows:
            await self._connection.execute(statement, rows)

    def go_last(self) -> None:
        """Each does, since it commits alone."""
