"""A WebSocket delivers whole frames, so here the chunks are the pieces that a reply comes in."""

import json
from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from bridge.companions.errors import CompanionError
from bridge.companions.neko.attempt import Attempt
from bridge.companions.neko.wire import TurnFrame, parse_frame
from bridge.companions.protocol import Question
from tests.properties.strategies import damaged, junk, seeded, words

OURS = "the request's id"
CODE = json.dumps({"code": "LLM_NO_RESPONSE"})


def text(piece, request=OURS):
    return {"type": "gemini_response", "request_id": request, "turn_id": "s", "text": piece}


def end(request=OURS):
    return {"type": "system", "data": "turn end", "request_id": request}


def discard(request=OURS):
    return {"type": "response_discarded", "request_id": request, "will_retry": True}


OTHERS = [
    *(text("not ours", "another"), text("not ours", None), end("another"), discard("another")),
    *({"type": "status", "message": CODE}, {"type": "audio_chunk", "speech_id": "s"}),
    *({"type": "pong"}, {"type": "catgirl_switched"}, b"\0\1"),
]
noise = st.lists(st.sampled_from(OTHERS) | junk, max_size=2)


def attempt_after(frames):
    attempt = Attempt(Question("t", "hello"), wants_speech=False)
    request = attempt.inputs("Bob")[-1]["request_id"]
    for each in frames:
        data = each if isinstance(each, str | bytes) else json.dumps(each).replace(OURS, request)
        if isinstance(frame := parse_frame(data), TurnFrame):
            attempt.take(frame)
    return attempt


@seeded
@given(st.lists(st.tuples(words, noise), max_size=5), st.lists(words, max_size=2))
def test_a_reply_is_its_own_pieces_whatever_comes_between(pieces, withdrawn):
    frames = [*map(text, withdrawn), discard(), text("So")]
    for piece, between in pieces:
        frames += [*between, text(piece)]

    assert not attempt_after(frames).is_answered
    attempt = attempt_after([*frames, end(), text("too late")])
    assert attempt.is_answered
    assert attempt.reply().text == f"So{''.join(piece for piece, _ in pieces)}".strip()


@seeded
@given(st.lists(st.sampled_from([text("a"), end(), discard(), *OTHERS[:-1]]).flatmap(damaged)))
def test_malformed_frames_end_in_a_known_error_or_a_reply_that_can_be_sent(frames):
    with suppress(CompanionError):
        reply = attempt_after([text("So"), *frames, end()]).reply()
        assert reply.text.encode()
        assert "not ours" not in reply.text
