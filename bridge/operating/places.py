"""Where a config says that the store and its key are."""

from bridge.config import Config
from bridge.store.opening import DATABASE_FILE, KEY_FILE
from bridge.store.visiting import Location, SecretKey


def location_of(config: Config) -> Location:
    url = config.database.get_secret_value() if config.database else None
    return Location(config.data_dir / DATABASE_FILE, url)


def secret_key_of(config: Config) -> SecretKey:
    given = config.secret_key.get_secret_value() if config.secret_key else None
    return SecretKey(given, config.data_dir / KEY_FILE)
