"""Invitations: those that wait, and those that the homeserver has accepted by itself."""

from collections.abc import Iterator

from bridge.core.events import Invitation
from bridge.core.ids import RoomId, UserId
from bridge.core.wire import Json, object_at, objects_at, text_at


def invitations_in(sync: Json, account: UserId) -> Iterator[Invitation]:
    """With Synapse's `auto_accept_invites`, a sync may show no more than the join."""
    for room, entry in object_at(sync, "rooms", "invite").items():
        # The last event counts: the homeserver appends the real one to the inviter's.
        for event in _memberships(account, objects_at(entry, "invite_state", "events"))[-1:]:
            is_direct = object_at(event, "content").get("is_direct") is True
            yield Invitation(RoomId(room), UserId(text_at(event, "sender")), is_direct)
    for room, entry in object_at(sync, "rooms", "join").items():
        events = [*objects_at(entry, "state", "events"), *objects_at(entry, "timeline", "events")]
        for inviter in [*filter(None, map(inviter_before, _memberships(account, events)))][-1:]:
            yield Invitation(RoomId(room), inviter, is_accepted=True)


def inviter_before(membership: Json) -> UserId | None:
    """Whose invitation a join has accepted, where the homeserver says so."""
    change = (
        text_at(membership, "unsigned", "prev_content", "membership"),
        text_at(membership, "content", "membership"),
    )
    inviter = UserId(text_at(membership, "unsigned", "prev_sender"))
    return inviter if inviter and change == ("invite", "join") else None


def _memberships(account: UserId, events: list[Json]) -> list[Json]:
    own = ("m.room.member", account)
    return [event for event in events if (event.get("type"), event.get("state_key")) == own]
