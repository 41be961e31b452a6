import asyncio
import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bridge.companions.errors import CompanionError, Unavailable
from bridge.companions.openai.completion import read_completion
from bridge.companions.openai.transport import Key, Response
from bridge.core.spending import Meter
from tests.properties.strategies import cuts, damaged, event_stream, junk, line_ends, seeded, words

CALL = {"index": 0, "id": "c", "function": {"name": "notify_owner", "arguments": "{}"}}


def delta(**fields):
    return {"choices": [{"delta": fields}]}


def body_of(events, end="\n"):
    lines = (e if isinstance(e, str) else json.dumps(e, ensure_ascii=False) for e in events)
    return "".join(f"data: {line}{end}{end}" for line in lines).encode()


def completion(body, cuts):
    response = Response(event_stream(body, cuts), Key("", is_owners=False))
    return asyncio.run(read_completion(response, [].append, Meter()))


@seeded
@given(st.lists(words, max_size=5), line_ends, cuts)
def test_a_completion_reads_the_same_in_any_chunks(pieces, end, cuts):
    events = [delta(content=piece) for piece in ["So", *pieces, "."]]
    assert completion(body_of([*events, "[DONE]"], end), cuts).text == f"So{''.join(pieces)}."


@seeded
@given(st.integers(1, 150), cuts)
def test_a_completion_that_breaks_off_is_never_taken_for_whole(missing, cuts):
    body = body_of([delta(content="Yes"), delta(content=", but no."), "[DONE]"])
    with pytest.raises(Unavailable):
        completion(body[:-missing], cuts)


@seeded
@given(damaged(delta(content="a", tool_calls=[CALL])).map(json.dumps) | junk, cuts)
def test_a_malformed_event_is_a_known_error_or_spares_the_rest(bad, cuts):
    body = body_of([delta(content="So"), bad, delta(content="."), "[DONE]"])
    with suppress(CompanionError):
        found = completion(body, cuts)
        assert (found.text[:2], found.text[-1]) == ("So", ".")
        assert all(call.id and json.loads(call.arguments) is not None for call in found.calls)
