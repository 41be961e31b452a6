from bridge.store import open_database
from bridge.store.places import DATABASE_FILE, Location, SecretKey

KEY = "k" * 32


def open_store(directory, url=None, secret_key=KEY):
    """The store in a directory, or at a PostgreSQL's address, without a config."""
    return open_database(Location(directory / DATABASE_FILE, url), SecretKey(secret_key))
