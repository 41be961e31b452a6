"""The data keys in the store, wrapped by the secret key."""

from collections.abc import Mapping

from sqlalchemy import Connection, delete, insert, select

from bridge.store.errors import StoreError
from bridge.store.sealing import BrokenSeal, Sealer
from bridge.store.tables import keys

_PURPOSE = "data key"


class WrongKey(StoreError):
    pass


def unwrap(connection: Connection, secret_key: str) -> dict[int, bytes]:
    """There is more than one only while a rotation is unfinished."""
    wrapping = Sealer.wrapping(secret_key)
    if not (rows := connection.execute(select(keys)).all()):
        raise StoreError(
            "The store has its tables but no data key, as after a restore that did not finish. "
            "Restore it again, into an empty database. Nothing was changed."
        )
    try:
        return {row.number: wrapping.open(row.wrapped, _PURPOSE) for row in rows}
    except BrokenSeal:
        raise WrongKey(
            "This secret_key is not the one that sealed the store. Put the original back: "
            "it was in the config, or in the file `secret_key` beside it. "
            "If `dailiao rotate-key` was interrupted, run it again. Nothing was changed."
        ) from None


def wrap(connection: Connection, secret_key: str, data_keys: Mapping[int, bytes]) -> None:
    """Store these keys in place of all that were there."""
    wrapping = Sealer.wrapping(secret_key)
    connection.execute(delete(keys))
    rows = [
        {"number": number, "wrapped": wrapping.seal(key, _PURPOSE)}
        for number, key in data_keys.items()
    ]
    connection.execute(insert(keys), rows)
