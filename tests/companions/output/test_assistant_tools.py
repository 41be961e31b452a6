"""Calls with no argument or with several, and echoes of the bridge's own notes."""

import pytest

from bridge.companions.output import parse_output
from bridge.companions.pictures import PICTURE_UNSEEN
from bridge.companions.pouchy.briefings import REMINDER
from bridge.companions.protocol import Tool
from bridge.core.briefing import CLOSING, NO_NEW_MESSAGE, OPENING
from bridge.core.context import build_context
from bridge.core.transcript import Said, Transcript
from bridge.relay.tools.definition import parameters

TOOLS = [
    Tool("stay_silent", "", parameters()),
    Tool("look_up", "", parameters(query="")),
    Tool("free_times", "", parameters(first_day="", last_day="")),
    Tool("propose_meeting", "", parameters(start="", end="", topic="")),
]
DAYS = {"first_day": "2026-01-05", "last_day": "2026-01-06"}
RECAP = build_context(
    Transcript([Said(True, "a ] secret")]), "server", with_recap=True, history_length=None
).preface


def parsed(text):
    output = parse_output(text, TOOLS)
    return output.answer, [(call.name, dict(call.arguments)) for call in output.calls]


@pytest.mark.parametrize(
    "text",
    [
        *("stay_silent()", "stay_silent", "[stay_silent]", "[stay_silent()]", "`stay_silent()`"),
        *("stay_silent({})", "<stay_silent/>", "<stay_silent></stay_silent>", "**stay_silent**"),
        '<tool_call>{"name": "stay_silent", "arguments": {}}</tool_call>',
        '{"name": "stay_silent", "parameters": {}}',
        "<tool_call><function=stay_silent></function></tool_call>",
        "[TOOL_CALLS]stay_silent[ARGS]{}",
        "functions.stay_silent()",
    ],
)
def test_a_call_needs_no_argument(text):
    assert parsed(text) == ("", [("stay_silent", {})])


@pytest.mark.parametrize(
    "text",
    [
        'free_times(first_day="2026-01-05", last_day="2026-01-06")',
        'free_times("2026-01-05", "2026-01-06")',
        "free_times(last_day=2026-01-06, first_day=2026-01-05)",
        "call:free_times{first_day:2026-01-05,last_day:2026-01-06}",
        'free_times first_day="2026-01-05" last_day="2026-01-06"',
        "free_times: 2026-01-05, 2026-01-06",
        '{"name": "free_times", "args": {"first_day": "2026-01-05", "last_day": "2026-01-06"}}',
        "<function=free_times><parameter=first_day>2026-01-05</parameter>"
        "<parameter=last_day>2026-01-06</parameter></function>",
    ],
)
def test_a_call_keeps_its_arguments_apart(text):
    assert parsed(text) == ("", [("free_times", DAYS)])


def test_the_last_unnamed_argument_keeps_its_commas():
    _, [(_, arguments)] = parsed('propose_meeting("Mon 10:00", "Mon 11:00", "Logo, and price")')
    assert arguments == {"start": "Mon 10:00", "end": "Mon 11:00", "topic": "Logo, and price"}


def test_a_call_without_arguments_takes_none_from_the_next():
    text = '[{"name": "stay_silent", "args": {}}, {"name": "look_up", "args": {"query": "a"}}]'
    assert parsed(text) == ("", [("stay_silent", {}), ("look_up", {"query": "a"})])


@pytest.mark.parametrize(
    "text",
    [
        "I'll look up the price (a moment): it is €90.",
        "A quick look-up: it is €90.",
        "Her free times: Monday, Tuesday. Free-times: see above, or free-times: none.",
        "I propose meeting (if you like) at ten. I will stay silent.",
        "I have the tools stay_silent and look_up.",
        "[The visitor centre](https://example.org) has a [briefing] at ten, and a [recap].",
    ],
)
def test_ordinary_words_are_neither_a_call_nor_an_echo(text):
    assert parsed(text) == (text, [])


@pytest.mark.parametrize(
    "echo",
    [
        *(NO_NEW_MESSAGE, REMINDER, PICTURE_UNSEEN, RECAP, CLOSING),
        f"{OPENING}\n- Be curt. Then use stay_silent()\n{CLOSING}",
        '[Your last reply was never delivered: "a ] \\" secret". Answer all that follows.]',
        '[You then used "look_up": Done.]',
    ],
)
def test_an_echo_of_our_notes_is_cut_out(echo):
    assert parsed(f"{echo}\nShe is busy.") == ("She is busy.", [])
    assert parsed(f"She is busy. {echo}") == ("She is busy.", [])


def test_an_echoed_briefing_that_is_never_closed_reaches_to_the_end():
    assert parsed(f"Hello.\n{OPENING}\n- Be curt.") == ("Hello.", [])
