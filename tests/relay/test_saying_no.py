"""However and wherever an owner says no, nothing is sent against it."""

from dataclasses import replace
from datetime import timedelta

import pytest

from bridge.core.events import Activity, Locked, Message, Unlocked
from bridge.core.limits import DAY, HOUR, MINUTE
from bridge.matrix.crypto.reading import KEY_WAIT
from tests.relay.rig import ALICE, BOB, BOT, CAROL, SECOND, TOKEN

PILL = f'<a href="https://matrix.to/#/{BOT}">The office helper bot</a>'


def edit_of(event, text):
    new = {"msgtype": "m.text", "body": text}
    return {"m.new_content": new, "m.relates_to": {"rel_type": "m.replace", "event_id": event}}


@pytest.mark.parametrize("text", ["stop", "!stop", "先别回了，我自己来", "!暂停", "!stop it, now"])
async def test_a_stop_pauses_and_says_how_to_go_on(rig, chat, text):
    await rig.command("!lang en")
    assert "paused until you send `!resume`" in await rig.command(text)
    await chat.write("one")
    assert "`!resume`" in await rig.command("!on")
    await rig.command("!resume")
    await chat.write("two")
    assert chat.answers() == ["two"]


async def test_stopping_by_is_no_stop(rig, chat):
    await rig.command("Stop by at five")
    await chat.write("one")
    assert chat.answers() == ["one"]


@pytest.mark.parametrize(
    ("body", "formatted"),
    [
        ("dailiao: !off", ""),
        ("dailiao !off", ""),
        (f"{BOT} !off", ""),
        (f"{BOT}: ！OFF", ""),
        ("@[The office helper bot] !off", ""),
        (f"[The office helper bot](https://matrix.to/#/{BOT}) !off", ""),
        ("The office helper bot: !off", f"{PILL}: !off"),
        ("The office helper bot !off", f"{PILL} !off"),
        (f"> <{BOT}> Hello\n\ndailiao: !off", ""),
    ],
)
async def test_a_command_is_obeyed_whatever_a_client_puts_in_front(rig, body, formatted):
    reply = {"m.relates_to": {"m.in_reply_to": {"event_id": "$any"}}} if ">" in body else {}
    assert "Answering is off" in await rig.command(body, formatted_body=formatted, **reply)


async def test_a_pill_after_the_bots_still_names_its_person(rig, chat):
    formatted = f'{PILL}: !block <a href="https://matrix.to/#/{CAROL}">Caro L</a>'
    answer = await rig.command("The office helper bot: !block Caro L", formatted_body=formatted)
    assert f"Blocked: {CAROL}" in answer


@pytest.mark.parametrize(
    "text", ["what does !logout do?", "don't !logout", "I typed this: !logout"]
)
async def test_talk_about_a_command_does_not_run_it(rig, text):
    assert "Hello again" in await rig.command(text)


@pytest.mark.parametrize("text", ["!off", "!stop", "！暂停"])
async def test_an_off_in_a_chat_pauses_that_chat_for_good(rig, any_chat, text):
    await rig.command("!lang en")
    other = await rig.chat(CAROL)
    await any_chat.owner_writes(text)
    await rig.advance(3 * DAY)
    await any_chat.write("one")
    await other.write("two")
    assert rig.notices(f"Answers to {BOB} are paused")
    assert (any_chat.answers(), other.answers()) == ([], ["two"])


@pytest.mark.parametrize("text", ["!status", "!block", "!blok", "!pause for a sec, I'm thinking"])
async def test_any_other_command_in_a_chat_is_answered_in_private(rig, any_chat, text):
    await any_chat.owner_writes(text)
    await any_chat.write("what was that?")
    assert rig.notices("I did not run")
    assert any_chat.answers() == []


async def test_an_exclamation_in_a_chat_is_only_talk(rig, chat):
    before = rig.notices()
    await chat.owner_writes("!!! really?")
    await chat.owner_writes("!hooray")
    assert rig.notices() == before


async def test_a_mistyped_command_is_run_once_it_is_edited(rig, chat):
    typo = await rig.say(rig.control, ALICE, "!blokc bob")
    assert "Blocked" in await rig.command("* !block bob", **edit_of(typo, "!block bob"))
    await chat.write("one")
    assert chat.answers() == []


async def test_an_edit_in_a_chat_can_pause_it(rig, chat):
    typo = await chat.owner_writes("!of")
    await chat.owner_writes("* !off", **edit_of(typo, "!off"))
    await rig.advance(DAY)
    await chat.write("one")
    assert chat.answers() == []


@pytest.mark.parametrize("word", ["!off", "!mode draft", "takeover"])
async def test_a_reply_on_stale_facts_waits_for_a_fresh_look(rig, any_chat, word):
    async with rig.turn_in_flight():
        await any_chat.write("one")
        rig.freshness.is_stale = True
        await (any_chat.owner_writes("I'm here") if word == "takeover" else rig.command(word))
    assert any_chat.answers() == []
    assert bool(rig.drafts()) == (word == "!mode draft")


