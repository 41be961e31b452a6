import errno
import os
import re
import shutil
import stat
from pathlib import Path

import pytest
import yaml
from sqlalchemy import text

from bridge.operating import files
from bridge.store import StoreError, keyring, rekeying
from bridge.store.sealing import Sealer, new_data_key
from tests.cli.rig import KEY, add_room, contents, dailiao

NEW = "a-second-secret-key-that-is-long-enough"
SEALED = (
    "SELECT text FROM inbox UNION ALL SELECT record FROM vaults UNION ALL SELECT token FROM owners"
)
FILES_OF_TABLES = (
    "SELECT encode(pg_read_binary_file(pg_relation_filepath(tablename::text)), 'hex') "
    "FROM pg_tables WHERE schemaname = 'public'"
)
BRING = ("rotate-key", "--new-key-file", "new.key")


class PowerCut(BaseException):
    pass


def cut_power(patch, owner, name, call):
    """Just before that call of a function."""
    real, calls = getattr(owner, name), []

    def counted(*arguments, **options):
        calls.append(None)
        if len(calls) == call:
            raise PowerCut
        return real(*arguments, **options)

    patch.setattr(owner, name, counted)


def query(rig, statement):
    async def run(database):
        async with database.engine.begin() as connection:
            result = await connection.execute(text(statement))
            return result.scalars().all() if result.returns_rows else None

    return rig.in_store(run)


def data_keys(rig):
    async def unwrap(database):
        async with database.engine.begin() as connection:
            return await connection.run_sync(
                keyring.unwrap, rig.config.secret_key.get_secret_value()
            )

    return rig.in_store(unwrap)


def test_nothing_of_the_old_keys_opens_the_store_afterwards(filled, postgres):
    before, old_text, old_keys = filled.contents(), filled.file.read_text(), data_keys(filled)
    old_bytes = query(filled, f"{SEALED} UNION ALL SELECT wrapped FROM keys")
    filled.file.chmod(0o640)

    said = dailiao("rotate-key")

    new = filled.config.secret_key.get_secret_value()
    assert filled.file.read_text() == old_text.replace(KEY, new)
    assert stat.S_IMODE(filled.file.stat().st_mode) == 0o640
    assert "Resealed 704 values" in said
    assert new not in said
    assert filled.contents() == before
    [(number, key)] = data_keys(filled).items()
    assert key not in old_keys.values()
    assert {sealed[0] for sealed in query(filled, SEALED)} == {number}
    on_disk = b"".join(filled.files().values())
    if url := filled.keys.get("database"):
        postgres.query(url, "CHECKPOINT")
        on_disk = bytes.fromhex("".join(postgres.query(url, FILES_OF_TABLES)))
        assert query(filled, SEALED)[0] in on_disk
    assert [each for each in old_bytes if each in on_disk] == []
    filled.configure(secret_key=KEY)
    with pytest.raises(StoreError, match="not the one that sealed"):
        filled.contents()


@pytest.mark.parametrize(
    ("owner", "name", "call"),
    [
        (keyring, "wrap", 1),
        (files, "move", 1),
        (rekeying, "_reseal_batch", 1),
        (Sealer, "seal", 300),
        (keyring, "wrap", 2),
    ],
    ids=["before the switch", "before the rename", "after it", "within a batch", "at the end"],
)
@pytest.mark.parametrize("place", ["config", "generated"])
def test_an_interrupted_rotation_is_finished_by_the_next(rig, place, owner, name, call):
    rig.configure(secret_key=KEY if place == "config" else None)
    holder = rig.file if place == "config" else Path("secret_key")
    before, names, old = rig.fill().contents(), set(rig.files()), holder.read_text()
    with pytest.MonkeyPatch.context() as patch:
        cut_power(patch, owner, name, call)
        with pytest.raises(PowerCut):
            dailiao("rotate-key")
    if name == "move":
        with pytest.raises(StoreError, match="was interrupted, run it again"):
            rig.contents()
        rig.configure(language="zh")
    else:
        assert rig.contents() == before

    said = dailiao("rotate-key")

    assert rig.contents() == before
    assert query(rig, "SELECT number FROM keys") == [2]
    assert holder.read_text() != old
    [retired] = set(rig.files()) - names
    assert retired.name in said
    assert retired.read_text().strip() in old
    assert rig.config.language == rig.keys.get("language", "en")


