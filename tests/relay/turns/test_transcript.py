"""What a backend is told of the past is what was really said."""

from dataclasses import replace

import pytest

from bridge.core.limits import DAY, HOUR
from bridge.core.turns import ToolCall
from tests.relay.rig import ALICE, CAROL


@pytest.fixture
def model(rig):
    """A backend with no memory of its own."""
    rig.companion.abilities = replace(rig.companion.abilities, history_length=400)
    return rig.companion


@pytest.fixture(params=["with a memory", "without"])
def backend(rig, request):
    return request.getfixturevalue("model") if request.param == "without" else rig.companion


def history(companion):
    return [(exchange.question, exchange.reply) for exchange in companion.history]


def request_to(companion):
    uses = [use.call.arguments for exchange in companion.history for use in exchange.tool_uses]
    return repr((history(companion), uses, companion.questions[-1]))


async def notify(rig, note, name="call"):
    await rig.host.use_tool(rig.companion.chat_info, ToolCall(name, "notify_owner", {"note": note}))


async def test_the_history_is_one_chats_own_and_outlasts_a_restart(rig, chat, model):
    await chat.write("one")
    await (await rig.chat(CAROL)).write("marmalade")
    await rig.restart()
    await chat.write("two")
    assert history(model) == [("one", "You said: one")]
    assert model.questions[-1] == "two"


async def test_the_oldest_exchanges_leave_a_full_history(chat, model):
    for text in ("a" * 90, "b" * 90, "c" * 90, "d"):
        await chat.write(text)
    assert [question[0] for question, _ in history(model)] == ["b", "c"]


async def test_tool_calls_are_kept_and_a_repeated_one_is_made_once(rig, chat, model):
    async with rig.turn_in_flight():
        await chat.write("one")
        await notify(rig, "Bob called")
        await notify(rig, "Bob called", name="the same words")
        await notify(rig, "worded anew after a crash")
    await chat.write("two")
    [use] = model.history[0].tool_uses
    assert (use.call.arguments, use.result.ok) == ({"note": "Bob called"}, True)
    assert len(rig.notices("calls for you")) == 1


async def test_an_overtaken_draft_is_not_taken_for_said(rig, chat, backend):
    backend.script = lambda text: "12 Elm St" if "address?" in text else "You are welcome"
    await rig.command("!mode draft")
    await chat.write("what is the address?")
    await chat.write("thanks!")
    await rig.command("!send")

    assert "12 Elm St" in chat.answers()[0]
    assert backend.questions[-1].endswith("what is the address?\nthanks!")
    assert not history(backend)


@pytest.mark.parametrize("verdict", ["!drop", "!say 1 ask me tomorrow"])
async def test_a_backend_hears_once_that_its_reply_went_unsent(rig, chat, backend, verdict):
    backend.script = lambda text: "Yes, 500." if text == "lend me 500?" else "Hello."
    await rig.command("!mode draft")
    await chat.write("lend me 500?")
    await rig.command(verdict)
    await rig.command("!mode auto")
    await chat.write("well?")

    note, question = backend.questions[-1].split("\n")
    assert ("never delivered" in note, question) == (True, "well?")
    assert "tomorrow" not in request_to(backend)
    await chat.write("bye")
    assert backend.questions[-1] == "bye"
    assert "Yes, 500." not in request_to(backend)


async def test_an_approved_draft_is_said(rig, chat, model):
    await rig.command("!mode draft")
    await chat.write("one")
    await rig.command("!send")
    await chat.write("two")
    assert (history(model), model.questions[-1]) == ([("one", "You said: one")], "two")


async def test_an_edit_is_applied_and_goes_when_it_is_deleted(chat, model):
    model.script = lambda text: "Noted."
    edit = await chat.edit(await chat.write("on Tuesday"), "on Friday")
    await chat.write("two")
    [(question, reply)] = history(model)
    assert ("has edited" in question, question.split("\n")[1], reply) == (
        True,
        "on Friday",
        "Noted.",
    )
    await chat.delete(edit)
    await chat.write("three")
    assert "Friday" not in request_to(model)


async def test_nobody_edits_anothers_message(chat, model):
    await chat.edit(await chat.write("mine"), "forged", sender=ALICE)
    await chat.edit(chat.replies()[0].id, "forged")
    await chat.write("two")
    assert history(model) == [("mine", "You said: mine")]


async def test_an_edit_takes_the_old_words_out_of_a_draft(rig, chat, backend):
    await rig.command("!mode draft")
    await chat.edit(await chat.write("on Tuesday"), "on Friday")
    assert "Tuesday" not in request_to(backend)
    assert backend.questions[-1].endswith("on Friday")


