"""Copying a store, as it was at one moment, into a new one. Either may be of either kind.

Sealed values are copied as they are, so the copy opens with the same secret key. The tables are
read off the database, so a store of an older schema is copied too, and keeps that schema.
"""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from sqlalchemy import Connection, MetaData, Table, func, insert, inspect, select, text
from sqlalchemy.ext.asyncio import AsyncConnection

from bridge.store import schema
from bridge.store.errors import StoreError
from bridge.store.existing import PATIENT, ExistingStore, Progress, explaining
from bridge.store.places import Location
from bridge.store.postgres import postgres_engine
from bridge.store.sqlite import sqlite_builder
from bridge.store.tables import leases, replicas

ROWS_PER_BATCH = 200
_NOT_COPIED = ("alembic_version", replicas.name, leases.name)


async def copy_store(source: ExistingStore, target: Location, progress: Progress) -> int:
    """All of it or nothing, in one transaction. Returns the number of rows."""
    async with source.engine.begin() as reader, _building(target) as writer:
        with explaining(target):
            tables = await writer.run_sync(_create_tables, source.revision)
        counts = {table: await _count(reader, table) for table in tables}
        done, total = 0, sum(counts.values())
        for table, expected in counts.items():
            async with reader.stream(select(table)) as rows:
                async for batch in rows.partitions(ROWS_PER_BATCH):
                    with explaining(target):
                        await writer.execute(insert(table), [row._asdict() for row in batch])
                    done += len(batch)
                    progress(done, total)
            if (found := await _count(writer, table)) != expected:
                raise StoreError(
                    f"The copy of `{table.name}` has {found} rows of {expected}, and was discarded."
                )
            await _carry_numbering(reader, writer, table)
        with explaining(target):
            await writer.commit()
    return total


@asynccontextmanager
async def _building(target: Location) -> AsyncIterator[AsyncConnection]:
    """What is not committed is rolled back."""
    async with AsyncExitStack() as stack:
        with explaining(target):
            if target.url:
                engine = await postgres_engine(target.url, alone=True, settings=PATIENT)
            else:
                engine = sqlite_builder(target.file)
            stack.push_async_callback(engine.dispose)
            connection = await stack.enter_async_context(engine.connect())
        yield connection


def _create_tables(connection: Connection, revision: str) -> list[Table]:
    """Each comes after those that it refers to."""
    if inspect(connection).get_table_names():
        raise StoreError(
            "The database to copy into is not empty. Name a new one, in which no bridge has run. "
            "Nothing was changed."
        )
    schema.migrate(connection, revision)
    created = MetaData()
    created.reflect(connection)
    return [table for table in created.sorted_tables if table.name not in _NOT_COPIED]


async def _count(connection: AsyncConnection, table: Table) -> int:
    return (await connection.execute(select(func.count()).select_from(table))).scalar_one()


async def _carry_numbering(reader: AsyncConnection, writer: AsyncConnection, table: Table) -> None:
    """The highest row may be gone and its number still be named, as a room's is by its turns."""
    column = table.autoincrement_column
    if column is None:
        return
    names = {"table": table.name, "column": column.name}
    if reader.dialect.name == "sqlite":
        query = "SELECT seq FROM sqlite_sequence WHERE name = :table"
    else:
        query = "SELECT pg_sequence_last_value(pg_get_serial_sequence(:table, :column)::regclass)"
    issued = await reader.scalar(text(query), names) or 0
    last = max(issued, await reader.scalar(select(func.max(column))) or 0)
    if not last:
        return
    if writer.dialect.name == "sqlite":
        statements = [
            "DELETE FROM sqlite_sequence WHERE name = :table",
            "INSERT INTO sqlite_sequence (name, seq) VALUES (:table, :last)",
        ]
    else:
        statements = ["SELECT setval(pg_get_serial_sequence(:table, :column), :last)"]
    for statement in statements:
        await writer.execute(text(statement), {**names, "last": last})
