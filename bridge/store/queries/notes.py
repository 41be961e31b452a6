"""An owner's notes, without their texts."""

from functools import lru_cache
from weakref import WeakValueDictionary

from pydantic import TypeAdapter
from sqlalchemy import bindparam, delete, insert, select, update

from bridge.core.audience import Audience, may_hear
from bridge.core.conversations import Owner
from bridge.core.ids import NoteId, UserId
from bridge.core.notes import Note
from bridge.store.queries import Queries, columns_for
from bridge.store.tables import note_pieces, notes, owners

_AUDIENCE = TypeAdapter(Audience)
_IDS = select(notes.c.id).where(notes.c.owner == bindparam("owner")).order_by(notes.c.number)
_SOME = select(*columns_for(Note, notes)).where(notes.c.id.in_(bindparam("ids")))
_IN_USE: WeakValueDictionary[NoteId, Note] = WeakValueDictionary()
"""A note never changes, so one that an index still holds need not be unsealed for each turn."""


class Notes(Queries):
    async def of(self, owner: UserId) -> list[Note]:
        """For the owner's eyes alone."""
        found = {id: _IN_USE.get(id) for id in (await self._run(_IDS, {"owner": owner})).scalars()}
        if missing := [id for id, note in found.items() if note is None]:
            for id, number, whom, *rest in await self._run(_SOME, {"ids": missing}):
                found[id] = _IN_USE[id] = Note(id, number, _audience(whom), *rest)
        return list(filter(None, found.values()))

    async def heard_by(self, visitor: UserId, owner: Owner | None) -> list[Note]:
        """The only way from the notes to a backend."""
        if owner is None or not owner.notes_made:
            return []
        found = await self.of(owner.id)
        return [note for note in found if may_hear(visitor, note.audience, owner.rules.circles)]

    async def next_number(self, owner: UserId) -> int:
        counted = update(owners).where(owners.c.id == owner)
        counted = counted.values(notes_made=owners.c.notes_made + 1)
        return await self._value(counted.returning(owners.c.notes_made)) or 0

    async def add(self, owner: UserId, note: Note) -> None:
        """Its pieces must be stored first."""
        row = {column.name: getattr(note, column.name) for column in columns_for(Note, notes)}
        audience = _AUDIENCE.dump_json(note.audience, exclude_defaults=True).decode()
        await self._write(insert(notes), row | {"owner": owner, "audience": audience})

    async def remove(self, note: Note) -> None:
        await self._run(delete(notes).where(notes.c.id == note.id))
        await self._run(delete(note_pieces).where(note_pieces.c.note == note.id))


@lru_cache(1024)
def _audience(stored: str) -> Audience:
    return _AUDIENCE.validate_json(stored)