def test_a_key_in_the_environment_is_replaced_by_one_that_the_operator_brings(filled, monkeypatch):
    monkeypatch.setenv("DAILIAO_SECRET_KEY", KEY)
    before = filled.contents()
    assert "--new-key-file" in dailiao("rotate-key", status=2)
    Path("new.key").write_text(f"\ufeff{NEW}\r\n", newline="")
    with pytest.MonkeyPatch.context() as patch:
        cut_power(patch, Sealer, "seal", 300)
        with pytest.raises(PowerCut):
            dailiao(*BRING)
        patch.setenv("DAILIAO_SECRET_KEY", NEW)
        assert "rotation is unfinished" in dailiao("check", status=1)

    said = dailiao(*BRING)

    assert "Finished an earlier rotation, and resealed 500 values" in said
    assert "make the key in new.key the secret_key" in said
    monkeypatch.setenv("DAILIAO_SECRET_KEY", NEW)
    assert filled.contents() == before
    assert "the one in use" in dailiao(*BRING, status=2)


def test_a_key_that_cannot_be_replaced_for_certain_is_left_alone(rig, monkeypatch):
    Path("old.key").write_text(KEY)
    Path("new.key").write_text("short")
    before = rig.fill().contents()
    assert "needs 32 characters" in dailiao(*BRING, status=2)

    def mounted(*_):
        raise OSError(errno.EBUSY, "Device or resource busy")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", mounted)
        assert "--new-key-file" in dailiao("rotate-key", status=2)
    rig.configure(secret_key=None, secret_key_file="old.key")
    assert "--new-key-file" in dailiao("rotate-key", status=2)
    rig.file.write_text(f"{rig.file.read_text()}# secret_key: {KEY}\n")
    assert "--new-key-file" in dailiao("rotate-key", status=2)

    assert rig.contents() == before
    assert query(rig, "SELECT number FROM keys") == [1]


def lose_the_store(rig, postgres):
    shutil.rmtree("data")
    rig.keys = yaml.safe_load(rig.file.read_text())
    rig.configure(database=rig.config.database and postgres.new_database())


def test_a_backup_of_two_rotations_ago_is_restored_under_todays_key(filled, postgres):
    before, old_keys = filled.contents(), data_keys(filled)
    dailiao("backup", "b.db")
    backup = Path("b.db").read_bytes()
    filled.file.chmod(0o644)
    retired = Path(re.search(r"old key is kept in (\S+)\. ", dailiao("rotate-key"))[1])
    assert (retired.read_text(), stat.S_IMODE(retired.stat().st_mode)) == (f"{KEY}\n", 0o600)
    dailiao("rotate-key")
    lose_the_store(filled, postgres)

    dailiao("copy-database", "--from", "b.db")

    filled.assert_restored(before)
    assert set(data_keys(filled).values()).isdisjoint(old_keys.values())
    assert Path("b.db").read_bytes() == backup


@pytest.mark.parametrize(("key", "line_end"), [(KEY, "\r\n"), (f" {KEY}\n", "\n")])
def test_a_retired_key_that_is_kept_elsewhere_is_named(rig, postgres, monkeypatch, key, line_end):
    monkeypatch.setenv("DAILIAO_SECRET_KEY", key)
    before = rig.fill().contents()
    dailiao("backup", "b.db")
    Path("new.key").write_text(NEW)
    dailiao(*BRING)
    monkeypatch.setenv("DAILIAO_SECRET_KEY", NEW)
    [retired] = Path().glob("secret_key.retired-*")
    Path("old.key").write_text(retired.read_text(), newline=line_end)
    retired.unlink()
    lose_the_store(rig, postgres)

    assert "--old-key-file" in dailiao("copy-database", "--from", "b.db", status=2)
    dailiao("copy-database", "--from", "b.db", "--old-key-file", "old.key")

    rig.assert_restored(before)


def test_no_key_is_replaced_that_cannot_be_kept(rig, monkeypatch):
    before = rig.fill().contents()
    Path("new.key").write_text(NEW)
    monkeypatch.setattr("os.access", lambda _path, mode: mode != os.W_OK)
    assert "The old key cannot be kept" in dailiao(*BRING, status=2)
    assert rig.contents() == before


def test_it_is_refused_beside_a_bridge(filled):
    with filled.running() as bridge:
        assert "running" in dailiao("rotate-key", status=2)
        assert bridge(add_room)
    assert filled.config.secret_key.get_secret_value() == KEY


def test_a_bridge_that_was_cut_off_meanwhile_does_not_write_with_the_old_key(rig, postgres):
    rig.configure(database=postgres.new_database())
    with rig.fill().running() as bridge:
        bridge(lambda database: database.engine.dispose())
        dailiao("rotate-key")
        with pytest.raises(StoreError, match="has been rotated"):
            bridge(contents)


def test_a_damaged_value_stops_nothing_and_is_counted(rig):
    query(rig.fill(), "UPDATE inbox SET text = x'01ff' WHERE number = 7")
    said = dailiao("rotate-key")
    assert "Resealed 703 values" in said
    assert "which stay: 1." in said


def test_the_numbers_of_data_keys_go_round():
    assert Sealer({255: new_data_key(), 1: new_data_key()}).seal(b"", "message")[0] == 1
