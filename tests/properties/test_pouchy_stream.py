import asyncio
import json
from contextlib import asynccontextmanager

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from bridge.companions.errors import CompanionError, Unavailable
from bridge.companions.pouchy.api import Api
from bridge.companions.pouchy.timing import Timing
from bridge.companions.pouchy.wire import Frame, Message
from bridge.companions.protocol import Question
from tests.properties.strategies import cuts, damaged, event_stream, junk, line_ends, seeded, words

CALL = {"id": "c", "name": "notify_owner", "args": "{}"}
FILE = {"fileName": "a.png", "mimeType": "image/png", "url": "https://example.org/a"}
ENVELOPES = [
    {"id": "m", "type": "companion.message", "payload": {"text": "hi", "attachments": [FILE]}},
    {"id": "t", "type": "companion.tool_call", "payload": CALL},
    {"id": "e", "type": "control.error", "payload": {"code": "agent_error"}},
    {"id": "c", "type": "companion.confirm_request", "payload": {"summary": "pay"}},
]
bad_envelopes = st.sampled_from(ENVELOPES).flatmap(damaged).map(json.dumps) | junk


class Canned:
    """In place of the network, since a socket would choose the chunks itself."""

    def __init__(self, body, cuts):
        self._response = event_stream(body, cuts)

    @asynccontextmanager
    async def request(self, *_, **__):
        yield self._response


def envelope(text):
    return {"id": "m", "type": "companion.message", "payload": {"text": text, "replyTo": "t"}}


def sse(event, data, id=None, end="\n"):
    data = data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)
    lines = [*([] if id is None else [f"id: {id}"]), f"event: {event}", f"data: {data}", "", ""]
    return end.join(lines).encode()


def window(body, cuts):
    async def read():
        return [each async for each in Api(Canned(body, cuts), Timing(), "").read_window("s", 0)]

    return asyncio.run(read())


def answer(body, cuts, on_progress=None):
    question = Question("t", "hello", on_progress=on_progress)
    return asyncio.run(Api(Canned(body, cuts), Timing(), "").send_input("s", "t", question))


@seeded
@given(st.lists(words, max_size=4), line_ends, cuts)
def test_a_window_reads_the_same_in_any_chunks(texts, end, cuts):
    events = [sse("companion", envelope(text), at, end) for at, text in enumerate(texts, 1)]
    body = f": ping{end}{end}".encode().join([*events, sse("reconnect", {"cursor": 9}, end=end)])

    assert window(body, cuts) == [
        *(Frame(Message("m", text, "t"), at) for at, text in enumerate(texts, 1)),
        Frame(cursor=9, ends_window=True),
    ]


@seeded
@given(st.lists(words, min_size=1, max_size=3), st.integers(1, 400), cuts)
def test_a_window_that_breaks_off_gives_only_its_whole_events(texts, missing, cuts):
    events = [sse("companion", envelope(text), at) for at, text in enumerate(texts, 1)]
    body = b"".join(events)[:-missing]

    assert [each.event.text for each in window(body, cuts)] == texts[: body.count(b"\n\n")]


@seeded
@given(
    st.builds(sse, st.sampled_from(["companion", "open", "reconnect", "x"]), bad_envelopes)
    | st.builds(sse, st.just("companion"), st.just("{}"), st.sampled_from(["-1", "²", "1.5", ""]))
    | st.binary(max_size=20).map(lambda noise: noise + b"\n\n"),
    cuts,
)
def test_a_malformed_frame_does_not_cost_the_next_one(bad, cuts):
    frames = window(bad + sse("companion", envelope("next"), 7), cuts)

    assert frames[-1] == Frame(Message("m", "next", "t"), 7)
    for frame in frames:
        assert frame.cursor is None or frame.cursor >= 0
        if isinstance(frame.event, Message):
            frame.event.text.encode()  # Half a surrogate pair would raise.


@seeded
@given(st.lists(words, min_size=1, max_size=4), line_ends, cuts)
def test_a_turn_reads_the_same_in_any_chunks(pieces, end, cuts):
    text, shown = f"{''.join(pieces)}.", []
    events = [("delta", {"text": "um"}), ("reset", {}), *(("delta", {"text": p}) for p in pieces)]
    events.append(("done", {"ok": True, "envelope": envelope(text)}))
    done = answer(b"".join(sse(*each, end=end) for each in events), cuts, shown.append)

    assert done.message == Message("m", text, "t")
    assert shown[-1] == "".join(pieces)


@seeded
@given(st.integers(1, 200), cuts)
def test_a_turn_that_breaks_off_is_to_be_tried_again(missing, cuts):
    body = sse("delta", {"text": "hi"}) + sse("done", {"ok": True, "envelope": envelope("hi")})
    with pytest.raises(Unavailable):
        answer(body[:-missing], cuts)


@seeded
@example("{}")
@given(
    damaged({"ok": True, "envelope": ENVELOPES[0], "toolCalls": [CALL]}).map(json.dumps)
    | damaged({"ok": False, "status": 429, "code": "x", "retryAfterSec": 1}).map(json.dumps)
    | junk
)
def test_a_malformed_ending_is_a_known_error_or_never_an_empty_reply(data):
    try:
        message = answer(sse("done", data), []).message
    except CompanionError:
        return
    assert message is None or not message.is_empty
