import asyncio
import sqlite3
import stat
import sys
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import create_engine

from bridge.core.conversations import Owner
from bridge.store import StoreError, open_database
from bridge.store.opening import DATABASE_FILE, KEY_FILE
from bridge.store.tables import metadata

OWNER = Owner("@a:hs", "pouchy", "pchy_canary")
KEY = "k" * 32
SECOND_PROCESS = """
import asyncio, pathlib, sys
from bridge.store import open_database

asyncio.run(open_database(pathlib.Path(sys.argv[1])).__aenter__())
"""


async def fill(directory, secret_key=None):
    async with open_database(directory, secret_key=secret_key) as store, store.transaction() as tx:
        await tx.owners.enrol(OWNER)


async def read_owner(directory, secret_key=None):
    async with open_database(directory, secret_key=secret_key) as store, store.transaction() as tx:
        return await tx.owners.get(OWNER.id)


def contents(directory):
    return {file.name: file.read_bytes() for file in directory.iterdir()}


def execute(file, statement):
    with closing(sqlite3.connect(file)) as connection, connection:
        return connection.execute(statement).fetchall()


async def assert_refused_unchanged(directory, complaint, secret_key=None):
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


@pytest.mark.parametrize("secret_key", [None, KEY])
async def test_a_store_reopens_under_its_key(tmp_path, secret_key):
    await fill(tmp_path, secret_key)
    assert await read_owner(tmp_path, secret_key) == OWNER


async def test_a_generated_key_can_move_into_the_config(tmp_path):
    await fill(tmp_path)
    key = (tmp_path / KEY_FILE).read_text().strip()
    (tmp_path / KEY_FILE).unlink()
    assert await read_owner(tmp_path, key) == OWNER


async def test_the_files_are_for_their_user_alone(tmp_path):
    data = tmp_path / "data"
    await fill(data)
    paths = (data, data / DATABASE_FILE, data / KEY_FILE)
    assert [stat.S_IMODE(path.stat().st_mode) for path in paths] == [0o700, 0o600, 0o600]


async def test_a_wrong_key_is_refused(tmp_path):
    await fill(tmp_path, KEY)
    await assert_refused_unchanged(tmp_path, "not the one that sealed", secret_key="x" * 32)


async def test_a_missing_key_file_is_refused_and_not_replaced(tmp_path):
    await fill(tmp_path)
    (tmp_path / KEY_FILE).unlink()
    await assert_refused_unchanged(tmp_path, "secret_key is missing")


async def test_a_newer_schema_is_refused(tmp_path):
    await fill(tmp_path)
    execute(tmp_path / DATABASE_FILE, "UPDATE alembic_version SET version_num = '9999'")
    await assert_refused_unchanged(tmp_path, "schema 9999, from a newer dailiao")


async def test_a_file_that_is_no_database_is_refused(tmp_path):
    await fill(tmp_path)
    (tmp_path / DATABASE_FILE).write_text("not a database\n" * 100)
    await assert_refused_unchanged(tmp_path, "Cannot open the store")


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
