"""Backing the store up, and filling a new store from a SQLite file."""

import os
from contextlib import ExitStack
from pathlib import Path

from bridge.config import Config
from bridge.core.progress import Progress
from bridge.operating.errors import Refusal
from bridge.operating.files import drafting
from bridge.operating.places import location_of, secret_key_of
from bridge.store.copying import copy_store
from bridge.store.engines import sole_use_of
from bridge.store.opening import DATABASE_FILE
from bridge.store.visiting import STOP_FIRST, Access, Location, Visit, explaining, visit


async def back_up(config: Config, file: Path, progress: Progress) -> int:
    """Returns the number of rows."""
    async with visit(location_of(config), Access.READ) as store:
        await store.unlock(secret_key_of(config))  # A backup that no key opens is none.
        _refuse_to_overwrite(file, "Name a new file.")
        return await _copy_into_file(store, file, progress)


async def copy_database(config: Config, file: Path, progress: Progress) -> int:
    """Fill the store that the config names. Returns the number of rows."""
    source, target = Location(file), location_of(config)
    with ExitStack() as locks:
        _hold_off_a_bridge(locks, source)
        async with visit(source, Access.READ) as store:
            await store.unlock(secret_key_of(config))
            if target.url:
                return await copy_store(store, target, progress)
            _claim(locks, target)
            return await _copy_into_file(store, target.file, progress)


def _hold_off_a_bridge(locks: ExitStack, source: Location) -> None:
    with explaining(source):
        if not source.file.is_file():
            raise Refusal(f"There is no file {source}. Name the SQLite file with --from.")
        # A backup has no lock beside it, and may be where none can be made.
        file = source.file.resolve()
        if file.name == DATABASE_FILE and file.with_suffix(".lock").exists():
            locks.enter_context(sole_use_of(file, STOP_FIRST))


def _claim(locks: ExitStack, target: Location) -> None:
    mend = "Stop the bridge, and move that file away with any -wal and -shm beside it."
    _refuse_to_overwrite(target.file, mend)
    with explaining(target):
        target.file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        locks.enter_context(sole_use_of(target.file, STOP_FIRST))


def _refuse_to_overwrite(file: Path, mend: str) -> None:
    # SQLite would play a log that another database has left into the new one.
    for path in (file, Path(f"{file}-wal")):
        if os.path.lexists(path):
            raise Refusal(f"{path} exists already. {mend}")


async def _copy_into_file(store: Visit, file: Path, progress: Progress) -> int:
    with drafting(file) as draft:
        return await copy_store(store, Location(draft), progress)
