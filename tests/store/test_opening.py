import asyncio
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import create_engine

from bridge.core.conversations import Owner
from bridge.store import StoreError
from bridge.store.places import DATABASE_FILE
from bridge.store.tables import metadata
from tests.support.store import KEY, open_store

OWNER = Owner("@a:hs", "pouchy", "pchy_canary")
SECOND_PROCESS = """
import asyncio, pathlib, sys
from tests.support.store import open_store

asyncio.run(open_store(pathlib.Path(sys.argv[1])).__aenter__())
"""


async def fill(directory, secret_key=KEY):
    async with open_store(directory, secret_key=secret_key) as store, store.transaction() as tx:
        await tx.owners.enrol(OWNER)


async def read_owner(directory, secret_key=KEY):
    async with open_store(directory, secret_key=secret_key) as store, store.transaction() as tx:
        return await tx.owners.get(OWNER.id)


def contents(directory):
    return {file.name: file.read_bytes() for file in directory.iterdir()}


def execute(file, statement):
    with closing(sqlite3.connect(file)) as connection, connection:
        return connection.execute(statement).fetchall()


async def assert_refused_unchanged(directory, complaint, secret_key=KEY):
    before = contents(directory)
    with pytest.raises(StoreError, match=complaint):
        await read_owner(directory, secret_key)
    assert contents(directory) == before


async def test_the_migrations_build_the_declared_tables(tmp_path):
    await fill(tmp_path)
    engine = create_engine(f"sqlite:///{tmp_path / DATABASE_FILE}")
    with engine.connect() as connection:
        differences = compare_metadata(MigrationContext.configure(connection), metadata)
    engine.dispose()
    assert differences == []


async def test_the_migrations_build_the_declared_partial_indexes(tmp_path):
    """Alembic's comparison overlooks an index's condition."""
    await fill(tmp_path)
    engine = create_engine(f"sqlite:///{tmp_path / 'declared.db'}")
    metadata.create_all(engine)
    engine.dispose()
    indexes = "SELECT sql FROM sqlite_master WHERE sql LIKE 'CREATE%INDEX%' ORDER BY name"
    assert execute(tmp_path / DATABASE_FILE, indexes) == execute(tmp_path / "declared.db", indexes)


async def test_a_store_reopens_under_its_key(tmp_path):
    await fill(tmp_path)
    assert await read_owner(tmp_path) == OWNER


async def test_a_wrong_key_is_refused(tmp_path):
    await fill(tmp_path, KEY)
    await assert_refused_unchanged(tmp_path, "not the one that sealed", secret_key="x" * 32)


async def test_a_newer_schema_is_refused(tmp_path):
    await fill(tmp_path)
    execute(tmp_path / DATABASE_FILE, "UPDATE alembic_version SET version_num = '9999'")
    await assert_refused_unchanged(tmp_path, "schema 9999, from a newer dailiao")


@pytest.mark.parametrize("url", [None])
async def test_a_second_process_is_refused(database, tmp_path):
    before = contents(tmp_path)
    second = await asyncio.create_subprocess_exec(
        *(sys.executable, "-c", SECOND_PROCESS, tmp_path),
        cwd=Path(__file__).parents[2],
        stderr=asyncio.subprocess.PIPE,
    )
    _, complaint = await asyncio.wait_for(second.communicate(), 60)
    assert b"StoreError: Another dailiao is already running" in complaint
    assert contents(tmp_path) == before
