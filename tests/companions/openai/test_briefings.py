from dataclasses import replace
from datetime import timedelta

import pytest

from bridge.companions.errors import AgentFailed, Rejected
from bridge.core.context import Exchange
from bridge.core.turns import ToolResult
from bridge.relay.tools import TOOLS
from bridge.relay.tools.definition import LONGEST_RESULT
from tests.companions.briefings import ANSWER, NOW, briefing
from tests.companions.openai.rig import BOB, PICTURE
from tests.companions.openai.test_turns import TOO_LONG, questions
from tests.support.openai import Answer, Failure

WITH_ALL_TOOLS = replace(BOB, tools=[tool.description for tool in TOOLS.values()])


def history(count, sign="x"):
    return [Exchange(f"t{n}", f"{n}:".ljust(200, sign), sign * 200) for n in range(count)]


def notes(count, sign="x"):
    return [f"note {n}:".ljust(500, sign) for n in range(count)]


def note_count(request):
    return request.instructions.count("- note ")


def look_up(number):
    return Answer(calls=[("look_up", {"query": f"query {number}"})])


async def test_the_one_system_message_begins_alike_from_turn_to_turn(rig, server):
    chat = replace(WITH_ALL_TOOLS, persona="In Oslo.")
    await rig.ask(chat_info=chat, briefing=briefing("The rate is €90."))
    later = briefing("The rate is €90.", now=NOW + timedelta(days=1), answers=[ANSWER])
    await rig.ask(chat_info=replace(chat, tools=chat.tools[:1]), briefing=later)
    first, second = (request.instructions for request in server.ledger)
    same = first[: next(at for at, sign in enumerate(first) if sign != second[at])]
    assert all(words in same for words in ("Alice", "Bob", "In Oslo.", "The rate is €90."))
    assert [each["role"] for each in server.ledger[1].messages].count("system") == 1


async def test_a_tool_that_ends_the_turn_is_followed_by_no_request(rig, server):
    rig.result = ToolResult(ok=True, text="Nothing will be sent.", ends_turn=True)
    server.play(Answer(["Fine."], calls=[("stay_silent", {})]), "stay_silent()")
    assert [await rig.ask("ok", WITH_ALL_TOOLS) for _ in range(2)] == ["", ""]
    assert len(server.ledger) == len(rig.calls) == 2


@pytest.mark.parametrize("sign", ["x", "好"])
async def test_the_oldest_history_gives_way_to_notes_and_results(rig, server, sign):
    rig.result = ToolResult(ok=True, text=sign * LONGEST_RESULT)
    server.play(*map(look_up, range(4)))
    told = briefing(*notes(8, sign))
    await rig.ask("now", WITH_ALL_TOOLS, history=history(20, sign), briefing=told)
    last = server.ledger[-1]
    assert all(request.length < 20_000 for request in server.ledger)
    assert (note_count(last), len(last.tool_results), bool(last.tools)) == (8, 4, True)
    assert 1 < len(questions(last)) < len(questions(server.ledger[0]))
    assert questions(last)[-2].startswith("19:")


async def test_passages_give_way_once_no_history_is_left(rig, server):
    rig.result = ToolResult(ok=True, text='"' * LONGEST_RESULT)
    server.play(*map(look_up, range(3)))
    chat = replace(WITH_ALL_TOOLS, persona="x" * 2000)
    await rig.ask("now", chat, history=history(20), briefing=briefing(*notes(8)))
    last = server.ledger[-1]
    assert last.length < 20_000
    assert (questions(last), 0 < note_count(last) < 8) == (["now"], True)


async def test_a_long_question_costs_history_but_no_passage_and_a_picture_neither(rig, server):
    details = {"history": history(20), "briefing": briefing(*notes(8))}
    await rig.ask("x" * 16_000, **details)
    await rig.ask(pictures=[replace(PICTURE, data=b"x" * 50_000)], **details)
    assert [(len(questions(it)), note_count(it)) for it in server.ledger] == [(1, 8), (21, 8)]


@pytest.mark.parametrize(
    ("settings", "exchanges", "passages"),
    [({"history_characters": 40_000}, 80, 8), ({"note_characters": 30_000}, 20, 60)],
)
async def test_an_operator_who_asks_for_more_gets_it(rig, server, settings, exchanges, passages):
    rig.restart(**settings)
    await rig.ask(history=history(exchanges), briefing=briefing(*notes(passages)))
    [request] = server.ledger
    assert (len(questions(request)), note_count(request)) == (exchanges + 1, passages)


async def test_an_overflow_costs_the_history_and_then_the_passages(rig, server):
    server.play(*[TOO_LONG] * 5)
    with pytest.raises(Rejected):
        await rig.ask(history=history(1), briefing=briefing(*notes(4), answers=[ANSWER]))
    assert [note_count(request) for request in server.ledger] == [4, 4, 2, 1, 0]
    assert ANSWER.text in server.ledger[-1].prompt


async def test_a_billed_overflow_leaves_fewer_passages_to_the_next_attempt(rig, server):
    server.play(Answer([], finish="model_context_window_exceeded"))
    with pytest.raises(AgentFailed):
        await rig.attempt(briefing=briefing(*notes(4)))
    await rig.attempt(briefing=briefing(*notes(4)), is_repeat=True)
    assert [note_count(request) for request in server.ledger] == [4, 2]


async def test_a_servers_complaint_quotes_no_note_answer_wish_or_result(rig, server):
    secrets = [f"the {kind} is about zebras" for kind in ("note", "answer", "wish", "result")]
    rig.result = ToolResult(ok=True, text=secrets[3])
    server.play(look_up(1), *[Failure(400, f"Bad input: {'; '.join(secrets)}")] * 9)
    told = briefing(secrets[0], answers=[replace(ANSWER, text=secrets[1])], changes=[secrets[2]])
    with pytest.raises(Rejected) as failure:
        await rig.ask(briefing=told)
    assert "Bad input" in failure.value.reason
    assert not any(kind in failure.value.reason for kind in ("note", "answer", "wish", "result"))
