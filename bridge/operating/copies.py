"""Backing the store up, restoring a backup, and moving the store to PostgreSQL.

A backup is restored by way of a staged copy, so the store appears only once it is fit to serve:

    backup ─► staged SQLite file ─► migrated, and sealed under today's key ─► the store
"""

import os
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from bridge.config import Config
from bridge.core.clock import system_clock
from bridge.operating import Refusal, files
from bridge.operating.retired import read_retired, retired_keys
from bridge.store import disk, markers, open_database
from bridge.store.copying import copy_store
from bridge.store.existing import (
    STOP_FIRST,
    Access,
    ExistingStore,
    Progress,
    explaining,
    open_existing,
)
from bridge.store.keyring import WrongKey
from bridge.store.places import DATABASE_FILE, Location, SecretKey, location_of, secret_key_of
from bridge.store.rekeying import Rekeying
from bridge.store.sqlite import sole_use_of


async def back_up(config: Config, file: Path, progress: Progress) -> int:
    """Returns the number of rows."""
    async with open_existing(location_of(config), Access.READ) as store:
        await store.unlock(secret_key_of(config))  # A backup that no key opens is none.
        _refuse_to_overwrite(file, "Name a new file.")
        return await _copy_into_file(store, file, progress)


async def copy_database(
    config: Config, backup: Path | None, old_key_file: Path | None, progress: Progress
) -> int:
    """Fill the store that the config names, from a backup or else from the file in data_dir.

    Returns the number of rows.
    """
    target, key = location_of(config), secret_key_of(config)
    with ExitStack() as stack:
        source = Location(backup or target.file)
        _lock_source(stack, source)
        if backup:
            async with open_existing(source, Access.READ) as store:
                old_key = await _key_that_opens(store, config, old_key_file)
                staged = _prepare_target(stack, target)
                rows = await _copy_into_file(store, staged.file, progress)
            await _ready_restored_store(staged, old_key, key, progress)
            source = staged
        elif markers.is_in_postgresql(target):
            raise Refusal(
                f"The store has been moved to PostgreSQL, and {source} lacks all that has happened "
                "since. To use it all the same, restore it as a backup, with --from."
            )
        if target.url:
            async with open_existing(source, Access.READ) as store:
                await store.unlock(key)
                rows = await copy_store(store, target, progress)
        else:
            files.move(source.file, target.file)
        markers.record(target)
    return rows


async def _ready_restored_store(
    staged: Location, old_key: SecretKey, key: SecretKey, progress: Progress
) -> None:
    """All that is done for a restore, and not for a move. No bridge can see the copy yet."""
    async with open_database(staged, old_key) as database, database.transaction() as tx:
        await tx.generation.note_restore(system_clock())  # Opening it has migrated it.
    if old_key.read() != key.read():
        async with (
            open_existing(staged, Access.ALONE) as store,
            store.engine.connect() as connection,
        ):
            rekeying = Rekeying(connection)
            await rekeying.switch(old_key.read(), key.read())
            await rekeying.reseal(key.read(), progress)


async def _key_that_opens(
    backup: ExistingStore, config: Config, old_key_file: Path | None
) -> SecretKey:
    # The second reading drops what an editor has added, such as a carriage return.
    named = [read_retired(old_key_file), SecretKey(None, old_key_file)] if old_key_file else []
    for key in (secret_key_of(config), *named, *retired_keys([config.sources.config.parent])):
        try:
            await backup.unlock(key)
        except WrongKey:
            continue
        return key
    raise Refusal(
        f"The secret key is not the one that sealed {backup.location}. If it has been rotated "
        "since, name the retired key's file with --old-key-file. Nothing was changed."
    )


def _lock_source(stack: ExitStack, source: Location) -> None:
    with explaining(source):
        if not source.file.is_file():
            raise Refusal(f"There is no file {source}. Name the SQLite file with --from.")
        # A backup has no lock beside it, and may be where none can be made.
        file = source.file.resolve()
        if file.name == DATABASE_FILE and file.with_suffix(".lock").exists():
            stack.enter_context(sole_use_of(file, STOP_FIRST))


def _prepare_target(stack: ExitStack, target: Location) -> Location:
    """Returns where to stage the copy: on the store's own disk, so that a rename finishes it."""
    if not target.url:
        mend = "Stop the bridge, and move that file away with any -wal and -shm beside it."
        _refuse_to_overwrite(target.file, mend)
    data_dir = target.file.parent
    with files.writing(data_dir):
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not target.url:
            stack.enter_context(sole_use_of(target.file, STOP_FIRST))
        folder = stack.enter_context(TemporaryDirectory(dir=data_dir, prefix=".restoring."))
    return Location(Path(folder) / DATABASE_FILE)


def _refuse_to_overwrite(file: Path, mend: str) -> None:
    # SQLite would play a log that another database has left into the new one.
    for path in (file, Path(f"{file}-wal")):
        if os.path.lexists(path):
            raise Refusal(f"{path} exists already. {mend}")


async def _copy_into_file(store: ExistingStore, file: Path, progress: Progress) -> int:
    # The copying is outside `writing`, which would blame a lost connection on the file.
    with ExitStack() as stack:
        with files.writing(file):
            temporary = stack.enter_context(disk.atomic_write(file))
        rows = await copy_store(store, Location(temporary), progress)
        with files.writing(file):
            stack.close()
    return rows
