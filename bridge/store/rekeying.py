"""Moving a store to a new secret key and a new data key.

    switch ─────────────────► reseal, batch by batch ─────► drop the older data keys
    adds a data key, and      each batch is a transaction,
    wraps all under the       and a store that is half done
    new secret key            works

The new data key is never wrapped by the old secret key, so no copy of the store gives it away.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import (
    Column,
    ColumnElement,
    Connection,
    LargeBinary,
    bindparam,
    func,
    select,
    tuple_,
    type_coerce,
    update,
)
from sqlalchemy.ext.asyncio import AsyncConnection

from bridge.store import keyring
from bridge.store.damage import SEALED_COLUMNS
from bridge.store.existing import Progress
from bridge.store.sealing import BrokenSeal, Sealer, new_data_key, number_after
from bridge.store.tables import metadata

VALUES_PER_BATCH = 200


@dataclass(slots=True)
class Tally:
    resealed: int = 0
    damaged: int = 0
    """No key opened these before, and they are left as they are."""


class Rekeying:
    """It keeps to one connection, since on PostgreSQL that is what holds the bridges off."""

    def __init__(self, connection: AsyncConnection) -> None:
        self._connection = connection

    async def count_keys(self, secret_key: str) -> int:
        """How many data keys it opens: all, or none. Several mean a rotation is unfinished."""
        try:
            return len(await self.unwrap(secret_key))
        except keyring.WrongKey:
            return 0

    async def switch(self, old: str, new: str) -> None:
        data_keys = await self.unwrap(old)
        data_keys[number_after(Sealer(data_keys).newest)] = new_data_key()
        await self._wrap(new, data_keys)

    async def reseal(self, secret_key: str, progress: Progress) -> Tally:
        data_keys = await self.unwrap(secret_key)
        sealer, tally, total = Sealer(data_keys), Tally(), 0
        async with self._connection.begin():
            for column, _ in SEALED_COLUMNS:
                stale = select(func.count()).where(_is_stale(column, sealer))
                total += await self._connection.scalar(stale) or 0
        for column, purpose in SEALED_COLUMNS:
            after: Sequence[Any] | None = ()
            while after is not None:
                async with self._connection.begin():
                    after = await self._connection.run_sync(
                        _reseal_batch, column, purpose, sealer, after, tally
                    )
                progress(tally.resealed + tally.damaged, total)
        await self._purge()
        await self._wrap(secret_key, {sealer.newest: data_keys[sealer.newest]})
        return tally

    async def _purge(self) -> None:
        """PostgreSQL keeps replaced rows in its files, where the old key would still open them."""
        if self._connection.dialect.name == "postgresql":
            usual = self._connection.default_isolation_level
            await self._connection.execution_options(isolation_level="AUTOCOMMIT")
            async with self._connection.begin():
                await self._connection.exec_driver_sql(f"VACUUM FULL {', '.join(metadata.tables)}")
            await self._connection.execution_options(isolation_level=usual)

    async def unwrap(self, secret_key: str) -> dict[int, bytes]:
        async with self._connection.begin():
            return await self._connection.run_sync(keyring.unwrap, secret_key)

    async def _wrap(self, secret_key: str, data_keys: dict[int, bytes]) -> None:
        async with self._connection.begin():
            await self._connection.run_sync(keyring.wrap, secret_key, data_keys)


def _is_stale(column: Column[Any], sealer: Sealer) -> ColumnElement[bool]:
    return func.substr(column, 1, 1, type_=LargeBinary) != bytes([sealer.newest])


def _reseal_batch(
    connection: Connection,
    column: Column[Any],
    purpose: str,
    sealer: Sealer,
    after: Sequence[Any],
    tally: Tally,
) -> Sequence[Any] | None:
    """Returns the key of the last row, or None once no more remain."""
    key = list(column.table.primary_key)
    query = select(type_coerce(column, LargeBinary), *key).where(_is_stale(column, sealer))
    if after:
        query = query.where(tuple_(*key) > tuple(after))
    rows = connection.execute(query.order_by(*key).limit(VALUES_PER_BATCH)).all()
    names = [f"key_{each.name}" for each in key]
    changes = []
    for sealed, *which in rows:
        try:
            fresh = sealer.seal(sealer.open(sealed, purpose), purpose)
        except BrokenSeal:
            tally.damaged += 1
        else:
            changes.append({"fresh": fresh, **dict(zip(names, which, strict=True))})
    if changes:
        is_row = [each == bindparam(name) for each, name in zip(key, names, strict=True)]
        change = update(column.table).where(*is_row)
        connection.execute(change.values({column: bindparam("fresh", type_=LargeBinary)}), changes)
    tally.resealed += len(changes)
    return rows[-1][1:] if len(rows) == VALUES_PER_BATCH else None
