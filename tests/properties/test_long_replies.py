"""Replies that need several events. tests/matrix/test_render.py has the properties of Markdown."""

import json
from html import escape
from itertools import accumulate

from hypothesis import given, settings
from hypothesis import strategies as st

from bridge.matrix.render import MAX_CONTENT_BYTES, render_notice, render_reply
from bridge.matrix.split import split
from tests.properties.strategies import seeded

CHARACTERS = ["a", "好", "e\u0301", "👩🏽‍🚀", "🇨🇳", "🇩🇪", "1️⃣", "\u1112\u1161\u11ab"]
# Each grows in JSON or in HTML, so that few of them fill an event.
prose = st.lists(
    st.sampled_from(["好", "🙂", "&", "<b>", '"', "\1", "。", " ", "\n\n", "@room"]), max_size=6
).map(lambda pieces: "🙂" * 8 + "".join(pieces))
labels = st.sampled_from(["AI:", "<i>&", "🤖" * 500])
few = settings(seeded, max_examples=10)


@seeded
@given(st.lists(st.sampled_from(CHARACTERS), min_size=10, max_size=60), st.integers(16, 40))
def test_no_cut_falls_inside_what_a_reader_takes_for_one_character(characters, limit):
    text = "".join(characters)
    parts = list(split(text, lambda part: len(part) <= limit))

    assert "".join(parts) == text
    assert all(len(part) <= limit for part in parts)
    assert set(_ends(parts)) <= set(_ends(characters))


@few
@given(prose, labels)
def test_each_part_of_a_reply_fits_is_labelled_and_mentions_nobody(unit, label):
    text = unit * (4000 // len(unit))
    contents = render_reply(text, label)

    assert len(contents) > 1
    assert "".join(each["body"][len(label) + 1 :] for each in contents).strip() == text.strip()
    for each in contents:
        assert len(json.dumps(each, separators=(",", ":"))) <= MAX_CONTENT_BYTES
        assert each["body"].startswith(label)
        assert each["formatted_body"].removeprefix("<p>").startswith(escape(label))
        assert "<b>" not in each["formatted_body"]
        assert each["m.mentions"] == {}


@few
@given(prose, st.integers(1, 800))
def test_a_notice_of_any_length_arrives_whole(unit, times):
    contents = render_notice(unit * times, escape(unit * times), "m.notice")

    assert "".join(each["body"] for each in contents) == unit * times
    assert all(len(json.dumps(each["body"])) <= MAX_CONTENT_BYTES for each in contents)


def _ends(pieces):
    return accumulate(map(len, pieces))
