"""One of SQLite's transactions, and the transactions of ours that are its members.

A write is put off until something needs it, and then runs in aiosqlite's thread. A read stays on
the event loop: it takes less time than the trip, and under a write-ahead log it waits for no lock.
"""

import asyncio
import sqlite3
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from bridge.store.compiling import Compiled
from bridge.store.executor import NO_VALUES, Rows, Statement, Values, Write

Outcome = tuple[list[Any], int]
"""The rows found, and how many were changed."""


class Command(NamedTuple):
    sql: str
    values: Sequence[object] = ()
    member: "Member | None" = None


class Batch:
    def __init__(
        self, sqlite: sqlite3.Connection, in_thread: Callable[..., Awaitable[Any]]
    ) -> None:
        self._sqlite, self._in_thread = sqlite, in_thread
        self.put_off: list[Command] = []
        self.has_writes = False
        self.is_closed = False
        """It takes no more members."""
        self.failure: tuple[Exception, Member | None] | None = None
        self.is_over = asyncio.Event()
        sqlite.execute("BEGIN")

    async def commit(self) -> None:
        self.put_off.append(Command("COMMIT"))
        await self.flush()
        self.is_over.set()

    async def flush(self) -> Outcome:
        commands, self.put_off = self.put_off, []
        outcome: Outcome = await self._in_thread(self.execute, commands)
        return outcome

    def execute(self, commands: Sequence[Command]) -> Outcome:
        """The last one's outcome. A failure is only recorded, since it concerns every member."""
        outcome: Outcome = [], 0
        for command in commands:
            if self.failure:
                break
            try:
                cursor = self._sqlite.execute(command.sql, command.values)
                outcome = cursor.fetchall(), cursor.rowcount
            except Exception as error:
                with suppress(sqlite3.Error):
                    self._sqlite.rollback()
                self.failure = error, command.member
        return outcome


class Member:
    """An `Executor`."""

    is_sqlite = True

    def __init__(
        self, batch: Batch, compile: Callable[[Statement, tuple[str, ...]], Compiled]
    ) -> None:
        self._batch, self._compile = batch, compile
        self._writes: list[Command] = []
        self._has_savepoint = self._has_ended = False
        self.is_last = False

    async def run(self, statement: Statement, values: Values = NO_VALUES) -> Rows:
        batch, compiled = self._batch, self._compile(statement, tuple(values))
        command = self._command(compiled, values)
        if statement.is_dml or self._writes or batch.put_off:
            if not self._has_savepoint:
                batch.put_off.append(Command("SAVEPOINT member"))
                batch.has_writes = self._has_savepoint = True
            batch.put_off += [*self._writes, command]
            self._writes.clear()
            outcome = await batch.flush()
        else:
            outcome = batch.execute([command])
        self.raise_if_failed()
        return compiled.rows(*outcome)

    async def write(self, statement: Write, *rows: Values) -> None:
        self._writes += [self._command(self._compile(statement, tuple(row)), row) for row in rows]

    def go_last(self) -> None:
        self.is_last = True

    def end(self, *, is_kept: bool) -> None:
        """What it puts off makes the next member wait behind a trip that was left unfinished."""
        self._has_ended = True
        if is_kept and self._writes:
            self._batch.put_off += self._writes
            self._batch.has_writes = True
        if self._has_savepoint:
            undoing = [] if is_kept else [Command("ROLLBACK TO member")]
            self._batch.put_off += [*undoing, Command("RELEASE member")]

    def raise_if_failed(self) -> None:
        """To the other members, one member's mistake is an outage: they need only try again."""
        if self._batch.failure:
            error, culprit = self._batch.failure
            if culprit is self or isinstance(error, sqlite3.OperationalError):
                raise error
            raise sqlite3.OperationalError("its batch has failed") from error

    def _command(self, compiled: Compiled, values: Values) -> Command:
        if self._has_ended:
            raise sqlite3.ProgrammingError("the transaction has ended")
        return Command(*compiled.bind(values), self)
