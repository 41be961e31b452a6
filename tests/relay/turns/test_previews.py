"""Where streaming by edits meets the owner's commands, and files."""

import asyncio

import pytest

from bridge.companions.errors import Rejected
from bridge.companions.protocol import Reply
from bridge.core.media import File
from bridge.matrix.errors import Unreachable
from bridge.relay.turns import previews
from tests.relay.rig import ALICE


@pytest.fixture(autouse=True)
async def _streaming_with_speech(rig, monkeypatch):
    shown, show = asyncio.Event(), previews.Preview._show

    async def show_and_tell(*arguments):
        event = await show(*arguments)
        shown.set()
        return event

    async def ask(chat_info, question):
        for text in ("half", "half and", "half and h"):
            shown.clear()
            question.on_progress(f"<think></think>{text}")  # Else a first reply is not shown.
            await shown.wait()
        await rig.companion.gate.go_through()
        return Reply("half and half", speech=File("voice.wav", "audio/wav", b"RIFF"))

    monkeypatch.setattr(previews, "_FIRST_PAUSE_SECONDS", 0.001)
    monkeypatch.setattr(previews.Preview, "_show", show_and_tell)
    rig.companion.ask = ask
    await rig.reconfigure(streaming={"enabled": True, "max_edits": 3})


def assert_all_is_redacted(chat, count):
    assert sorted(chat.room.redacted) == sorted(event.id for event in chat.replies())
    assert len(chat.replies()) == count


@pytest.mark.parametrize("command", ["!pause", "!forget bob", "!logout"])
async def test_half_a_reply_does_not_stay_in_the_chat(rig, chat, command):
    async with rig.turn_in_flight():
        await chat.write("hello")
        await rig.command(command)
    assert_all_is_redacted(chat, count=3)


async def test_a_takeover_redacts_the_edits_too_even_across_a_crash(rig, any_chat):
    async with rig.turn_in_flight():
        await any_chat.write("hello")
        async with rig.down():
            await any_chat.owner_writes("Here I am")
    assert_all_is_redacted(any_chat, count=3)


@pytest.mark.parametrize("lost", [1, 2])
async def test_an_event_whose_send_seemed_to_fail_is_redacted_too(rig, chat, lost):
    send = rig.accounts.bot.send

    async def send_and_time_out(room, *rest, **options):
        event = await send(room, *rest, **options)
        if room == chat.room.id and len(chat.replies()) == lost:
            timed_out.set()
            raise Unreachable("TimeoutError")
        return event

    async def ask(chat_info, question):
        while not timed_out.is_set():
            question.on_progress("<think></think>half" + " more" * len(chat.replies()))
            await asyncio.sleep(0)
        raise Rejected("no")

    timed_out = asyncio.Event()
    rig.accounts.bot.send, rig.companion.ask = send_and_time_out, ask
    await chat.write("hello")
    await rig.sync()
    await rig.restart()
    assert_all_is_redacted(chat, count=lost)


async def test_a_refused_file_leaves_the_text_standing_as_the_answer(rig, chat):
    chat.room.takes_files = False
    await chat.write("hello")
    assert chat.answers()[-1].endswith("half and half")
    assert chat.room.redacted == []
    assert rig.notices("voice.wav")
    assert "it was answered" in await rig.command("!why bob")


async def test_no_preview_is_stored_or_shown_while_sends_are_scarce(rig, chat):
    class Account(type(rig.accounts.bot)):
        @property
        def has_sends_to_spare(self):
            looked.set()
            return False

    async def ask(chat_info, question):
        question.on_progress("<think></think>half")
        await looked.wait()
        return Reply("half and half")

    looked = asyncio.Event()
    rig.accounts.bot.__class__, rig.companion.ask = Account, ask
    await chat.write("hello")
    assert [answer[-13:] for answer in chat.answers()] == ["half and half"]


async def test_a_reply_that_is_still_growing_yields_to_the_removal_of_a_note(rig, chat):
    await rig.command("!note secret")
    async with rig.turn_in_flight():
        await chat.write("hello")
        await rig.command("!unnote 1")

        async def ask_anew(*_):
            return Reply("I know nothing")

        rig.companion.ask = ask_anew
    standing = [event.body for event in chat.replies() if event.id not in chat.room.redacted]
    assert ["I know nothing" in body for body in standing] == [True]


async def test_a_growing_reply_that_is_deleted_leaves_nothing_and_is_not_made_anew(rig, chat):
    async with rig.turn_in_flight():
        await chat.write("hello")
        await chat.delete(chat.replies()[0].id, sender=ALICE)
    assert_all_is_redacted(chat, count=3)
