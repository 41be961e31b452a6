"""Where a config says that the store and its key are."""

import os
import shutil
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from bridge.config import Config
from bridge.store import disk
from bridge.store.errors import StoreError
from bridge.store.sealing import new_secret_key

DATABASE_FILE = "dailiao.db"
KEY_FILE = "secret_key"
_MOUNTS = Path("/proc/self/mountinfo")


@dataclass(frozen=True, slots=True)
class Location:
    """The PostgreSQL database at `url`, or else the SQLite file."""

    file: Path
    url: str | None = field(default=None, repr=False)
    config_file: Path | None = None
    """The config that names it. A backup has none."""

    def __str__(self) -> str:
        # With a stray sign in a password, any part of the address might hold some of it.
        return "PostgreSQL" if self.url else str(self.file)


@dataclass(frozen=True, slots=True)
class SecretKey:
    """The one that the config gives, or else the generated file's."""

    given: str | None = field(repr=False)
    file: Path | None = None
    """The file that holds it, or will. None if a variable does."""

    @property
    def exists(self) -> bool:
        return bool(self.given or (self.file and os.path.lexists(self.file)))

    def read(self) -> str:
        if self.given:
            return self.given
        if not (self.file and self.file.exists()):
            raise StoreError(
                f"The store is sealed, but the config has no secret_key and {self.file} is "
                "missing. Put either back. Nothing was changed."
            )
        return self.file.read_text("utf-8-sig", errors="replace").strip()

    def lies_with(self, store: Location) -> bool:
        """Whether a copy of the store's folder would hold the key too."""
        if store.url or not self.file:
            return False
        return self.file.resolve().is_relative_to(store.file.parent.resolve())

    def require_fit_for_new(self, store: Location) -> None:
        """Refuse a key that would be copied along with a new store, or lost apart from it."""
        if self.lies_with(store):
            raise StoreError(
                f"There is no store in {store}, and a new one may not have its key in "
                f"{self.file}, since any copy of data_dir would then open itself. Keep the config "
                "and the key outside data_dir: in the image, that is in /config. "
                "If there was a store, restore it with `dailiao copy-database --from BACKUP`."
            )
        if self.exists:
            return
        assert self.file
        if _is_mounted_alone(store.config_file) or not os.access(self.file.parent, os.W_OK):
            raise StoreError(
                f"A generated key cannot be kept in {self.file}: its folder is read-only, or only "
                "the config is mounted there. Set secret_key to the output of "
                "`openssl rand -hex 32`."
            )

    def generate_if_missing(self) -> None:
        if self.file and not self.exists:
            with disk.atomic_write(self.file) as temporary:
                temporary.write_text(f"{new_secret_key()}\n")


def location_of(config: Config) -> Location:
    url = config.database.get_secret_value() if config.database else None
    return Location(config.data_dir / DATABASE_FILE, url, config.sources.config)


def secret_key_of(config: Config) -> SecretKey:
    if config.secret_key:
        return SecretKey(config.secret_key.get_secret_value(), config.sources.secret_key)
    in_data_dir = config.data_dir / KEY_FILE  # Where version 0.1 generated it.
    beside_config = config.sources.config.with_name(KEY_FILE)
    return SecretKey(None, in_data_dir if os.path.lexists(in_data_dir) else beside_config)


def _is_mounted_alone(file: Path | None) -> bool:
    """What is written beside such a file goes when its container does."""
    if not (file and _MOUNTS.exists()):
        return False
    mount_points = (line.split()[4] for line in _MOUNTS.read_bytes().splitlines())
    return bytes(file.resolve()).replace(b" ", rb"\040") in mount_points


def free_bytes(config: Config) -> int | None:
    """On the disk of the SQLite file. None for PostgreSQL, whose disk is out of sight."""
    with suppress(OSError):
        return None if config.database else shutil.disk_usage(config.data_dir).free
    return None
