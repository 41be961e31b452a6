from datetime import UTC, datetime

import pytest

from bridge.core.reasons import Reason
from bridge.core.rooms import Presence, Role, Room, Roster, misfit

BOT, OWNER, VISITOR, THIRD = "@bot:hs", "@a:hs", "@b:hs", "@c:hs"
NOW = datetime(2026, 1, 1, tzinfo=UTC)
ROOM = Room(1, BOT, "!r", Role.CONVERSATION, Presence.PRESENT, OWNER, VISITOR, NOW)


@pytest.mark.parametrize(
    ("joined", "invited", "reason"),
    [
        ({BOT, OWNER, VISITOR}, (), None),
        ({BOT, OWNER}, {VISITOR}, None),
        ({VISITOR, THIRD}, {BOT}, Reason.REMOVED),
        ({BOT, VISITOR, THIRD}, {OWNER}, Reason.OWNER_LEFT),
        ({BOT, OWNER, VISITOR, THIRD}, (), Reason.CROWDED),
        ({BOT, OWNER, VISITOR}, {THIRD}, Reason.CROWDED),
        ({BOT, OWNER}, (), Reason.VISITOR_LEFT),
        ({BOT, OWNER, THIRD}, (), Reason.VISITOR_LEFT),
    ],
)
def test_a_conversation_needs_its_own_three_and_no_more(joined, invited, reason):
    assert misfit(ROOM, Roster(frozenset(joined), frozenset(invited))) is reason


@pytest.mark.parametrize(
    ("facts", "is_private"),
    [
        ({}, True),
        ({"joined": {BOT}, "invited": {OWNER}}, True),
        ({"is_closed": False}, False),
        ({"joined": {BOT, OWNER, THIRD}}, False),
        ({"invited": {THIRD}}, False),
        ({"former": {THIRD}}, False),
    ],
)
def test_a_room_is_private_only_if_it_never_had_a_third_person(facts, is_private):
    roster = Roster(**{"joined": {BOT, OWNER}, "is_closed": True} | facts)
    assert roster.is_private(ROOM) is is_private


def test_a_person_without_a_name_goes_by_their_localpart():
    roster = Roster(names={OWNER: "Alice", VISITOR: ""})
    assert [roster.name_of(user) for user in (OWNER, VISITOR, THIRD)] == ["Alice", "b", "c"]
