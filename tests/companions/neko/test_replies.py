import asyncio

import pytest

from bridge.companions.errors import AgentFailed, Misconfigured, Rejected, Unavailable
from bridge.companions.neko.api import MAX_FRAME_BYTES
from bridge.companions.protocol import Question
from bridge.core.limits import MAX_REPLY_LENGTH
from tests.companions.neko.rig import chat_info
from tests.support.neko import echo


async def test_a_plain_message_goes_unchanged_and_its_reply_comes_whole(neko, rig):
    reply = await rig.ask("Is 3/4 of you there? 你好")
    assert reply.text == "You said: Is 3/4 of you there? 你好"
    assert [turn.text for turn in neko.ledger] == ["Is 3/4 of you there? 你好"]


async def test_a_turn_is_answered_from_memory_until_it_settles(neko, rig):
    question = Question("turn", "hello")
    first = await rig.companion.ask(chat_info(), question)
    await neko.drop_sockets()
    assert await rig.companion.ask(chat_info(), question) == first
    assert len(neko.ledger) == 1

    rig.companion.settle(1, "turn")
    await rig.companion.ask(chat_info(), question)
    assert len(neko.ledger) == 2


async def test_a_blank_question_is_not_sent(neko, rig):
    with pytest.raises(Rejected):
        await rig.ask(" \n")
    assert neko.actions == []


async def test_progress_starts_afresh_when_the_server_retries(neko, rig):
    async def second_thoughts(turn):
        await turn.say("Wrong")
        await turn.retry()
        return "Right this time"

    neko.script, progress = second_thoughts, []
    reply = await rig.ask("hello", on_progress=progress.append)
    assert progress == ["Wrong", "", "Right th", "Right this time"]
    assert reply.text == "Right this time"


async def test_a_shortened_reply_replaces_the_long_one(neko, rig):
    async def ramble(turn):
        await turn.say("Short. And then on and on")
        await turn.discard("RESPONSE_LENGTH_TRUNCATED", "Short.")

    neko.script = ramble
    assert (await rig.ask("hello")).text == "Short."


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("RESPONSE_TOO_LONG", AgentFailed),
        ("RESPONSE_INVALID", AgentFailed),
        ("TEXT_GEN_ERROR_AFTER_PARTIAL", AgentFailed),
        ("SOMETHING_NEW", AgentFailed),
        ("API_KEY_REJECTED", Misconfigured),
    ],
)
async def test_a_discarded_reply_fails_and_shows_nothing_more(neko, rig, code, error):
    async def withdraw(turn):
        await turn.say("Half")
        await turn.discard(code)

    neko.script, progress = withdraw, []
    with pytest.raises(error):
        await rig.ask("hello", on_progress=progress.append)
    assert progress == ["Half", ""]

    neko.script = echo
    assert (await rig.ask("again")).text == "You said: again"


@pytest.mark.parametrize(
    ("code", "error", "cause"),
    [
        ("LLM_NO_RESPONSE", AgentFailed, "^LLM_NO_RESPONSE$"),
        ("LLM_UPSTREAM_ERROR", Unavailable, "^LLM_UPSTREAM_ERROR$"),
        ("PRIVATE", AgentFailed, "^no reply$"),
        ("API_KEY_REJECTED", Misconfigured, "mend the key"),
    ],
)
async def test_a_failed_model_call_is_told_in_our_own_words(neko, rig, code, error, cause):
    neko.script = lambda turn: turn.fail(code, {"error": "PRIVATE"})
    with pytest.raises(error, match=cause) as failure:
        await rig.ask("hello")
    assert "PRIVATE" not in repr(failure.value)


async def test_a_status_alone_fails_nothing(neko, rig):
    async def mute(turn):
        await turn.status("API_KEY_REJECTED")
        return "Fine"

    neko.script = mute
    assert (await rig.ask("hello")).text == "Fine"


async def test_a_callbacks_ending_ends_our_turn_too(neko, rig):
    async def callback(turn):
        await turn.say("Done")
        await turn.end("turn end agent_callback")

    neko.script = callback
    assert (await rig.ask("hello")).text == "Done"


async def test_an_abandoned_turn_is_no_reply(neko, rig):
    async def abandon(turn):
        await turn.say("Half")
        await turn.end("turn abandoned")

    neko.script = abandon
    with pytest.raises(AgentFailed):
        await rig.ask("hello")


async def test_the_endings_of_other_turns_cut_nothing_short(neko, rig):
    async def interrupted(turn):
        await turn.end(request_id=None)
        await turn.say("One, ")
        await turn.end(request_id=None)
        await turn.end("turn abandoned", request_id="another")
        return "two"

    neko.script = interrupted
    assert (await rig.ask("hello")).text == "One, two"


async def test_an_ending_without_an_id_counts_when_nothing_follows(neko, start):
    async def unlabelled(turn):
        await turn.say("All of it")
        await turn.end(request_id=None)

    neko.script = unlabelled
    assert (await start({"grace": 0.01}).ask("hello")).text == "All of it"


@pytest.mark.parametrize(
    "frame",
    [
        {"type": "gemini_response", "text": "A plugin's news", "request_id": None},
        {"type": "gemini_response", "text": "Another's reply", "request_id": "another"},
        {"type": "response_discarded", "will_retry": False, "request_id": "another"},
        {"type": "expression", "message": "happy"},
        {"type": "status", "message": "not JSON"},
        {"type": "system", "data": ["turn end"]},
        {"type": ["pong"]},
        ["not", "an", "object"],
        "not JSON",
        b"a sound without its header",
    ],
)
async def test_what_is_not_ours_or_not_known_is_ignored(neko, rig, frame):
    async def noisy(turn):
        await turn.say("One, ")
        await neko.broadcast(frame)
        return "two"

    neko.script = noisy
    assert (await rig.ask("hello")).text == "One, two"


async def test_an_endless_reply_is_given_up(neko, rig):
    async def endless(turn):
        text = "x" * (MAX_REPLY_LENGTH + 1)
        await turn.send({"type": "gemini_response", "text": text, "request_id": turn.request_id})

    neko.script = endless
    with pytest.raises(AgentFailed, match="too long"):
        await rig.ask("hello")


async def test_an_enormous_frame_closes_the_socket(neko, rig):
    neko.script = lambda turn: turn.send(bytes(MAX_FRAME_BYTES + 1))
    with pytest.raises(Unavailable, match="socket closed"):
        await rig.ask("hello")


async def test_a_turn_that_never_ends_has_a_deadline(neko, start):
    neko.script = lambda _turn: asyncio.Future()
    with pytest.raises(Unavailable, match="no reply in time"):
        await start({"turn": 0.2}).ask("hello")
