"""What the properties share: their settings, and bytes as a network may deliver them."""

from itertools import pairwise

import httpx
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)

# Line separators that are none to SSE, and characters that a cut can fall inside.
words = st.text("ab \n\r\u2028\x85:é好🙂", min_size=1, max_size=8)
line_ends = st.sampled_from(["\n", "\r\n", "\r"])
cuts = st.none() | st.lists(st.integers(0, 2000), max_size=12)
"""Where a body is cut into chunks. None cuts it after every byte."""
oddities = st.sampled_from(
    [None, True, 0, -1, 1.5, 10**30, "", "x", "\ud800", "\0", "{", [], [None], [[]], {}, {"": {}}]
)
junk = st.sampled_from(["", "{", "null", "[]", "7", '"x"', "<html>", "\0", "[" * 5000, "9" * 5000])


@st.composite
def damaged(draw, value):
    """The same JSON, with one part at any depth left out or replaced by something odd."""
    if not (isinstance(value, dict | list) and value and draw(st.integers(0, 9))):
        return draw(oddities)
    copy = value.copy()
    key = draw(st.sampled_from(list(value if isinstance(value, dict) else range(len(value)))))
    copy[key] = draw(damaged(value[key]))
    if not draw(st.integers(0, 5)):
        del copy[key]
    return copy


def event_stream(body, cuts):
    places = range(len(body)) if cuts is None else [cut % (len(body) + 1) for cut in cuts]

    async def chunks():
        for start, end in pairwise(sorted({0, *places, len(body)})):
            yield body[start:end]

    return httpx.Response(200, headers={"Content-Type": "text/event-stream"}, content=chunks())