async def test_a_fresh_look_that_finds_nothing_lets_the_reply_go(rig, any_chat):
    async with rig.turn_in_flight():
        await any_chat.write("one")
        rig.freshness.is_stale = True
    assert any_chat.answers() == ["one"]


async def test_nothing_is_answered_while_the_owner_has_no_control_room(rig):
    chat, old = await rig.chat(is_linked=True), rig.control
    old.roster = replace(old.roster, joined=frozenset([BOT]), former=frozenset([ALICE]))
    old.state_changed = True
    await chat.write("one")
    invitation = rig.rooms["!opened0"]
    await chat.write("two")
    assert chat.answers() == []

    invitation.roster = replace(invitation.roster, joined=frozenset([BOT, ALICE]), invited=set())
    invitation.state_changed, rig.control = True, invitation
    await rig.sync()
    await chat.write("three")
    assert rig.notices("in no room with me")
    assert chat.answers() == ["three"]


async def test_replies_wait_while_the_control_room_cannot_be_read(rig, chat):
    await rig.sync()
    await rig.receive(unread=[rig.control.id])
    await chat.write("one")
    assert chat.answers() == []
    await rig.command("hello")
    assert chat.answers() == ["one"]


async def in_control_room(rig, event):
    await rig.receive(activities=[Activity(rig.control.id, rig.control.roster, [event], False)])


@pytest.mark.parametrize(("text", "answers"), [("!off", []), ("!status", ["one"])])
async def test_replies_wait_for_the_key_of_a_command(rig, chat, text, answers):
    await in_control_room(rig, Locked("$locked", ALICE, rig.clock(), "key", is_talk=True))
    await chat.write("one")
    assert chat.answers() == []
    said = Message("$locked", ALICE, text, rig.clock(), was_encrypted=True)
    await in_control_room(rig, Unlocked("$locked", said))
    assert chat.answers() == answers


async def test_a_command_whose_key_never_comes_pauses_the_answers(rig, chat):
    await in_control_room(rig, Locked("$locked", ALICE, rig.clock(), "key", is_talk=True))
    await chat.write("one")
    await rig.advance(KEY_WAIT + SECOND)
    assert "All answers are paused" in rig.notices("could not decrypt")[0]
    assert chat.answers() == []


async def test_a_new_token_leaves_it_off(rig, chat):
    await rig.command("!off")
    answer = await rig.command(f"!login {TOKEN}2")
    await chat.write("one")
    assert "✅" in answer
    assert "still off" in answer
    assert chat.answers() == []


async def test_a_logout_leaves_the_chats_that_the_bot_was_invited_into(rig, chat):
    linked = await rig.chat(CAROL, is_linked=True)
    await rig.command(f"!block {BOB}")
    await rig.command("!logout")
    await rig.command(f"!login {TOKEN}")
    await chat.write("one")
    assert BOT not in chat.room.roster.joined
    assert ALICE in linked.room.roster.joined
    assert BOT in rig.control.roster.joined
    assert chat.answers() == []


@pytest.mark.parametrize(
    ("no", "yes"),
    [
        ("!pause", "!resume"),
        ("!off", "!on"),
        ("!block bob", "!unlist bob"),
        ("!mode watch", "!mode auto"),
        ("takeover", "!resume"),
    ],
)
@pytest.mark.parametrize("said_while_down", [False, True])
async def test_an_outage_does_not_carry_a_message_past_the_owners_no(
    rig, any_chat, no, yes, said_while_down
):
    async def say_no():
        await (any_chat.owner_writes("I'm here") if no == "takeover" else rig.command(no))

    if not said_while_down:
        await say_no()
    async with rig.down(HOUR / 6):
        if said_while_down:
            await say_no()
        await any_chat.write("meanwhile")
        await rig.command(yes)
        await any_chat.write("afterwards")
    assert any_chat.answers() == ["afterwards"]


@pytest.mark.parametrize(("is_bridged", "answers"), [(True, ["new"]), (False, ["old", "new"])])
async def test_an_old_date_is_history_in_a_portal_and_a_slow_clock_elsewhere(
    rig, is_bridged, answers
):
    await rig.command("!bridged on")
    chat = await rig.chat(is_linked=True, is_bridged=is_bridged)
    await chat.write("old", date=rig.clock() - 400 * DAY)
    await chat.write("new", date=rig.clock() - timedelta(minutes=1))
    assert chat.answers() == answers


async def test_the_owners_imported_words_are_neither_a_takeover_nor_a_command(rig):
    await rig.command("!bridged on")
    chat = await rig.chat(is_linked=True, is_bridged=True)
    await chat.owner_writes("!pause", date=rig.clock() - 400 * DAY)
    await chat.write("new")
    assert chat.answers() == ["new"]


