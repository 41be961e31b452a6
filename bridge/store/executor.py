"""What the queries need of a transaction, whichever database runs it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import CursorResult, Delete, Insert, Select, Update
from sqlalchemy.exc import DBAPIError, InvalidRequestError
from sqlalchemy.ext.asyncio import AsyncConnection

Write = Insert | Update | Delete
Statement = Select[*tuple[Any, ...]] | Write
Values = Mapping[str, object]
Parameters = Values | Sequence[Values]
Result = CursorResult[*tuple[Any, ...]]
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


class Executor(ABC):
    is_sqlite = True
    _is_over = False

    async def run(self, statement: Statement, values: Parameters = NO_VALUES) -> Rows:
        self.require_open()
        try:
            result = await self._execute(statement, values)
        except DBAPIError:
            self.end()  # PostgreSQL gives up the whole transaction, so SQLite must too.
            raise
        return Rows(result.all() if result.returns_rows else (), result.rowcount)

    async def write(self, statement: Write, *rows: Values) -> None:
        """Runs the statement once for each row."""
        if rows:
            await self.run(statement, rows)

    async def lock(self, *statements: str) -> None:  # noqa: B027
        """Takes locks, given in PostgreSQL's SQL. A transaction on SQLite holds the whole file."""

    def require_open(self) -> None:
        if self._is_over:
            raise InvalidRequestError("the transaction has ended")

    def end(self) -> None:
        self._is_over = True

    @abstractmethod
    async def _execute(self, statement: Statement, values: Parameters) -> Result: ...


class PlainExecutor(Executor):
    """Runs in a transaction that its caller has begun, and that needs no lock."""

    def __init__(self, connection: AsyncConnection) -> None:
        self._connection = connection
        self.is_sqlite = connection.dialect.name == "sqlite"

    async def _execute(self, statement: Statement, values: Parameters) -> Result:
        return await self._connection.execute(statement, values)
