from unittest.mock import AsyncMock

import pytest

from bridge.companions.protocol import Reply
from bridge.core.events import ANSWERS, ON_BEHALF_OF
from bridge.core.limits import HOUR, MAX_MESSAGES_PER_TURN
from bridge.core.media import File
from tests.relay.rig import ALICE, BOB, CAROL, CONFIG, SECOND, TOKEN
from tests.support.metrics import since_now


@pytest.fixture(autouse=True)
async def _draft_mode(rig):
    await rig.command("!mode draft")


@pytest.fixture
async def draft(rig, chat):
    await chat.write("lunch?")
    [draft] = rig.drafts()
    return draft


async def test_a_draft_stands_under_the_message_and_the_visitor_sees_nothing(rig, any_chat):
    await any_chat.write("lunch?")
    await rig.restart(after=HOUR)
    [draft] = rig.drafts()
    quoted = [line for line in draft.body.split("\n") if line.startswith(">")]
    assert quoted == ["> lunch?", "> You said: lunch?"]
    assert BOB in draft.body
    assert (any_chat.answers(), any_chat.saw_typing) == ([], False)

    await rig.react(draft, "👍")
    assert any_chat.answers() == ["lunch?"]


@pytest.mark.parametrize("key", ["👍\ufe0f", "👍🏿"])
async def test_any_thumb_up_sends_it_once(rig, chat, draft, key):
    await rig.react(draft, key)
    await rig.react(draft, key)
    assert chat.answers() == ["lunch?"]
    assert rig.notices("no longer waiting: it was answered")


async def test_a_thumb_down_drops_it_for_good(rig, chat, draft):
    await rig.react(draft, "👎🏽")
    await rig.react(draft, "👍")
    assert chat.answers() == []
    assert rig.notices("no longer waiting: you dropped")


async def test_other_reactions_decide_nothing(rig, chat, draft):
    await rig.react(draft, "❤️")
    await rig.react(draft, "👍", sender=BOB)
    await rig.react(rig.control.from_the_bridge()[0], "👍")
    assert chat.answers() == []
    assert "Drafts: 1" in await rig.command("!status")


async def offer(rig, to, text):
    """Reply, and give the message in which the bot asks whether to send that."""
    assert "Nothing is sent yet" in await rig.reply(to, text)
    return rig.control.from_the_bridge()[-1]


@pytest.mark.parametrize(
    "text", ["yes", "don't send that", "shorter, and don't give him the day rate"]
)
async def test_a_reply_is_only_shown_and_the_drafts_thumb_still_sends_the_draft(
    rig, chat, draft, text
):
    assert f"> {text}\n" in (await offer(rig, draft, text)).body
    await rig.restart()
    assert chat.answers() == []
    await rig.react(draft, "👍")
    assert chat.answers() == ["lunch?"]


@pytest.mark.parametrize("chosen", range(3))
async def test_a_thumb_sends_the_text_that_it_is_on_and_no_other(rig, chat, draft, chosen):
    offers = [await offer(rig, draft, "at one"), await offer(rig, draft, "at two")]
    offers.append(await offer(rig, offers[0], "yes"))
    async with rig.down():
        for each in (offers[chosen], *offers, draft):
            await rig.react(each, "👍")
    assert chat.answers() == [f"✍️ Alice: {('at one', 'at two', 'yes')[chosen]}"]


@pytest.mark.parametrize("word", ["👍", "!send"])
async def test_a_typed_approval_confirms_the_text_that_it_replies_to(rig, chat, draft, word):
    await rig.reply(await offer(rig, draft, "at one"), word)
    assert chat.answers() == ["✍️ Alice: at one"]


async def test_a_command_that_could_mean_either_text_sends_neither(rig, chat, draft):
    own = await offer(rig, draft, "at one")
    assert "sent nothing" in await rig.command("!send")
    assert "sent nothing" in await rig.command("!send bob")
    assert "sent nothing" in await rig.reply(own, "!send 1")
    assert chat.answers() == []
    await rig.command("!send 1")
    assert chat.answers() == ["lunch?"]


async def test_a_discarded_text_sends_nothing_and_leaves_the_draft_waiting(rig, chat, draft):
    own = await offer(rig, draft, "yes")
    await rig.react(own, "👎")
    await rig.react(own, "👍")
    assert chat.answers() == []
    await rig.command("!send")
    assert chat.answers() == ["lunch?"]


async def test_a_text_for_an_overtaken_draft_is_not_sent(rig, chat, draft):
    own = await offer(rig, draft, "yes")
    await chat.write("and lend me 500?")
    await rig.react(own, "👍")
    assert chat.answers() == []


