import pytest

from bridge.companions.errors import AgentFailed
from tests.support.openai import Answer

PARTS = {"content": [{"type": "thinking", "text": "secret"}, {"type": "text", "text": "Hi"}]}


@pytest.mark.parametrize(
    "pieces",
    [
        [{"reasoning": "secret"}, "Hi"],
        [{"reasoning_content": "secret"}, "Hi"],
        [PARTS],
        list("<think>secret</think>\n\nHi"),
        list("<thought>secret</thought>Hi"),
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


async def test_a_character_split_between_chunks_is_joined(rig, server):
    server.play(Answer(["\ud83d", "\ude00", "\ud83d"]))
    assert await rig.ask() == "😀\ufffd"