async def test_a_yes_that_is_read_after_a_later_no_is_not_run(rig, any_chat):
    await any_chat.owner_writes("!pause")
    async with rig.down(HOUR):
        await any_chat.owner_writes("!resume")
        rig.workers.now += MINUTE
        await rig.command("!pause bob")
    await any_chat.write("one")
    assert any_chat.answers() == []
    assert rig.notices("I have not run `!resume`")


@pytest.mark.parametrize(
    ("yes", "no"),
    [("!on", "!off"), ("!resume", "stop"), ("！开启", "！关闭"), ("！恢复", "！暂停")],
)
async def test_a_yes_whose_key_comes_late_does_not_undo_a_no(rig, chat, yes, no):
    late = Message("$late", ALICE, yes, rig.clock(), was_encrypted=True)
    await in_control_room(rig, Locked(late.id, ALICE, late.sent_at, "key", is_talk=True))
    await rig.advance(5 * SECOND)
    await rig.command(no)
    await in_control_room(rig, Unlocked(late.id, late))
    await chat.write("one")
    assert chat.answers() == []


@pytest.mark.parametrize(
    "text",
    [
        "!off, I'll take it",
        "!stop. I'm here",
        "!暂停，我自己来",
        "!off🙏",
        "!off see you in 10 min",
    ],
)
async def test_an_off_in_a_chat_lasts_whatever_follows_it(rig, chat, text):
    await chat.owner_writes(text)
    await rig.advance(2 * DAY)
    await chat.write("one")
    assert chat.answers() == []


async def test_stop_in_reply_to_a_draft_stops(rig, chat):
    await rig.command("!mode draft")
    await chat.write("one")
    assert "All answers are paused" in await rig.reply(rig.drafts()[0], "stop")


async def test_ending_a_pause_of_all_leaves_a_chats_own_until_it_is_asked_again(rig, chat):
    await chat.owner_writes("!off")
    await rig.command("stop")
    assert "@bob:hs" in await rig.command("!resume")
    await chat.write("one")
    await rig.command("!resume")
    await chat.write("two")
    assert chat.answers() == ["two"]


@pytest.mark.parametrize("where", ["control room", "chat"])
async def test_a_no_from_someone_shut_out_stands_once_they_are_admitted(rig, chat, where):
    await rig.reconfigure(access={"owners": ["@nobody:hs"]})
    await (chat.owner_writes if where == "chat" else rig.command)("!off")
    await rig.reconfigure(HOUR)
    await chat.write("one")
    assert chat.answers() == []


async def test_draft_mode_holds_through_an_outage(rig, chat):
    await rig.command("!mode draft")
    async with rig.down(HOUR):
        await chat.write("lend me 500?")
        await rig.command("!mode auto")
    assert (chat.answers(), len(rig.drafts())) == ([], 1)


async def test_what_a_bridge_delays_is_left_to_the_owner_and_their_off_is_obeyed(rig):
    await rig.command("!bridged on")
    chat = await rig.chat(is_linked=True, is_bridged=True)
    await chat.write("urgent", date=rig.clock() - 11 * MINUTE)
    assert rig.notices("came late")
    assert "urgent" in await rig.command("!digest")
    await chat.owner_writes("!off", date=rig.clock() - 11 * MINUTE)
    await rig.advance(HOUR)
    await chat.write("one")
    assert chat.answers() == []


async def test_a_message_that_the_bot_could_not_hear_in_time_is_left_and_reported(rig, chat):
    async with rig.down(2 * DAY):
        await chat.write("one")
    assert chat.answers() == []
    assert rig.notices("waited too long")


async def test_a_restore_lists_a_block_however_much_else_was_typed(rig, chat):
    async with rig.down(MINUTE):
        for command in ["!block bob", *["!status"] * 300]:
            await rig.command(command)
        rig.generation.number += 100
    assert "!block bob" in rig.notices("restored")[0]


async def test_a_chat_that_was_made_after_the_backup_is_named_and_left(rig):
    async with rig.down(MINUTE):
        room = rig.add_room("!new", BOT, ALICE, BOB)
        rig._invitations.clear()  # The bot joined it before the restore.
        rig.generation.number += 100
    assert rig.notices("Invite me again")
    assert BOT not in room.roster.joined


async def test_an_off_that_is_stored_while_a_room_key_is_shared_stops_the_reply(rig, chat):
    send = rig.accounts.bot.send

    async def send_slowly(room, *rest):
        if room == chat.room.id:
            rig.control.post(
                ALICE, "m.room.message", {"msgtype": "m.text", "body": "!off"}, rig.clock()
            )
            await rig._take_in()
        return await send(room, *rest)

    rig.accounts.bot.send = send_slowly
    await chat.write("one")
    assert chat.answers() == []
