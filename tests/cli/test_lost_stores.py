"""Neither an empty store nor a stale one is ever served in place of the real one."""

import os
import re
import shutil
from pathlib import Path

import pytest

from bridge.store import StoreError, keyring
from tests.cli.rig import add_room, contents, dailiao, fill

STORE, LOG = Path("data/dailiao.db"), Path("data/dailiao.db-wal")
MARKERS = (Path("data/dailiao.store"), Path("config.yaml.store"))
RESTORE = "dailiao copy-database --from BACKUP"
TABLES = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
PAGE = 4096


def refusal(rig):
    """What a start says. `check` says so too, and neither changes anything."""
    before = rig.files()
    with pytest.raises(StoreError) as raised:
        rig.contents()
    assert str(raised.value).partition(".")[0] in dailiao("check", status=1)
    assert rig.files() == before
    return str(raised.value)


def forget_where_it_is():
    """As in a data_dir that version 0.1 has left."""
    for marker in MARKERS:
        marker.unlink()


def delete_what_is_named(said):
    for file in re.search(r"delete (.*)\. Nothing", said)[1].split(" and "):
        Path(file).unlink()


@pytest.mark.parametrize("size", [0, 1, 100, PAGE, 10 * PAGE + 7, -PAGE, -512, -1])
def test_a_file_that_is_cut_short_is_refused(rig, size):
    rig.fill()
    forget_where_it_is()
    os.truncate(STORE, size % STORE.stat().st_size)
    assert RESTORE in refusal(rig)


@pytest.mark.parametrize("filling", [b"\0", b"not a database\n"])
def test_so_is_one_that_is_overwritten(rig, filling):
    rig.fill()
    STORE.write_bytes(filling * STORE.stat().st_size)
    assert RESTORE in refusal(rig)


def test_check_reads_every_page(rig):
    rig.fill()
    with STORE.open("r+b") as file:
        file.seek(-PAGE, os.SEEK_END)
        file.write(bytes(PAGE))
    assert RESTORE in dailiao("check", status=1)


def test_a_short_file_opens_only_if_its_log_holds_the_rest(rig):
    rig.contents()
    empty = STORE.stat().st_size
    with rig.running() as bridge:
        bridge(fill)
        log, before = LOG.read_bytes(), bridge(contents)
    whole = STORE.read_bytes()
    assert len(whole) > empty

    STORE.write_bytes(whole[:empty])  # As after a crash while the log was being copied in.
    LOG.write_bytes(log)
    assert rig.contents() == before

    STORE.write_bytes(whole[: empty // 2])
    LOG.write_bytes(log)
    with pytest.raises(StoreError, match=RESTORE):
        rig.contents()


def test_the_log_beside_an_emptied_file_is_kept(rig):
    with rig.fill().running() as bridge:
        bridge(add_room)
        log = LOG.read_bytes()
    LOG.write_bytes(log)
    os.truncate(STORE, 0)
    assert "it has 0 bytes" in refusal(rig)
    assert "it has 0 bytes" in dailiao("backup", status=2)
    assert LOG.read_bytes() == log


@pytest.mark.parametrize("loss", ["the file", "the file of version 0.1", "data_dir"])
def test_a_missing_store_is_refused_until_it_is_restored_or_given_up(rig, loss):
    before = rig.fill().contents()
    dailiao("backup", "b.db")

    def lose():
        shutil.rmtree("data") if loss == "data_dir" else STORE.unlink()
        if loss == "the file of version 0.1":
            forget_where_it_is()

    lose()
    assert RESTORE in refusal(rig)
    dailiao("copy-database", "--from", "b.db")
    rig.assert_restored(before)

    lose()
    delete_what_is_named(refusal(rig))
    assert rig.contents()["owners"] == set()


def test_a_relative_data_dir_is_not_begun_again_in_another_directory(rig, monkeypatch):
    rig.configure(data_dir="data")
    rig.fill()
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    with pytest.raises(StoreError, match="it is gone"):
        rig.contents()


def test_a_mistyped_data_dir_is_refused_until_the_store_is_given_up(rig):
    rig.fill().configure(data_dir="daat")
    said = refusal(rig)
    assert f"{STORE.parent.resolve()}. Set data_dir to that again" in said

    delete_what_is_named(said)
    assert rig.contents()["owners"] == set()


def test_a_data_dir_that_was_moved_opens_in_its_new_place(rig):
    before = rig.fill().contents()
    STORE.parent.rename("moved")
    rig.configure(data_dir="moved")
    assert rig.contents() == before


def test_a_first_start_that_is_cut_off_leaves_no_trace_of_a_store(rig):
    rig.configure(secret_key=None)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(keyring, "wrap", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            rig.contents()
    assert rig.fill().contents()["owners"]


def test_after_a_move_the_old_file_is_neither_served_nor_copied(rig, postgres):
    rig.fill().configure(database=postgres.new_database())
    dailiao("copy-database")

    rig.configure(database=None)
    assert "`database` is not set. Set it again" in refusal(rig)
    assert "`database` is not set" in dailiao("backup", status=2)

    rig.configure(database=postgres.new_database())
    assert "restore it as a backup" in dailiao("copy-database", status=2)
    assert RESTORE in refusal(rig)


def test_after_the_way_back_postgresql_is_the_stale_one(rig, postgres):
    rig.configure(database=(url := postgres.new_database()))
    before = rig.fill().contents()
    dailiao("backup", "b.db")
    rig.configure(database=None)
    dailiao("copy-database", "--from", "b.db")
    rig.assert_restored(before)

    rig.configure(database=url)
    delete_what_is_named(refusal(rig))
    assert rig.contents() == before


@pytest.mark.parametrize("is_marked", [True, False])
def test_an_empty_postgresql_beside_a_store_stays_empty_for_the_move(rig, postgres, is_marked):
    before = rig.fill().contents()
    if not is_marked:
        forget_where_it_is()
    rig.configure(database=(url := postgres.new_database()))

    assert "Move it there with `dailiao copy-database`" in refusal(rig)

    assert postgres.query(url, TABLES) == []
    dailiao("copy-database")
    assert rig.contents() == before


def test_tables_without_their_rows_are_refused(rig, postgres):
    rig.configure(database=(url := postgres.new_database()))
    rig.contents()
    postgres.query(url, "DELETE FROM keys")
    assert "Restore it again" in refusal(rig)


def test_a_backup_that_is_cut_short_is_not_restored(rig):
    rig.fill()
    dailiao("backup", "b.db")
    STORE.unlink()
    os.truncate("b.db", Path("b.db").stat().st_size - PAGE)
    assert "Use another backup" in dailiao("copy-database", "--from", "b.db", status=2)
    assert not STORE.exists()
