import pytest
from hypothesis import given
from hypothesis import strategies as st

from bridge.companions.errors import AgentFailed
from bridge.companions.openai.reasoning import Sieve
from tests.support.openai import Answer

PARTS = {"content": [{"type": "thinking", "text": "secret"}, {"type": "text", "text": "Hi"}]}


@pytest.mark.parametrize(
    "pieces",
    [
        [{"reasoning": "secret"}, "Hi"],
        [{"reasoning_content": "secret"}, "Hi"],
        [PARTS],
        list("<think>secret</think>\n\nHi"),
        list("<THINKING>secret</THINKING>Hi"),
        list("secret</think>Hi"),
        list("Hi <think>secret"),
    ],
)
async def test_reasoning_reaches_neither_reply_nor_progress_nor_history(rig, server, pieces):
    server.play(Answer(pieces), Answer(pieces))
    assert [await rig.ask(), await rig.ask()] == ["Hi", "Hi"]
    assert set(rig.progress) <= {"H", "Hi"}
    assert "secret" not in server.ledger[1].prompt


async def test_nothing_but_reasoning_is_no_reply(rig, server):
    server.play("<think>secret, and more")
    with pytest.raises(AgentFailed):
        await rig.ask()
    assert rig.progress == []


async def test_progress_flows_once_the_model_is_known_to_hide_no_reasoning(rig, server):
    server.play("One two", "Three four")
    await rig.ask()
    await rig.ask()
    assert rig.progress == ["One two", "Three", "Three four"]


async def test_a_model_that_once_began_with_unmarked_reasoning_is_not_trusted_again(rig, server):
    server.play("secret</think>One", "Two", "secret </think>Three four")
    for _ in range(3):
        await rig.ask()
    assert rig.progress == ["One", "Two", "Three", "Three four"]


@pytest.mark.parametrize("text", ["1 < 2", "<b>bold</b>", "<thin ice>", "I <3 you <"])
async def test_other_angle_brackets_are_kept(rig, server, text):
    server.play(Answer(list(text)))
    assert await rig.ask() == text


async def test_a_character_split_between_chunks_is_joined(rig, server):
    server.play(Answer(["\ud83d", "\ude00", "\ud83d"]))
    assert await rig.ask() == "😀\ufffd"


@given(st.lists(st.sampled_from(["<", "/", "think", "ing", ">", "<think>", "</think>", "a"])))
def test_it_does_not_matter_where_a_text_is_split(pieces):
    whole, split = Sieve(), Sieve()
    whole.add("".join(pieces))
    for piece in pieces:
        split.add(piece)
    assert split.finish() == whole.finish()