async def test_a_text_that_waits_is_forgotten_with_its_chat(rig, draft):
    await offer(rig, draft, "canary")
    await rig.command("!forget bob")
    assert "canary" not in await rig.stored()


def reply_with_files(rig, text="Here"):
    menu, speech = File("menu.pdf", "application/pdf", b"%PDF"), File("say.wav", "audio/wav", b"R")
    rig.companion.ask = AsyncMock(return_value=Reply(text, files=[menu], speech=speech))


def files_in(room):
    return [event for event in room.from_the_bridge() if "filename" in event.content]


async def test_the_owner_gets_the_files_and_the_speech_before_the_draft(rig, chat):
    reply_with_files(rig)
    await chat.write("menu?", **{"m.relates_to": {"rel_type": "m.thread", "event_id": "$root"}})
    *shown, draft = rig.control.from_the_bridge()[-3:]
    assert [file.body for file in shown] == ["With draft 1: menu.pdf", "With draft 1: say.wav"]
    assert not {ON_BEHALF_OF, ANSWERS, "m.relates_to"} & shown[0].content.keys()
    await rig.react(shown[0], "👍")
    assert chat.replies() == []

    await rig.react(draft, "👍")
    for seen, sent in zip(shown, files_in(chat.room), strict=True):
        assert seen.content["dailiao.payload"] == sent.content["dailiao.payload"]


async def test_a_draft_cannot_be_approved_before_it_has_been_shown(rig, chat):
    reply_with_files(rig)
    rig.accounts.bot.can_be_read_by = AsyncMock(return_value=False)
    await chat.write("menu?")
    await rig.command("!send")
    assert chat.replies() == []


@pytest.mark.parametrize(("text", "sent"), [("Here", 1), ("", 0)])
async def test_a_file_that_cannot_be_shown_is_not_sent(rig, chat, text, sent):
    reply_with_files(rig, text)
    rig.control.takes_files = False
    await chat.write("menu?")
    assert len(rig.drafts()) == sent
    await rig.command("!send")
    assert rig.notices("would not take the file “menu.pdf”")
    assert (len(chat.replies()), files_in(chat.room)) == (sent, [])


async def test_a_confirmed_reply_is_sent_in_the_drafts_place(rig, chat, draft):
    own = await offer(rig, draft, f"> <@bot:hs> {draft.body[:20]}\n\nYes, at one")
    await rig.react(own, "👍")
    [reply] = chat.replies()
    assert reply.body == "✍️ Alice: Yes, at one"
    assert reply.content[ON_BEHALF_OF] == ALICE
    assert reply.content[ANSWERS] == [chat.room.timeline[0].id]


async def test_a_token_is_never_sent_as_the_owners_text(rig, chat, draft):
    assert "holds a key" in await rig.reply(draft, f"use {TOKEN}")
    assert chat.answers() == []


async def test_an_attachment_is_never_sent_as_its_description(rig, chat, draft):
    assert "`!say " in await rig.reply(draft, "IMG_1.png", msgtype="m.image")
    assert chat.answers() == []
    assert "Drafts: 1" in await rig.command("!status")


@pytest.mark.parametrize(
    ("command", "answers"),
    [
        ("!send", ["lunch?"]),
        ("!send #1", ["lunch?"]),
        ("!send Bob", ["lunch?"]),
        ("!drop 1", []),
        ("!say 1 2 pm, “sharp”", ["✍️ Alice: 2 pm, “sharp”"]),
    ],
)
async def test_commands_do_the_same(rig, chat, draft, command, answers):
    await rig.command(command)
    assert chat.answers() == answers
    assert "Drafts: 0" in await rig.command("!status")


async def test_among_several_drafts_a_bare_command_asks_which(rig, chat, draft):
    other = await rig.chat(CAROL)
    await other.write("dinner?")
    assert "Draft 2, for Carol" in await rig.command("!send")
    assert "No such draft" in await rig.command("!send 3")
    await rig.reply(rig.drafts()[1], "!send")
    assert (chat.answers(), other.answers()) == ([], ["dinner?"])


async def test_a_draft_can_be_sent_until_it_expires(rig, chat, draft):
    await rig.advance(CONFIG.limits.max_draft_age - SECOND)
    await rig.react(draft, "👍")
    assert chat.answers() == ["lunch?"]


