"""Trying the store, and reading from it what the other probes need."""

import os
from dataclasses import dataclass, field

from bridge.config import Config
from bridge.core.devices import Device
from bridge.core.vault import Vault
from bridge.operating.check.findings import Finding, failed, note, ok
from bridge.store import StoreError, StoreUnavailable
from bridge.store.existing import Access, ExistingStore, NoStore, open_existing
from bridge.store.opening import require_first_start
from bridge.store.places import location_of, secret_key_of


@dataclass(slots=True)
class StoredBot:
    is_known: bool = False
    """False if the store could not be read."""
    has_store: bool = True
    device: Device | None = None
    vault: Vault = field(default_factory=Vault)
    has_synced: bool = False


async def try_database(config: Config, bot: StoredBot) -> Finding:
    """Fills in `bot`."""
    try:
        finding = await _open(config, bot)
    except (StoreError, StoreUnavailable) as error:
        return failed(str(error).removesuffix(" Nothing was changed."))
    return _try_rights(config) or finding


async def try_integrity(config: Config) -> Finding | None:
    """Reads the whole store, so it has no deadline. None if all is sound."""
    try:
        async with open_existing(location_of(config), Access.READ) as store:
            await store.require_sound()
            await store.unlock(secret_key_of(config))
            broken = await store.count_broken_seals() if store.is_up_to_date else None
    except NoStore:
        return None
    except (StoreError, StoreUnavailable) as error:
        return failed(str(error))
    if not broken:
        return None
    counts = ", ".join(f"{purpose}: {count}" for purpose, count in broken.items())
    return failed(
        f"The store has damaged values ({counts}). Check its disk, and restore a backup with "
        "`dailiao copy-database --from BACKUP`."
    )


async def _open(config: Config, bot: StoredBot) -> Finding:
    location = location_of(config)
    try:
        async with open_existing(location, Access.READ) as store:
            return await _read(config, store, bot)
    except NoStore:
        require_first_start(location, secret_key_of(config))
        bot.is_known, bot.has_store = True, False
        place = location if location.url else location.file.absolute()
        return ok(f"No store was found in {place}. The first run creates it.")


async def _read(config: Config, store: ExistingStore, bot: StoredBot) -> Finding:
    key = secret_key_of(config)
    is_rotating = await store.unlock(key)
    opens = f"The secret key opens the store in {location_of(config)}"
    if not store.is_up_to_date:
        return note(f"{opens}. The next run migrates it, so run `dailiao backup` first.")
    user = config.matrix.user_id
    async with store.reading() as tx:
        bot.device, bot.vault = await tx.accounts.device(user), await tx.accounts.vault(user)
        bot.has_synced = await tx.accounts.trust(user) is not None
    bot.is_known = True
    if is_rotating:
        return failed(f"{opens}, but its rotation is unfinished. Run `dailiao rotate-key` again.")
    if key.lies_with(store.location):
        return note(
            f"{opens}, and lies with it, in {key.file}. Move the config and the key out of "
            "data_dir (in the image, to /config), and run `dailiao rotate-key`."
        )
    return ok(f"{opens}.")


def _try_rights(config: Config) -> Finding | None:
    if config.database:
        return None
    directory = config.data_dir.absolute()
    nearest = next(each for each in (directory, *directory.parents) if os.path.lexists(each))
    if not nearest.is_dir():
        return failed(f"{nearest} is not a directory. Change data_dir.")
    for path in filter(os.path.lexists, (nearest, location_of(config).file)):
        if not os.access(path, os.W_OK):
            return failed(f"This user may not write to {path}. Mend its rights, or data_dir.")
    return None
