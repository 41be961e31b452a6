import json

import pytest

from bridge.companions.output import parse_output
from bridge.relay.tools import notify_owner
from tests.companions.output.samples import (
    CALLS,
    PROSE_CALLS,
    REASONING,
    UNCLOSED_CALLS,
    UNOPENED_REASONING,
)

NOTE = "Bob is pushy, 很急 (again)"


def parsed(text):
    """The answer, and the notes for the owner."""
    output = parse_output(text.replace("$", NOTE), [notify_owner.TOOL.description])
    return output.answer, [value for call in output.calls for _, value in call.arguments]


def call(note):
    body = json.dumps({"name": "notify_owner", "arguments": {"note": note}})
    return f"<tool_call>{body}</tool_call>"


@pytest.mark.parametrize("reasoning", REASONING + UNOPENED_REASONING)
def test_only_the_answer_is_left_of_a_text_with_reasoning(reasoning):
    assert parsed(f"{reasoning}She is busy.") == ("She is busy.", [])


@pytest.mark.parametrize("reasoning", REASONING)
def test_reasoning_that_is_never_closed_reaches_to_the_end(reasoning):
    assert parsed(reasoning.partition("$")[0] + "$") == ("", [])


@pytest.mark.parametrize(
    "text",
    [
        "<think>$</think>\n<answer>\nShe is busy.\n</answer>",
        "She is busy. <reason>$</reason>",
        '<tool_response>{"text": "$"}</tool_response>She is busy.',
        "She is <think>$</think>busy.<|im_end|>",
        "<think>$</think>$</think>She is busy.",
        "<|channel|>final<|message|>She is busy.<|return|>",
        "$[BEGIN FINAL RESPONSE]She is busy.[END FINAL RESPONSE]<|end|>",
        '<tool_call>{"name": "web_search", "arguments": {"query": "$"}}</tool_call>She is busy.',
    ],
)
def test_no_marker_is_left_around_the_answer(text):
    assert parsed(text) == ("She is busy.", [])


@pytest.mark.parametrize("form", CALLS)
def test_a_call_is_for_the_owner_and_the_words_around_it_for_the_visitor(form):
    assert parsed(form) == ("", [NOTE] if "{note:$" not in form else [f"note:{NOTE}"])
    answer, notes = parsed(f"One moment.\n{form}\nShe knows.")
    assert (answer.split(), len(notes)) == (["One", "moment.", "She", "knows."], 1)


@pytest.mark.parametrize("form", UNCLOSED_CALLS)
def test_a_call_that_is_never_closed_reaches_to_the_end(form):
    assert parsed(f"One moment. {form}") == ("One moment.", [NOTE])


@pytest.mark.parametrize("form", PROSE_CALLS)
def test_a_call_in_prose_ends_with_its_paragraph(form):
    assert parsed(f"{form}\n\nShe knows.") == ("She knows.", [NOTE])


@pytest.mark.parametrize("note", ['He said "no", twice', "a\nb\\n 🙂 <b> } ]", "use notify_owner"])
def test_a_note_arrives_as_it_was_meant(note):
    assert parsed(call(note)) == ("", [note])
    assert parsed(call(note).removeprefix("<tool_call>")) == ("", [note])
    assert parsed(f"<function=notify_owner><parameter=note>{note}</function>") == ("", [note])


def test_a_note_that_holds_a_marker_is_neither_shown_nor_lost():
    assert parsed(call("He typed </think> twice") + "Done.") == (
        "Done.",
        ["He typed </think> twice"],
    )


def test_a_quote_that_was_not_escaped_does_not_end_a_note():
    assert parsed('notify_owner(note="He said "no" :) twice") Done.') == (
        "Done.",
        ['He said "no" :) twice'],
    )


@pytest.mark.parametrize(
    "text",
    [
        call("a") + call("b") + call("a"),
        '[TOOL_CALLS]notify_owner{"note": "a"}[TOOL_CALLS]notify_owner{"note": "b"}',
        '[{"args": {"note": "a"}, "name": "notify_owner"}, '
        '{"args": {"note": "b"}, "name": "notify_owner"}]',
    ],
)
def test_several_calls_are_each_made_once(text):
    assert parsed(text) == ("", ["a", "b"])


def test_a_call_within_reasoning_is_made_only_if_nothing_else_was_written():
    assert parsed(f"<think>{call('a')} No.</think>Hello.") == ("Hello.", [])
    assert parsed(f"<think>{call('a')}</think>{call('b')}") == ("", ["b"])
    assert parsed(f"<think>$ {call('a')}") == ("", ["a"])


def test_a_call_between_the_channels_of_gpt_oss_is_made():
    text = (
        'analysisWe see: $assistantcommentary to=functions.notify_owner json{"note": "a"}'
        "assistantfinalShe knows."
    )
    assert parsed(text) == ("She knows.", ["a"])


@pytest.mark.parametrize(
    "text",
    [
        *("1 < 2", "<b>bold</b>", "<thin ice>", "I <3 you <", " spaces stay \n", "<think tank>"),
        *("[thinking] Hm.", "[think](https://example.org)", "The analysis is final.", "x <|> y"),
        "analysis of it, and a thought\non that",
        "Here is my response: no.",
        *("✿ Hello ✿", "An <internal> tag, or `<tool_response>`.", "<internal affairs> rang."),
        "<answer>42</answer>",
        "She can come, but only if <reason> is filled in. Otherwise not.",
        "Write: cancel <booking> <reason>\nShe gives no refund.",
        "Models write `<think>`, and then `</think>`.",
        "It looks like `<think>...</think>`, or `[THINK]`; `<|im_end|>` ends it.",
        "The <think> and </think> tags, or a <tool_call> block.",
        "Wrap it in <think> and see. Put it between [THINK] and [/THINK].",
        "模型用`<think>`开头，用“</think>”结尾。",
        "I can use notify_owner (a tool), or notify_owner().",
        'My tool is notify_owner. Yours is\n```json\n{"name": "Bob", "age": [3]}\n```\nI see.',
    ],
)
def test_ordinary_text_is_unchanged(text):
    assert parsed(text) == (text, [])