@pytest.mark.parametrize("when", ["answered", "in flight", "drafted", "overtaken", "left"])
async def test_a_deleted_message_never_reaches_the_backend_again(rig, chat, backend, when):
    await rig.command("!recap on")
    await rig.command(
        {"drafted": "!mode draft", "overtaken": "!mode draft", "left": "!off"}.get(when, "!on")
    )
    async with rig.turn_in_flight():
        secret = await chat.write("my pin is 4711")
        if when != "left":
            await notify(rig, "his pin is 4711")
        if when == "in flight":
            await chat.delete(secret)
    if when == "overtaken":
        await chat.write("got it?")
    await chat.delete(secret)
    await rig.command("!on")
    await chat.write("hello")
    assert backend.questions[-1].endswith("hello")
    assert "4711" not in request_to(backend)


async def test_a_reply_that_the_owner_deletes_is_gone(rig, any_chat, model):
    model.script = lambda text: "She is at 12 Elm St."
    await any_chat.write("where is she?")
    await any_chat.delete(any_chat.replies()[0].id, sender=ALICE)
    assert "Elm" not in await rig.stored()
    await any_chat.write("hello")
    assert "Elm" not in request_to(model)


async def test_a_reply_that_the_owner_edits_becomes_their_own_words(rig, model):
    chat = await rig.chat(is_linked=True)
    model.script = lambda text: "At five."
    await chat.write("when?")
    await chat.edit(chat.replies()[0].id, "At six.", sender=ALICE)
    await chat.write("ok")
    assert "At " not in request_to(model)
    await rig.command("!recap on")
    await chat.write("sure?")
    assert "At six." in request_to(model)


async def test_a_recap_leaves_the_history_when_it_is_turned_off(rig, chat, model):
    model.script = lambda text: "Hello."
    await rig.command("!recap on")
    await chat.owner_writes("dinner at eight")
    await chat.write("left to her")
    await rig.advance(HOUR)
    await chat.write("one")
    await chat.write("two")
    assert all(words in request_to(model) for words in ("dinner", "left to her"))
    await rig.command("!recap off")
    await chat.write("three")
    assert history(model) == [("one", "Hello."), ("two", "Hello.")]


@pytest.mark.parametrize("erasure", ["retention", "!forget bob"])
async def test_what_is_erased_leaves_the_history_and_the_store(rig, chat, model, erasure):
    async with rig.turn_in_flight():
        await chat.write("marmalade")
        await notify(rig, "marmalade")
    if erasure == "retention":
        await rig.advance(8 * DAY)
        async with rig.database.transaction() as tx:
            await tx.upkeep.prune(tx.now - 7 * DAY, tx.now)
    else:
        await rig.command(erasure)
    await chat.write("hello")
    assert "marmalade" not in request_to(model) + await rig.stored()


async def test_what_was_said_to_one_server_is_not_shown_to_another(rig, chat, backend):
    await rig.command("!recap on")
    await chat.write("marmalade")
    await rig.command("!mode draft")
    await chat.write("more marmalade")
    await rig.command("!drop")
    await rig.reconfigure(backends={"pouchy": {"base_url": "https://elsewhere.example"}})
    await rig.command("!login pchy_another_token")
    await chat.write("hello")
    assert (history(backend), backend.questions[-1]) == ([], "hello")


async def test_an_edit_while_a_draft_is_written_gets_a_new_draft(rig, chat):
    await rig.command("!mode draft")
    async with rig.turn_in_flight():
        await chat.edit(await chat.write("lend me 5?"), "lend me 5000?")
    [draft] = rig.drafts()
    assert "lend me 5?" not in draft.body


async def test_a_deleted_edit_of_a_waiting_message_is_not_sent(rig, chat):
    async with rig.down():
        await chat.delete(await chat.edit(await chat.write("hello"), "my pin is 4711"))
    assert "4711" not in repr(rig.companion.questions) + await rig.stored()


async def test_a_deletion_counts_while_a_third_person_is_in_a_linked_chat(rig, model):
    chat = await rig.chat(is_linked=True)
    secret = await chat.write("my pin is 4711")
    await chat.change(invited=frozenset([CAROL]))
    await chat.delete(secret)
    await chat.change(invited=frozenset())
    await chat.write("hello")
    assert model.questions[-1] == "hello"
    assert "4711" not in request_to(model)


async def test_a_backend_hears_that_its_endless_reply_went_unsent(rig, chat):
    rig.companion.script = lambda text: "x" * 70_000
    await chat.write("one")
    await chat.write("two")
    assert "never delivered" in rig.companion.questions[-1]


async def test_a_redraft_does_not_notify_the_owner_again_in_the_same_words(rig, chat):
    await rig.command("!mode draft")
    for text in ("one", "two"):
        async with rig.turn_in_flight():
            await chat.write(text)
            await notify(rig, "Bob called", name=text)
    assert len(rig.notices("calls for you")) == 1


async def test_what_the_owner_took_over_is_not_repeated_to_the_backend(rig, chat, backend):
    async with rig.turn_in_flight():
        await chat.write("marmalade")
        await chat.owner_writes("mine")
    await rig.advance(HOUR)
    await chat.write("hello")
    assert "marmalade" not in request_to(backend)
