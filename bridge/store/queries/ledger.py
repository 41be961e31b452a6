"""Each month's use of the backends, as sums.

A spender may have several rows in a month: a writer adds to one that no other transaction holds, or
else makes a new one. So an owner's chats never wait for each other here, and cannot deadlock.
"""

from dataclasses import asdict, fields

from sqlalchemy import BigInteger, bindparam, cast, func, insert, select, update

from bridge.core.ids import UserId
from bridge.core.spending import Payer, Spender, Totals
from bridge.store.queries import Queries, columns_for
from bridge.store.tables import ledger

_WHO, _AMOUNTS = columns_for(Spender, ledger), columns_for(Totals, ledger)
_row = ledger.alias()
_KEY = ("month", *(field.name for field in fields(Spender)))
# In an UPDATE, a parameter may not have a column's name.
_FREE_ROW = (
    select(_row.c.number)
    .where(*(_row.c[name] == bindparam(f"new_{name}") for name in _KEY))
    .limit(1)
    .with_for_update(skip_locked=True)
)
_ADD_TO_ROW = (
    update(ledger)
    .where(ledger.c.number == _FREE_ROW.scalar_subquery())
    .values({each.name: each + bindparam(f"new_{each.name}") for each in _AMOUNTS})
)
_ADD_ROW = insert(ledger)

# PostgreSQL's sum of big integers is a decimal.
_SUMS = [cast(func.coalesce(func.sum(each), 0), BigInteger) for each in _AMOUNTS]
_IN_MONTH = ledger.c.month == bindparam("month")
_IS_OWNERS = ledger.c.owner == bindparam("owner")
_BY_SPENDER = select(*_WHO, *_SUMS).where(_IN_MONTH).group_by(*_WHO).order_by(*_WHO)
_OF_OWNER = select(*_SUMS).where(_IN_MONTH, _IS_OWNERS)
_OF_BACKEND = select(*_SUMS).where(_IN_MONTH, ledger.c.backend == bindparam("backend"))
_WITHOUT_OWN_KEYS = _OF_BACKEND.where(ledger.c.payer != Payer.OWNER)


class Ledger(Queries):
    async def add(self, month: str, spender: Spender, amounts: Totals) -> None:
        if amounts == Totals():
            return
        row = {"month": month, **asdict(spender), **asdict(amounts)}
        renamed = {f"new_{name}": value for name, value in row.items()}
        if not (await self._run(_ADD_TO_ROW, renamed)).rowcount:
            await self._write(_ADD_ROW, row)

    async def by_spender(self, month: str, owner: UserId | None = None) -> dict[Spender, Totals]:
        query = _BY_SPENDER.where(ledger.c.owner == owner) if owner else _BY_SPENDER
        rows = await self._run(query, {"month": month})
        found = {Spender(*row[: len(_WHO)]): Totals(*row[len(_WHO) :]) for row in rows}
        return {spender: totals for spender, totals in found.items() if totals != Totals()}

    async def of_owner(self, month: str, owner: UserId) -> Totals:
        return Totals(*(await self._run(_OF_OWNER, {"month": month, "owner": owner})).first())

    async def of_backend(self, month: str, backend: str, *, with_own_keys: bool) -> Totals:
        query = _OF_BACKEND if with_own_keys else _WITHOUT_OWN_KEYS
        return Totals(*(await self._run(query, {"month": month, "backend": backend})).first())
