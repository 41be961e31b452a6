"""All that a decision about a conversation rests on, in as few statements as will hold it."""

from itertools import islice

from sqlalchemy import bindparam, exists, select

from bridge.core.cards import Card, CardKind
from bridge.core.conversations import Conversation, Owner
from bridge.core.devices import Trust
from bridge.core.ids import RoomKey
from bridge.core.rooms import Role, Room, Roster
from bridge.core.turns import Turn
from bridge.store.queries import Queries, columns_for
from bridge.store.queries.commands import HOLDS_CHATS
from bridge.store.queries.inbox import Inbox
from bridge.store.queries.opt_outs import IS_OPTED_OUT
from bridge.store.queries.outbox import TO_REDACT
from bridge.store.queries.owners import Owners, owner_from
from bridge.store.tables import accounts, cards, commands, languages, outbox, owners, rooms, turns

_PARTS = [
    columns_for(*each) for each in ((Room, rooms), (Owner, owners), (Turn, turns), (Card, cards))
]
_control = rooms.alias()
_CONTROL_ROOM = exists().where(
    _control.c.person == rooms.c.person, _control.c.role == Role.CONTROL, ~_control.c.awaits_person
)
_FACTS = {
    "has_control_room": _CONTROL_ROOM,
    "has_pending_command": _CONTROL_ROOM.where(
        _control.c.hold.is_not(None) | _control.c.successor.is_not(None)
    )
    | exists().where(commands.c.sender == rooms.c.person, HOLDS_CHATS),
    "is_unsigned": exists().where(
        accounts.c.user_id == rooms.c.account,
        accounts.c.user_id == rooms.c.person,
        accounts.c.trust == Trust.UNSIGNED,
    ),
    "is_opted_out": IS_OPTED_OUT,
    "has_retractions": exists().where(outbox.c.room == rooms.c.key, TO_REDACT),
    "language": select(languages.c.language)
    .where(languages.c.person == rooms.c.person)
    .scalar_subquery(),
}
_STATE = (
    select(*(column for part in _PARTS for column in part), *_FACTS.values())
    .select_from(rooms)
    .outerjoin(owners, owners.c.id == rooms.c.person)
    .outerjoin(turns, (turns.c.room == rooms.c.key) & turns.c.finished_at.is_(None))
    .outerjoin(cards, (cards.c.turn == turns.c.id) & (cards.c.kind == CardKind.DRAFT))
    .where(rooms.c.key == bindparam("room"), rooms.c.role == Role.CONVERSATION)
)


class Conversations(Queries):
    async def get(self, key: RoomKey) -> Conversation | None:
        """The store does not know its roster, and takes any unsigned device for an obstacle."""
        row = (await self._run(_STATE, {"room": key})).first()
        if row is None:
            return None
        values = iter(row)
        of_room, of_owner, of_turn, of_card = (list(islice(values, len(part))) for part in _PARTS)
        room, owner = Room(*of_room), owner_from(of_owner) if of_owner[0] else None
        assert room.visitor, "a conversation has a visitor"
        waiting = await Inbox(self._executor, self._wake).waiting(key)
        oldest = min((message.sent_at for message in waiting), default=None)
        return Conversation(
            room,
            Roster(),
            room.visitor,
            owner,
            past=await Owners(self._executor, self._wake).past(owner, oldest),
            waiting=waiting,
            turn=Turn(*of_turn) if of_turn[0] else None,
            draft=Card(*of_card) if of_card[0] else None,
            **dict(zip(_FACTS, values, strict=True)),
        )
