"""Which invitations are taken, and what their owner hears."""

import pytest

from bridge.core.events import Activity, Invitation, PassedOver
from bridge.core.limits import DAY, HOUR, MINUTE
from bridge.core.rooms import Role, Roster
from bridge.matrix.errors import Denied, Unreachable
from bridge.relay.intake import bot_roles, linked_roles
from tests.relay.rig import ALICE, BOB, BOT, CAROL, SECOND, _batch


class Joins(list):
    """Records an account's joins, which fail while there is an `error`."""

    def __init__(self, account, error=None):
        self.error = error
        account.join = self

    async def __call__(self, room, visitor):
        self.append(room)
        if self.error:
            raise self.error


async def linked_sync(rig, **news):
    await dict(rig._intakes)[ALICE].receive(_batch(**news))
    await rig.workers.settle()


async def stored_rooms(rig, person, role):
    async with rig.database.transaction() as tx:
        return [room.id for room in await tx.rooms.of(person, role)]


async def prune(rig):
    async with rig.database.transaction() as tx:
        await tx.upkeep.prune(finished_before=tx.now - 7 * DAY, now=tx.now)


async def test_a_new_room_is_announced_as_answered_only_once_the_visitor_has_joined(rig):
    room = rig.add_room("!new", BOT, ALICE, invited=frozenset([BOB]))
    await rig.sync()
    assert "`!link` covers it" in rig.notices("once they have accepted")[0]
    assert not rig.notices("now answers")

    room.roster = Roster(frozenset([BOT, ALICE, BOB]), is_closed=True)
    for _ in range(2):
        room.state_changed = True
        await rig.sync()
    [news] = rig.notices("now answers")
    assert "in that room only" in news


async def test_a_join_that_no_sync_showed_counts_once_the_visitor_writes(rig):
    room = rig.add_room("!new", BOT, ALICE, invited=frozenset([BOB]))
    await rig.sync()
    room.roster = Roster(frozenset([BOT, ALICE, BOB]), is_closed=True)
    await rig.say(room, BOB, "hello")
    assert rig.notices("now answers")
    assert len(room.from_the_bridge()) == 1


async def test_why_says_that_other_chats_are_not_seen_without_a_link(rig, chat):
    await chat.write("hello")
    assert "only the rooms that I am in" in await rig.command("!why bob")


@pytest.mark.parametrize(
    ("name", "shown"), [("<b>Hikers</b>", "<b>Hikers</b>"), ("", "Bob, Carol")]
)
async def test_a_notice_calls_a_group_by_its_name(rig, name, shown):
    room = rig.add_room("!group", BOT, ALICE, BOB, CAROL)
    room.roster = Roster(room.roster.joined, names=room.roster.names, name=name)
    await rig.sync()
    notice = rig.control.from_the_bridge()[-1].content
    assert f"silent in “{shown}”" in notice["body"]
    assert "<b>" not in notice["formatted_body"]


@pytest.mark.parametrize("error", [Denied("404"), Denied("403"), Unreachable("502")])
async def test_a_join_that_is_refused_for_a_while_succeeds_without_a_word(rig, error):
    joins = Joins(rig.accounts.bot, error)
    await rig.receive(invitations=[Invitation("!far", ALICE)])
    await rig.advance(10 * SECOND)
    joins.error, refused = None, len(joins)
    await rig.advance(HOUR)
    assert len(joins) == refused + 1
    assert not rig.notices("cannot join")


async def test_a_join_that_stays_refused_is_reported_once_and_then_declined(rig):
    room = rig.add_room("!far", BOT, ALICE)
    room.state_changed = False
    joins = Joins(rig.accounts.bot, Denied("403 M_FORBIDDEN"))
    await rig.sync()
    await rig.advance(2 * MINUTE)
    assert "403 M_FORBIDDEN" in rig.notices("cannot join")[0]

    tries = len(joins)
    await rig.restart()
    assert len(joins) == tries
    await rig.advance(DAY + HOUR)
    assert len(rig.notices("cannot join")) == 1
    assert BOT not in room.roster.joined


async def test_unwelcome_invitations_are_capped_and_pruned(rig, monkeypatch):
    monkeypatch.setattr(bot_roles, "MOST_DECLINED", 3)
    for number in range(5):
        rig.add_room(f"!spam{number}", BOT, CAROL).state_changed = False
    chat = await rig.chat()
    await chat.write("hello")
    assert chat.answers() == ["hello"]
    assert len(await stored_rooms(rig, CAROL, Role.UNDECIDED)) == 3

    await rig.advance(HOUR)
    await prune(rig)
    assert await stored_rooms(rig, CAROL, Role.UNDECIDED) == []


async def test_asking_to_pair_opens_the_door_to_a_few_rooms_only(rig):
    await (await rig.chat(CAROL)).write("!pair")
    joins = Joins(rig.accounts.bot)
    for number in range(bot_roles.MOST_ROOMS_TO_PAIR + 2):
        rig.add_room(f"!spam{number}", BOT, CAROL).state_changed = False
    await rig.sync()
    assert len(joins) == bot_roles.MOST_ROOMS_TO_PAIR


async def test_strangers_on_accepts_what_waits_and_is_allowed(rig):
    joins = Joins(rig.accounts.get(ALICE))
    invitations = [
        Invitation("!bob", BOB, is_direct=True),
        Invitation("!blocked", CAROL, is_direct=True),
        Invitation("!group", BOB),
        Invitation("!withdrawn", BOB, is_direct=True),
    ]
    await linked_sync(rig, invitations=invitations)
    await linked_sync(rig, left=["!withdrawn"])
    await rig.command(f"!block {CAROL}")
    assert joins == []

    await rig.command("!strangers on")
    assert joins == ["!bob"]
    await rig.command(f"!unlist {CAROL}")
    assert joins == ["!bob", "!blocked"]


async def test_only_the_newest_of_strangers_invitations_are_kept_and_not_for_ever(rig, monkeypatch):
    monkeypatch.setattr(linked_roles, "MOST_OFFERS", 2)
    for number in range(4):
        await linked_sync(rig, invitations=[Invitation(f"!{number}", BOB, is_direct=True)])
        await rig.advance(SECOND)
    assert await stored_rooms(rig, ALICE, Role.IGNORED) == ["!3", "!2"]

    await rig.advance(31 * DAY)
    await prune(rig)
    assert await stored_rooms(rig, ALICE, Role.IGNORED) == []


async def test_why_names_a_room_that_is_no_direct_chat_until_there_is_a_newer_message(rig):
    chat = await rig.chat(is_linked=True)
    await chat.write("in the direct chat")
    await rig.advance(MINUTE)
    unread = [PassedOver(BOB, rig.clock())]
    await linked_sync(rig, activities=[Activity("!other", chat.room.roster, unread, False)])
    assert "not a direct chat" in await rig.command("!why bob")

    await chat.write("again")
    assert "it was answered" in await rig.command("!why")
    await rig.command("!forget bob")
    assert "!other" not in await rig.stored()