async def test_an_expired_draft_is_reported_and_never_sent(rig, chat, draft):
    await rig.advance(CONFIG.limits.max_draft_age)
    assert rig.notices("expired unsent")
    await rig.react(draft, "👍")
    await rig.reply(draft, "mine")
    assert chat.answers() == []


async def test_an_approval_during_an_outage_is_obeyed_once(rig, chat, draft):
    async with rig.down(HOUR):
        await rig.react(draft, "👍")
        await rig.command("!send 1")
    await rig.restart()
    assert chat.answers() == ["lunch?"]


async def test_a_draft_that_expires_during_an_outage_is_not_sent(rig, chat, draft):
    async with rig.down(CONFIG.limits.max_draft_age):
        await rig.react(draft, "👍")
    assert chat.answers() == []
    assert rig.notices("expired unsent")


async def test_a_further_message_overtakes_it_and_the_next_draft_covers_both(rig, chat, draft):
    await chat.write("or dinner?")
    await rig.react(draft, "👍")
    assert chat.answers() == []
    assert "> lunch?\n> or dinner?" in rig.drafts()[1].body

    await rig.react(rig.drafts()[1], "👍")
    assert rig.companion.questions[1].endswith("\nlunch?\nor dinner?")
    assert [len(reply.content[ANSWERS]) for reply in chat.replies()] == [2]


async def test_an_approval_that_was_overtaken_sends_nothing_and_says_so(rig, chat, draft):
    async with rig.down():
        await rig.command("!send")
        await chat.write("never mind")
    assert chat.answers() == []
    assert rig.notices("Draft 1 was not sent after all")


async def test_the_owners_own_message_overtakes_it(rig, chat, draft):
    await chat.owner_writes("sure")
    await rig.react(draft, "👍")
    assert chat.answers() == []


async def test_a_draft_for_a_deleted_message_is_not_sent(rig, chat, draft):
    await rig.post(chat.room, BOB, {"redacts": chat.room.timeline[0].id}, "m.room.redaction")
    await rig.react(draft, "👍")
    assert chat.answers() == []


async def test_a_draft_still_needs_its_word_after_a_change_to_auto(rig, chat, draft):
    await rig.command("!mode auto")
    assert chat.answers() == []
    await rig.react(draft, "👍")
    assert chat.answers() == ["lunch?"]


async def test_a_change_to_auto_in_mid_turn_makes_no_draft(rig, chat):
    async with rig.turn_in_flight():
        await chat.write("lunch?")
        await rig.command("!mode auto")
    assert (chat.answers(), rig.drafts()) == (["lunch?"], [])


async def test_a_draft_is_not_sent_to_a_chat_that_has_gained_a_third_person(rig, chat, draft):
    await chat.change(invited=frozenset([CAROL]))
    await rig.react(draft, "👍")
    assert chat.answers() == []


async def test_a_thumb_typed_in_reply_to_a_draft_approves_it(rig, chat, draft):
    await rig.reply(draft, "👍🏽 ")
    assert chat.answers() == ["lunch?"]


async def test_a_thumb_typed_by_itself_sends_nothing_and_says_how(rig, chat, draft):
    await rig.advance(HOUR)
    assert "sent nothing" in await rig.command("👍")
    assert chat.answers() == []


@pytest.mark.parametrize(
    ("text", "answers"),
    [("!say 1 Friday", ["✍️ Alice: Friday"]), ("!say 2 pm", ["✍️ Alice: 2 pm"]), ("!drop!", [])],
)
async def test_no_part_of_a_command_in_reply_to_a_draft_is_sent(rig, chat, draft, text, answers):
    await rig.reply(draft, text)
    assert chat.answers() == answers
    assert "Drafts: 0" in await rig.command("!status")


async def test_an_edit_overtakes_a_draft(rig, chat):
    overtaken = since_now("turns_total", outcome="overtaken")
    question = await chat.write("lunch at 1?")
    relation = {"rel_type": "m.replace", "event_id": question}
    new = {"msgtype": "m.text", "body": "no lunch"}
    await chat.write("* no lunch", **{"m.relates_to": relation, "m.new_content": new})

    assert "no longer waiting" in await rig.command("!send 1")
    await rig.command("!send 2")
    assert chat.answers() == ["no lunch"]
    assert overtaken() == 1


async def test_a_draft_for_as_many_messages_as_a_turn_takes_is_overtaken_too(rig, chat):
    async with rig.down():
        for _ in range(MAX_MESSAGES_PER_TURN):
            await chat.write("hello")
    await chat.write("never mind")

    assert "no longer waiting" in await rig.command("!send 1")
    assert chat.answers() == []
