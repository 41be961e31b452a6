"""Trying the store, and reading from it what the other probes need."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from bridge.config import Config
from bridge.core.devices import Device
from bridge.core.vault import Vault
from bridge.operating.check.findings import Finding, failed, note, ok
from bridge.operating.places import location_of, secret_key_of
from bridge.store import StoreError, StoreUnavailable
from bridge.store.visiting import Access, NoStore, Visit, visit


@dataclass(slots=True)
class StoredBot:
    is_known: bool = False
    """False if the store could not be read."""
    device: Device | None = None
    vault: Vault = field(default_factory=Vault)
    has_synced: bool = False


async def try_database(config: Config, bot: StoredBot) -> Finding:
    """Fills in `bot`."""
    location = location_of(config)
    try:
        async with visit(location, Access.READ) as store:
            finding = await _read(config, store, bot)
    except NoStore:
        bot.is_known, finding = True, ok(f"The first run creates the store in {location}.")
    except (StoreError, StoreUnavailable) as error:
        return failed(str(error).removesuffix(" Nothing was changed."))
    return _try_rights(config) or finding


async def _read(config: Config, store: Visit, bot: StoredBot) -> Finding:
    is_rotating = await store.unlock(secret_key_of(config))
    opens = f"The secret key opens the store in {location_of(config)}"
    if not store.is_up_to_date:
        return note(f"{opens}. The next run migrates it, so run `dailiao backup` first.")
    user = config.matrix.user_id
    async with store.database().transaction() as tx:
        bot.device, bot.vault = await tx.accounts.device(user), await tx.accounts.vault(user)
        bot.has_synced = await tx.accounts.trust(user) is not None
    bot.is_known = True
    if is_rotating:
        return failed(f"{opens}, but its rotation is unfinished. Run `dailiao rotate-key` again.")
    return ok(f"{opens}.")


def _try_rights(config: Config) -> Finding | None:
    directory = config.data_dir.absolute()
    nearest = next(each for each in (directory, *directory.parents) if os.path.lexists(each))
    if not nearest.is_dir():
        return failed(f"{nearest} is not a directory. Change data_dir.")
    written: list[Path] = []
    has_key = config.secret_key or os.path.lexists(secret_key_of(config).file)
    if not (config.database and has_key and nearest == directory):
        written.append(nearest)
    if not config.database and os.path.lexists(location_of(config).file):
        written.append(location_of(config).file)
    for path in written:
        if not os.access(path, os.W_OK):
            return failed(f"This user may not write to {path}. Mend its rights, or data_dir.")
    return None
