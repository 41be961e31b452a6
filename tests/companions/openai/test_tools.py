import pytest

from bridge.companions.errors import AgentFailed, Unavailable
from bridge.companions.openai.turn import MAX_TOOL_ROUNDS
from tests.support.openai import Answer, Failure


def notify(*notes, saying=()):
    return Answer(saying, calls=[("notify_owner", {"note": note}) for note in notes])


def whole_call(arguments, **details):
    return {
        "tool_calls": [{"function": {"name": "notify_owner", "arguments": arguments}, **details}]
    }


def notes(rig):
    return [call.arguments.get("note") for call in rig.calls]


@pytest.mark.parametrize("streams", [True, False])
async def test_calls_are_made_and_their_results_shown_to_the_model(rig, server, streams):
    server.streams = streams
    server.play(notify("Bob is at the door", "It rains"), "I told her.")
    assert await rig.ask() == "I told her."
    assert notes(rig) == ["Bob is at the door", "It rains"]
    assert [each["tool_call_id"] for each in server.ledger[1].messages[-2:]] == ["call_0", "call_1"]


IN_TEXT = "<tool_call><function=notify_owner><parameter=note>Bob called</parameter></function>"


@pytest.mark.parametrize("streams", [True, False])
async def test_a_call_left_in_the_text_is_made_and_its_result_shown(rig, server, streams):
    server.streams = streams
    server.play(IN_TEXT, "I told her.")
    assert await rig.ask() == "I told her."
    assert notes(rig) == ["Bob called"]
    assert server.ledger[1].tool_results == ["Done."]
    assert "Bob called" not in "".join(rig.progress)


async def test_a_call_left_in_the_text_is_made_though_no_tools_were_offered(rig, server):
    rig.restart(tools=False)
    server.play(f"I will tell her. {IN_TEXT}")
    assert await rig.ask() == "I will tell her."
    assert notes(rig) == ["Bob called"]


async def test_calls_that_share_an_index_stay_apart(rig, server):
    calls = [
        whole_call('{"note": "a"}', id="x", index=0),
        whole_call({"note": "b"}, id="y", index=0),
    ]
    server.play(Answer(calls))
    await rig.ask()
    assert notes(rig) == ["a", "b"]


async def test_broken_arguments_count_as_none(rig, server):
    server.play(Answer([whole_call('{"note": ')]))
    await rig.ask()
    assert rig.calls[0].arguments == {}
    assert server.ledger[1].messages[-2]["tool_calls"][0]["function"]["arguments"] == "{}"


async def test_a_turn_repeated_after_a_crash_makes_its_call_under_the_same_id(rig, server):
    server.play(notify("Bob called"), Failure(503), notify("There was a call from Bob"))
    with pytest.raises(Unavailable):
        await rig.attempt()
    rig.restart()
    await rig.attempt(is_repeat=True)
    first, second = rig.calls
    assert first.id == second.id


async def test_another_turn_makes_another_call(rig, server):
    server.play(notify("one"), "Yes.", notify("two"))
    await rig.attempt(turn="given up")
    await rig.attempt(turn="next")
    assert notes(rig) == ["one", "two"]
    assert rig.calls[0].id != rig.calls[1].id


async def test_a_call_in_a_cut_stream_is_not_made(rig, server):
    server.play(Answer(calls=notify("one").calls, finish=None))
    with pytest.raises(Unavailable):
        await rig.ask()
    assert rig.calls == []


async def test_words_beside_a_call_are_the_reply_if_none_follow(rig, server):
    server.play(notify("one", saying=["I will tell her."]), "")
    assert await rig.ask() == "I will tell her."


async def test_a_model_that_only_ever_calls_is_stopped(rig, server):
    server.play(*(notify(f"note {number}") for number in range(10)))
    with pytest.raises(AgentFailed):
        await rig.ask()
    assert len(rig.calls) == len(server.ledger) == MAX_TOOL_ROUNDS + 1
    assert not server.ledger[-1].tools


async def test_a_model_that_repeats_its_call_is_asked_without_tools_for_that_turn(rig, server):
    server.play(*[notify("Bob called"), notify("Bob called"), "I told her."] * 2)
    for turns in (1, 2):
        assert await rig.ask() == "I told her."
        assert notes(rig) == ["Bob called"] * turns
    assert [bool(request.tools) for request in server.ledger] == [True, True, False] * 2
    assert server.ledger[-1].text.endswith("Done.]\n\nNow write your reply to the visitor.")


@pytest.mark.parametrize(
    "refusal",
    [
        Failure(400, "gemma:2b does not support tools"),
        Failure(500, "tools param requires --jinja flag"),
        Failure(400, '"auto" tool choice requires --enable-auto-tool-choice to be set'),
        Failure(404, "No endpoints found that support tool use."),
    ],
)
async def test_a_server_without_tools_is_offered_them_only_once(rig, server, refusal):
    server.play(refusal)
    assert await rig.ask("one") == "You said: one"
    await rig.ask()
    assert [request.tools for request in server.ledger] == [["notify_owner"], [], []]
    assert "cannot contact the owner" in server.ledger[-1].prompt


async def test_one_botched_call_does_not_cost_later_turns_their_tools(rig, server):
    server.play(Failure(400, "Failed to call a function.", "tool_use_failed"))
    await rig.ask()
    await rig.ask()
    assert [bool(request.tools) for request in server.ledger] == [True, False, True]
