"""`dailiao backup` and `dailiao copy-database`."""

import asyncio
import shlex
import shutil
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import create_engine, text

from bridge.operating import copies
from bridge.store import keyring, schema
from bridge.store.sealing import new_data_key
from tests.cli.rig import KEY, add_room, contents, dailiao

TABLES = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
STORE = Path("data/dailiao.db")


def execute(file, statement):
    with closing(sqlite3.connect(file)) as connection, connection:
        return connection.execute(statement).fetchall()


def test_a_backup_beside_a_bridge_is_restored_by_the_command_that_it_names(filled, postgres):
    with filled.running() as bridge:
        said, before = dailiao("backup"), bridge(contents)
    [backup] = Path().glob("dailiao-*")
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600
    assert b"canary" not in backup.read_bytes()
    assert "opens only with the configured secret_key" in said

    shutil.rmtree("data")
    filled.configure(database=filled.config.database and postgres.new_database())
    assert "starts again with !on" in dailiao(*shlex.split(said.splitlines()[-1])[1:])

    filled.assert_restored(before)
    assert filled.in_store(add_room) == 4, "the number of an erased room is not used again"
    assert list(Path().glob("*dailiao-*")) == [backup]


def test_a_backup_is_of_one_moment_and_holds_up_no_writer(filled, postgres):
    before, url = filled.contents(), filled.keys.get("database")

    def erase_meanwhile(_done, _total):
        postgres.query(url, "DELETE FROM inbox") if url else execute(STORE, "DELETE FROM inbox")

    asyncio.run(copies.back_up(filled.config, Path("dailiao.db"), erase_meanwhile))

    assert filled.contents()["inbox"] == set()
    filled.configure(data_dir=".", database=None)
    assert filled.contents() == before


def test_replicas_and_leases_stay_behind(rig):
    rig.fill()
    execute(STORE, "INSERT INTO replicas VALUES ('r', 1, '', 0)")
    execute(STORE, "INSERT INTO leases VALUES ('bot', 'r')")
    dailiao("backup", "b.db")
    assert execute("b.db", "SELECT id FROM replicas UNION SELECT account FROM leases") == []


def test_a_store_of_an_older_schema_is_backed_up_as_it_is(rig):
    STORE.parent.mkdir()
    engine = create_engine(f"sqlite:///{STORE}")
    with engine.begin() as connection:
        schema.migrate(connection, "0001")
        keyring.wrap(connection, KEY, {1: new_data_key()})
        connection.execute(text("INSERT INTO told VALUES ('@a:hs', 'topic', 1)"))
    engine.dispose()

    dailiao("backup", "b.db")

    assert execute("b.db", "SELECT version_num, topic FROM alembic_version, told") == [
        ("0001", "topic")
    ]
    assert "Start the bridge once" in dailiao("owners", "list", status=2)
    assert "The next run migrates it" in dailiao("check", status=1)
    STORE.unlink()
    dailiao("copy-database", "--from", "b.db")
    assert execute(STORE, "SELECT version_num FROM alembic_version") == [(schema.latest(),)]


def test_a_backup_that_is_refused_or_interrupted_leaves_nothing(rig):
    assert "There is no store" in dailiao("backup", status=2)
    before = rig.fill().files()

    def interrupt(_done, _total):
        asyncio.current_task().cancel()

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(copies.back_up(rig.config, Path("b.db"), interrupt))
    assert "exists already" in dailiao("backup", "config.yaml", status=2)
    assert "No such file" in dailiao("backup", "absent/", status=2)
    assert rig.files() == before

    rig.configure(secret_key="x" * 32)
    assert "not the one that sealed" in dailiao("backup", status=2)


def test_a_store_moves_to_postgresql_once_its_bridge_has_stopped(rig, postgres):
    before = rig.fill().contents()
    assert "Set `database`" in dailiao("copy-database", status=2)
    with rig.running():
        rig.configure(database=(url := postgres.new_database()))
        assert "already running" in dailiao("copy-database", status=2)
    assert postgres.query(url, TABLES) == []

    assert "Copied 708 rows" in dailiao("copy-database")

    assert rig.contents() == before
    assert rig.in_store(add_room) == 4
    assert postgres.query(url, "SELECT nextval('inbox_number_seq')") == ["451"]
    assert "not empty" in dailiao("copy-database", "--from", STORE, status=2)


def test_a_copy_that_fails_midway_leaves_the_target_empty(rig, postgres):
    rig.fill().configure(database=(url := postgres.new_database()))
    execute(STORE, "UPDATE inbox SET sender = 'a' || char(0) WHERE number = 450")
    assert "PostgreSQL failed" in dailiao("copy-database", status=1)
    assert postgres.query(url, TABLES) == []


def test_a_restore_overwrites_no_store_and_meets_no_stale_log(rig):
    rig.fill()
    dailiao("backup", "b.db")
    assert "dailiao.db exists already" in dailiao("copy-database", "--from", "b.db", status=2)
    STORE.rename("data/dailiao.db-wal")
    assert "dailiao.db-wal exists already" in dailiao("copy-database", "--from", "b.db", status=2)
    assert "no file" in dailiao("copy-database", "--from", "absent.db", status=2)
    assert "is not a store" in dailiao("copy-database", "--from", "config.yaml", status=2)


def test_a_restore_that_is_interrupted_leaves_no_store(rig, monkeypatch):
    rig.fill()
    dailiao("backup", "b.db")
    STORE.unlink()
    before = rig.files()

    async def interrupt(*_):
        raise asyncio.CancelledError

    monkeypatch.setattr(copies, "_ready_restored_store", interrupt)
    dailiao("copy-database", "--from", "b.db", status=130)
    assert rig.files() == before


def test_a_store_that_was_renamed_in_place_is_restored(rig):
    before = rig.fill().contents()
    dailiao("copy-database", "--from", STORE.rename("data/dailiao.bak"))
    rig.assert_restored(before)


def test_long_work_shows_its_progress(rig, monkeypatch):
    rig.fill()
    monkeypatch.setattr("bridge.cli.store.SECONDS_BETWEEN_LINES", 0)
    assert "Backing up: 708 of 708" in dailiao("backup", "in a log.db")
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    assert "708/708" in dailiao("backup", "on a terminal.db")
